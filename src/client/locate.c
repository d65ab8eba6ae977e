#include "client/locate.h"

#include "client/discovery.h"
#include "inspect/procfs.h"
#include "server/address.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LISTED_PIDS = 10
};

/* One on which connect gives up in good time. */
static int new_socket(int family)
{
    const struct timeval patience = {.tv_sec = CONNECTION_PATIENCE / SECOND};
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd >= 0)
        setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    return fd;
}

static int greet(int fd, int connected, const char *peer, struct connection **out,
                 struct error *error)
{
    if (connected == 0)
        return connection_open(fd, peer, out, error);
    if (fd >= 0)
        close(fd);
    int code = connected == -EINPROGRESS || connected == -EAGAIN ? ETIMEDOUT : -connected;
    return error_set(error, code, "cannot connect to %s: %s", peer, strerror(code));
}

static int dial_path(const char *path, const char *peer, struct connection **out,
                     struct error *error)
{
    int fd = new_socket(AF_UNIX);
    return greet(fd, fd < 0 ? -errno : socket_connect(fd, path), peer, out, error);
}

static int dial_address(const char *text, struct connection **out, struct error *error)
{
    struct address address;
    int result = address_parse(text, &address, error);
    if (result < 0)
        return result;
    int fd = new_socket(address.any.sa_family);
    result = fd >= 0 && connect(fd, &address.any, address.size) == 0 ? 0 : -errno;
    return greet(fd, result, text, out, error);
}

static uint32_t as_pid(const char *word)
{
    size_t digits = strspn(word, "0123456789");
    return digits < 10 && !word[digits] ? strtoul(word, NULL, 10) : 0;
}

static bool has_pid(const struct served_process *process, const void *word)
{
    return process->pid == as_pid(word);
}

static bool has_name(const struct served_process *process, const void *word)
{
    return strncmp(process->name, word, sizeof process->name - 1) == 0;
}

static bool has_name_in_any_case(const struct served_process *process, const void *word)
{
    return strncasecmp(process->name, word, sizeof process->name - 1) == 0;
}

/* A shell's $! and a service's main pid are those of the launcher. */
static bool has_launcher(const struct served_process *process, const void *word)
{
    uint32_t pid = as_pid(word);
    struct thread_stat parent;
    return pid && procfs_status((pid_t)process->pid, "PPid") == pid &&
           procfs_thread_stat(pid, pid, &parent) == 0 && strcmp(parent.name, PACKAGE_NAME) == 0;
}

static int explain_ambiguity(const char *word, const struct discovery *found, struct error *error)
{
    size_t count = found->processes.count;
    error_describe(error, "'%s' could mean %zu processes; give one's pid:", word, count);
    for (size_t i = 0; error && i < MIN(count, LISTED_PIDS); i++)
        error_describe(error, "%s %u", error->text, found->processes.items[i].pid);
    if (error && count > LISTED_PIDS)
        error_describe(error, "%s and others that heapwire ps lists", error->text);
    return -ENOTUNIQ;
}

static int dial_one_of(const struct discovery *found, const char *word, uint32_t pid,
                       struct connection **out, struct error *error)
{
    if (found->processes.count > 1 && !pid)
        return explain_ambiguity(word, found, error);
    const struct served_process *chosen = found->processes.items;
    VEC_EACH (process, &found->processes) {
        if (process->pid == pid)
            chosen = process;
    }
    char peer[32];
    snprintf(peer, sizeof peer, "process %u", chosen->pid);
    return dial_path(chosen->socket_path, peer, out, error);
}

static int explain_absence(const char *word, const struct discovery *found, struct error *error)
{
    uint32_t pid = as_pid(word);
    if (pid && (kill(pid, 0) == 0 || errno == EPERM))
        return error_set(error, ESRCH,
                         "process %u is not being watched (looked in %s): start it with "
                         "heapwire run",
                         pid, found->folders);
    if (pid)
        return error_set(error, ESRCH, "there is no process %u%s", pid,
                         pid <= UINT16_MAX ? " (a port needs its host: 127.0.0.1:PORT)" : "");
    return error_set(error, ENOENT, "'%s' is neither a file nor a watched process (looked in %s)",
                     word, found->folders);
}

/* Returns whether `word` means a process, and then sets `*result`. If not, `error` says why. */
static bool dial_process(const char *word, uint32_t pid, struct connection **out, int *result,
                         struct error *error)
{
    static process_matcher *const matchers[] = {has_pid, has_name, has_name_in_any_case,
                                                has_launcher};
    bool matched = false;
    for (size_t i = 0; !matched && i < COUNT_OF(matchers); i++) {
        struct discovery found;
        if (discovery_run_widely(matchers[i], word, &found, error) == 0) {
            matched = found.processes.count > 0;
            *result = matched ? dial_one_of(&found, word, pid, out, error)
                              : explain_absence(word, &found, error);
        }
        discovery_free(&found);
    }
    return matched;
}

int locate(const char *text, uint32_t pid, struct connection **out, struct error *error)
{
    *out = NULL;
    char word[NAME_MAX + 1];
    snprintf(word, sizeof word, "%s", text + strspn(text, " \t\r\n"));
    for (size_t size = strlen(word); size && isspace((unsigned char)word[size - 1]);)
        word[--size] = '\0';

    if (strncmp(word, "http://", strlen("http://")) == 0)
        return error_set(error, EINVAL,
                         "a URL is no target: use the process's name, the address of --listen, or "
                         "- with a profile from curl");
    bool is_path = strchr(text, '/') || strcmp(text, "-") == 0;
    int result = -ENOENT;
    if (!is_path && dial_process(word, pid, out, &result, error))
        return result;
    struct stat status;
    if (stat(text, &status) == 0)
        return S_ISSOCK(status.st_mode) ? dial_path(text, text, out, error) : 0;
    if (is_path)
        return 0; /* whoever opens it says what is wrong */
    return strchr(word, ':') ? dial_address(word, out, error) : result;
}
