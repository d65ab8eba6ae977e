#include "inspect/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum {
    PATH_SIZE = 96,
    READ_SIZE = 4096,
};

static int read_to_end(int fd, struct buffer *text)
{
    while (buffer_reserve(text, READ_SIZE)) {
        ssize_t count = read(fd, text->data + text->size, text->capacity - text->size - 1);
        if (count < 0 && errno != EINTR)
            return -errno;
        if (count == 0) {
            text->data[text->size] = '\0';
            return 0;
        }
        text->size += MAX(count, 0);
    }
    return -ENOMEM;
}

int procfs_read(struct buffer *text, const char *path_format, ...)
{
    char path[PATH_SIZE];
    va_list arguments;
    va_start(arguments, path_format);
    vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    text->size = 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;
    int result = read_to_end(fd, text);
    close(fd);
    if (result < 0)
        text->size = 0;
    return result;
}

uint64_t procfs_field(const struct buffer *text, const char *name)
{
    char label[64];
    int length = snprintf(label, sizeof label, "\n%s:", name);
    char *next = text->size ? strstr((char *)text->data, label) : NULL;
    uint64_t last = 0;
    for (next = next ? next + length : NULL; next;) {
        next += strspn(next, " \t");
        if (*next < '0' || *next > '9')
            break;
        last = strtoull(next, &next, 10);
    }
    return last;
}

uint64_t procfs_status(pid_t pid, const char *name)
{
    struct buffer status = {0};
    procfs_read(&status, "/proc/%d/status", pid);
    uint64_t value = procfs_field(&status, name);
    buffer_free(&status);
    return value;
}

int procfs_threads(pid_t pid, tid_list *tids)
{
    char path[PATH_SIZE];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    tids->count = 0;
    DIR *folder = opendir(path);
    if (!folder)
        return -errno;

    int result = 0;
    for (struct dirent *entry; result == 0 && (entry = readdir(folder));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (tid > 0 && !vec_push(tids, tid))
            result = -ENOMEM;
    }
    closedir(folder);
    return result;
}

/* The line is "TID (NAME) STATE", ten other fields, then the two times. NAME may hold anything. */
static int parse_stat(const char *line, struct thread_stat *out)
{
    const char *name = strchr(line, '(');
    const char *name_end = strrchr(line, ')');
    if (!name || !name_end)
        return -ESRCH;
    snprintf(out->name, sizeof out->name, "%.*s", (int)(name_end - name - 1), name + 1);
    int fields =
        sscanf(name_end, ") %c %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %" SCNu64 " %" SCNu64,
               &out->state, &out->user_ticks, &out->system_ticks);
    return fields == 3 ? 0 : -ESRCH;
}

int procfs_thread_stat(pid_t pid, pid_t tid, struct thread_stat *out)
{
    struct buffer text = {0};
    *out = (struct thread_stat){0};
    int result = procfs_read(&text, "/proc/%d/task/%d/stat", pid, tid);
    if (text.size)
        result = parse_stat((char *)text.data, out);
    buffer_free(&text);
    return result;
}

bool procfs_is_stopped(pid_t pid)
{
    struct thread_stat stat;
    return procfs_thread_stat(pid, procfs_living_thread(pid), &stat) == 0 &&
           (stat.state == 'T' || stat.state == 't');
}

static bool is_living(pid_t pid, pid_t tid)
{
    struct thread_stat stat;
    return procfs_thread_stat(pid, tid, &stat) == 0 && !thread_has_ended(&stat);
}

pid_t procfs_living_thread(pid_t pid)
{
    if (is_living(pid, pid))
        return pid;

    tid_list tids = {0};
    pid_t living = pid;
    procfs_threads(pid, &tids);
    for (size_t i = 0; i < tids.count && living == pid; i++) {
        if (is_living(pid, tids.items[i]))
            living = tids.items[i];
    }
    vec_free(&tids);
    return living;
}
