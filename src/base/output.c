#include "base/output.h"

#include "base/clock.h"
#include "base/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define OWN_DESCRIPTORS "/proc/thread-self/fd"

enum {
    MAX_NAME_ATTEMPTS = 100000
};

static int cannot_write(const char *path, int code, struct error *error)
{
    return error_set(error, code, "cannot write %s: %s",
                     strcmp(path, "-") == 0 ? "to standard output" : path, strerror(code));
}

/* The standard stream that the path stands for, as "-" and /dev/stdout do, or -1. */
static int standard_stream(const char *path)
{
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

static int folder_length(const struct output *output)
{
    return (int)(path_last_part(output->path) - output->path);
}

struct folder {
    char path[PATH_MAX + 1];
};

static struct folder folder_of(const struct output *output)
{
    struct folder folder;
    snprintf(folder.path, sizeof folder.path, "%.*s.", folder_length(output), output->path);
    return folder;
}

/* In a folder such as /tmp, another user's file may be writable and still not ours to replace. */
static bool may_replace(const struct output *output, uid_t owner)
{
    struct stat folder;
    return owner == geteuid() || geteuid() == 0 || stat(folder_of(output).path, &folder) < 0 ||
           !(folder.st_mode & S_ISVTX) || folder.st_uid == geteuid();
}

/* Decides where the bytes will go. Returns 0 or an errno. */
static int locate(struct output *output, const char *path)
{
    *output = (struct output){.fd = -1, .direct = standard_stream(path) >= 0};
    if (snprintf(output->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return ENAMETOOLONG;
    if (output->direct)
        return 0;

    struct stat entry, status;
    if (lstat(path, &entry) < 0)
        return errno == ENOENT && *path_last_part(path) ? 0 : errno;
    /* Another user's link or FIFO in a shared folder would send the bytes where they choose. */
    if (entry.st_uid != geteuid() && entry.st_uid != 0 && !S_ISREG(entry.st_mode) &&
        !S_ISDIR(entry.st_mode) && !S_ISCHR(entry.st_mode))
        return EACCES;
    if (stat(path, &status) < 0)
        return errno;
    if (S_ISDIR(status.st_mode))
        return EISDIR;
    if (faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
        return errno;
    output->direct = !S_ISREG(status.st_mode);
    if (!output->direct && S_ISLNK(entry.st_mode) && !realpath(path, output->path))
        return errno;
    return output->direct || may_replace(output, status.st_uid) ? 0 : EPERM;
}

static void name_draft(struct output *output)
{
    snprintf(output->draft, sizeof output->draft, "%.*s.heapwire-%x-%" PRIx64,
             folder_length(output), output->path, (unsigned)gettid(), clock_now(CLOCK_REALTIME));
}

/* A draft with no name vanishes if we are killed. That takes /proc, and not every file system. */
static int open_draft(struct output *output)
{
    if (access(OWN_DESCRIPTORS, F_OK) == 0)
        output->fd = open(folder_of(output).path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (output->fd < 0) {
        name_draft(output);
        output->fd = open(output->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    }
    return output->fd < 0 ? errno : 0;
}

static int open_direct(struct output *output)
{
    int stream = standard_stream(output->path);
    output->fd = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0)
                             : open(output->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return output->fd < 0 ? errno : 0;
}

int output_check(const char *path, struct error *error)
{
    struct output output;
    int code = locate(&output, path);
    /* Opening a FIFO would wait for its reader, and closing it would end the reader's input. */
    if (!code && !output.direct && !(code = open_draft(&output)))
        output_abandon(&output);
    return code ? cannot_write(path, code, error) : 0;
}

int output_open(struct output *output, const char *path, struct error *error)
{
    int code = locate(output, path);
    if (!code)
        code = output->direct ? open_direct(output) : open_draft(output);
    return code ? cannot_write(path, code, error) : 0;
}

static int write_all(int fd, const char *bytes, size_t size)
{
    while (size) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes, size));
        if (count < 0)
            return errno;
        bytes += count;
        size -= (size_t)count;
    }
    return 0;
}

int output_write(struct output *output, const void *bytes, size_t size, struct error *error)
{
    sigset_t raised, before;
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);
    int code = write_all(output->fd, bytes, size);
    if (code == EPIPE || code == EFBIG)
        sigtimedwait(&raised, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? cannot_write(output->path, code, error) : 0;
}

int output_drain(struct output *output, struct buffer *pending, size_t least, struct error *error)
{
    if (pending->failed)
        return error_no_memory(error);
    size_t size = pending->size;
    if (size < least)
        return 0;
    pending->size = 0;
    return output_write(output, pending->data, size, error);
}

void output_abandon(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    if (*output->draft)
        unlink(output->draft);
    output->fd = -1;
    *output->draft = '\0';
}

/* Gives the draft a name and closes it, which is when a network file system reports failure. */
static int finish_writing(struct output *output)
{
    if (!output->direct && !*output->draft) {
        char self[40];
        snprintf(self, sizeof self, OWN_DESCRIPTORS "/%d", output->fd);
        name_draft(output);
        if (linkat(AT_FDCWD, self, AT_FDCWD, output->draft, AT_SYMLINK_FOLLOW) < 0)
            return errno;
    }
    int fd = output->fd;
    output->fd = -1;
    return close(fd) < 0 ? errno : 0;
}

int output_commit(struct output *output, struct error *error)
{
    int code = finish_writing(output);
    if (!code && !output->direct && rename(output->draft, output->path) < 0)
        code = errno;
    output_abandon(output);
    return code ? cannot_write(output->path, code, error) : 0;
}

/* Abandons the output on failure. */
static int write_content(struct output *output, const struct buffer *content, struct error *error)
{
    int result = content->failed ? error_no_memory(error)
                                 : output_write(output, content->data, content->size, error);
    if (result < 0)
        output_abandon(output);
    return result;
}

int output_save(const char *path, const struct buffer *content, struct error *error)
{
    struct output output;
    int result = output_open(&output, path, error);
    if (result == 0)
        result = write_content(&output, content, error);
    return result < 0 ? result : output_commit(&output, error);
}

/* NFS lacks the first way, FAT the second. */
static int publish_new(const char *draft, const char *path)
{
    if (renameat2(AT_FDCWD, draft, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
        return 0;
    return errno == EINVAL && link(draft, path) == 0 ? 0 : errno;
}

int output_save_new(const char *stem, const char *ending, const struct buffer *content,
                    char path[PATH_MAX], struct error *error)
{
    struct output output = {.fd = -1};
    snprintf(path, PATH_MAX, "%s%s", stem, ending);
    memcpy(output.path, path, strlen(path));
    int code = open_draft(&output);
    if (code)
        return cannot_write(path, code, error);
    int result = write_content(&output, content, error);
    if (result < 0)
        return result;

    code = finish_writing(&output);
    for (int next = 2; !code; next++) {
        code = publish_new(output.draft, path);
        if (code != EEXIST || next > MAX_NAME_ATTEMPTS)
            break;
        code =
            snprintf(path, PATH_MAX, "%s-%d%s", stem, next, ending) < PATH_MAX ? 0 : ENAMETOOLONG;
    }
    output_abandon(&output);
    return code ? cannot_write(path, code, error) : 0;
}
