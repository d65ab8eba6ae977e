#include "client/discovery.h"

#include "base/text.h"
#include "inspect/procfs.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    ATTEMPTS = 3
};

struct search {
    struct discovery *found;
    process_matcher *matches;
    const void *wanted;
    bool other_users;
    bool changed; /* a socket went while we looked: an exec may have renamed it */
    VEC(struct stat) visited;
};

/* Anybody can make a socket with any pid in its name. */
static bool is_believable(const struct search *search, uid_t maker, uint32_t pid)
{
    if (maker == geteuid())
        return true;
    struct buffer status = {0};
    bool runs_it = search->other_users && procfs_read(&status, "/proc/%u/status", pid) == 0 &&
                   procfs_field(&status, "Uid") == maker;
    buffer_free(&status);
    return runs_it;
}

/* A datagram socket cannot connect to a stream, and the refusal tells whether one is listening. */
static int probe(const char *path)
{
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    int result = socket_connect(fd, path);
    close(fd);
    return result;
}

static bool is_served(struct search *search, const struct served_process *process)
{
    struct stat status;
    int result = lstat(process->socket_path, &status) < 0 ? -errno : 0;
    if (result == 0 && S_ISSOCK(status.st_mode) &&
        is_believable(search, status.st_uid, process->pid))
        result = probe(process->socket_path);
    if (result == -ECONNREFUSED && status.st_uid == geteuid())
        unlink(process->socket_path); /* its server was killed */
    search->changed |= result == -ENOENT;
    return result == -EPROTOTYPE;
}

static bool is_new_folder(struct search *search, DIR *listing)
{
    struct stat status;
    if (fstat(dirfd(listing), &status) < 0)
        return false;
    VEC_EACH (other, &search->visited) {
        if (other->st_dev == status.st_dev && other->st_ino == status.st_ino)
            return false;
    }
    return vec_push(&search->visited, status);
}

static int search_folder(struct search *search, const char *folder, struct error *error)
{
    DIR *listing = opendir(folder);
    if (!listing && errno == ENOENT)
        return 0;
    if (!listing)
        return error_set(error, errno, "cannot look in %s: %s", folder, strerror(errno));
    int result = 0;
    bool is_new = is_new_folder(search, listing);
    for (const struct dirent *entry; is_new && result == 0 && (entry = readdir(listing));) {
        struct served_process process;
        if (!socket_name_parse(entry->d_name, &process.pid, process.name) ||
            (search->matches && !search->matches(&process, search->wanted)))
            continue;
        if (asprintf(&process.socket_path, "%s/%s", folder, entry->d_name) < 0) {
            result = error_no_memory(error);
        } else if (!is_served(search, &process)) {
            free(process.socket_path);
        } else if (!vec_push(&search->found->processes, process)) {
            free(process.socket_path);
            result = error_no_memory(error);
        }
    }
    closedir(listing);
    return result;
}

/* A service, a login and a sudo shell each have other variables, and so other folders. */
static void search_usual_folders(struct search *search, const char *first, struct buffer *places)
{
    static const char *const usual[][2] = {{"/run/user/", "/heapwire"}, {"/tmp/heapwire-", ""}};
    char user[16] = "*";
    if (!search->other_users)
        snprintf(user, sizeof user, "%u", geteuid());
    for (size_t i = 0; i < COUNT_OF(usual); i++) {
        char pattern[64];
        snprintf(pattern, sizeof pattern, "%s%s%s", usual[i][0], user, usual[i][1]);
        if (strcmp(pattern, first) != 0)
            buffer_printf(places, ", %s", pattern);
        glob_t folders = {0};
        glob(pattern, 0, NULL, &folders);
        for (size_t match = 0; match < folders.gl_pathc; match++)
            search_folder(search, folders.gl_pathv[match], NULL);
        globfree(&folders);
    }
}

static int search_everywhere(struct search *search, struct error *error)
{
    struct folder folder;
    int result = folder_choose(&folder, error);
    if (result < 0)
        return result;
    struct buffer places = {0};
    buffer_printf(&places, "%s", folder.path);
    result = search_folder(search, folder.path, error);
    if (!folder.is_named_by_user)
        search_usual_folders(search, folder.path, &places);
    search->found->folders = strdup(text_of(&places));
    buffer_free(&places);
    return search->found->folders ? result : error_no_memory(error);
}

static int by_pid(const void *first, const void *second)
{
    const struct served_process *a = first, *b = second;
    return ORDER(a->pid, b->pid);
}

static int run(const struct search *plan, struct error *error)
{
    struct discovery *out = plan->found;
    *out = (struct discovery){0};
    for (int attempt = 1;; attempt++) {
        struct search search = *plan;
        int result = search_everywhere(&search, error);
        vec_free(&search.visited);
        if (result < 0 || !search.changed || attempt == ATTEMPTS) {
            vec_sort(&out->processes, by_pid);
            return result;
        }
        discovery_free(out);
    }
}

int discovery_run(struct discovery *out, struct error *error)
{
    return run(&(struct search){.found = out}, error);
}

int discovery_run_widely(process_matcher *matches, const void *wanted, struct discovery *out,
                         struct error *error)
{
    return run(&(struct search){out, matches, wanted, .other_users = geteuid() == 0}, error);
}

void discovery_free(struct discovery *discovery)
{
    VEC_EACH (process, &discovery->processes)
        free(process->socket_path);
    vec_free(&discovery->processes);
    free(discovery->folders);
    discovery->folders = NULL;
}

static int connect_as_relay(const char *path, struct error *error)
{
    /* Binding to nothing has the kernel name our end, which is how the server knows a relay. */
    const struct sockaddr any_name = {.sa_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool named = fd >= 0 && bind(fd, &any_name, sizeof any_name.sa_family) == 0;
    int result = named ? socket_connect(fd, path) : -errno;
    if (result == 0)
        return fd;
    if (fd >= 0)
        close(fd);
    return error_set(error, -result, "cannot connect to %s: %s", path, strerror(-result));
}

static bool has_pid(const struct served_process *process, const void *pid)
{
    return process->pid == *(const uint32_t *)pid;
}

int discovery_connect(uint32_t pid, struct error *error)
{
    struct discovery found;
    int result = run(&(struct search){&found, has_pid, .wanted = &pid}, error);
    if (result == 0)
        result = found.processes.count
                     ? connect_as_relay(found.processes.items[0].socket_path, error)
                     : error_set(error, ESRCH, "process %u is not being watched", pid);
    discovery_free(&found);
    return result;
}
