#include "server/server.h"

#include "server/folder.h"
#include "server/listener.h"
#include "server/session.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_CLIENTS = 4096,
    OWNER_PLACES = 16,
};

static const struct timeval patrol_time = {.tv_sec = 1};

/* A process and its socket. */
struct served {
    struct server *server;
    struct process *process;
    char *path;
    ino_t inode;
    struct listener *listener;
};

struct server {
    struct session_group group;
    struct server_callbacks callbacks;
    pid_t owner; /* a forked child must leave the sockets' files alone */
    struct folder folder;
    VEC(struct served *) served;
    struct listener *tcp;
    struct event *patrol;
    VEC(const char *) clamped;
    bool told_of_crowd, told_of_lost_socket;
};

static void log_line(void *context, const char *line)
{
    struct server *server = context;
    if (server->callbacks.log)
        server->callbacks.log(server->callbacks.context, line);
}

static void on_greeted(struct server *server)
{
    void (*first_client)(void *) = server->callbacks.first_client;
    server->callbacks.first_client = NULL;
    if (first_client)
        first_client(server->callbacks.context);
}

static void on_clamped(struct server *server, const char *what)
{
    VEC_EACH (known, &server->clamped) {
        if (strcmp(*known, what) == 0)
            return;
    }
    struct error note;
    error_describe(&note, "%s is too large for its DDM field, so DDMS clients see less", what);
    if (vec_push(&server->clamped, what))
        log_line(server, note.text);
}

/* Clients get at most a quarter of the descriptors: the rest are the host's, or save the profile.
 * The last few places are the owner's, whom others must not lock out. */
static size_t client_limit(bool is_owner)
{
    struct rlimit descriptors = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    size_t limit = MIN(descriptors.rlim_cur / 4, MAX_CLIENTS);
    return is_owner ? limit : limit - MIN(limit / 2, OWNER_PLACES);
}

static void admit(struct server *server, int fd, enum admission admission, struct process *process)
{
    bool is_owner = admission == ADMITTED_AS_OWNER;
    if (server->group.count < client_limit(is_owner)) {
        session_start(&server->group, fd, is_owner, process);
        return;
    }
    struct error note;
    error_describe(&note, "turning clients away: %zu are connected", server->group.count);
    if (!server->told_of_crowd)
        log_line(server, note.text);
    server->told_of_crowd = true;
    close(fd);
}

static void on_tcp_client(void *context, int fd, enum admission admission)
{
    admit(context, fd, admission, NULL);
}

static void on_unix_client(void *context, int fd, enum admission admission)
{
    struct served *served = context;
    admit(served->server, fd, admission, served->process);
}

static void log_for_socket(void *context, const char *line)
{
    const struct served *served = context;
    log_line(served->server, line);
}

static int publish(struct served *served, struct error *error)
{
    struct server *server = served->server;
    int result = folder_prepare(&server->folder, error);
    int fd = result < 0 ? result : socket_publish(served->path, &served->inode, error);
    if (fd < 0)
        return fd;
    const struct listener_callbacks callbacks = {on_unix_client, log_for_socket, served};
    listener_free(served->listener);
    served->listener = listener_new(server->group.base, fd, NULL, &callbacks);
    if (served->listener)
        return 0;
    unlink(served->path);
    return error_no_memory(error);
}

static bool owns_file(const struct served *served)
{
    struct stat status;
    return served->server->owner == getpid() && lstat(served->path, &status) == 0 &&
           status.st_ino == served->inode;
}

static void withdraw(struct served *served)
{
    if (served->listener && owns_file(served))
        unlink(served->path);
    listener_free(served->listener);
    process_release(served->process);
    free(served->path);
    free(served);
}

/* Brings back the sockets that a cleaner of temporary files has deleted. */
static void on_patrol(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct server *server = context;
    if (server->owner != getpid())
        return;
    VEC_EACH (served, &server->served) {
        struct error problem;
        if (access((*served)->path, F_OK) == 0 || publish(*served, &problem) == 0)
            continue;
        if (!server->told_of_lost_socket)
            log_line(server, problem.text);
        server->told_of_lost_socket = true;
    }
}

static struct served **find_served(struct server *server, uint32_t pid)
{
    VEC_EACH (served, &server->served) {
        if ((*served)->process->pid == pid)
            return served;
    }
    return NULL;
}

/* A `pid` of 0 finds the running, selected process with the largest heap. */
static struct process *find_process(struct server *server, uint32_t pid)
{
    if (pid) {
        struct served **served = find_served(server, pid);
        return served ? (*served)->process : NULL;
    }
    struct process *largest = NULL;
    uint64_t largest_bytes = 0;
    VEC_EACH (served, &server->served) {
        struct process *process = (*served)->process;
        if (!process->selected || process->state != PROCESS_RUNNING)
            continue;
        uint64_t bytes = process_live_bytes(process);
        if (!largest || bytes > largest_bytes) {
            largest = process;
            largest_bytes = bytes;
        }
    }
    return largest;
}

static int start(struct server *server, struct error *error)
{
    struct event_base *base = server->group.base;
    int result = worker_new(base, &server->group.worker, error);
    if (result < 0 || server->callbacks.tcp_only)
        return result;
    result = folder_choose(&server->folder, error);
    if (result == 0)
        result = folder_prepare(&server->folder, error);
    if (result < 0)
        return result;
    server->patrol = event_new(base, -1, EV_PERSIST, on_patrol, server);
    if (!server->patrol || event_add(server->patrol, &patrol_time) < 0)
        return error_no_memory(error);
    return 0;
}

int server_new(struct event_base *base, const struct server_callbacks *callbacks,
               struct server **out, struct error *error)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server)
        return error_no_memory(error);
    server->owner = getpid();
    server->group = (struct session_group){
        .base = base,
        .server = server,
        .find_process = find_process,
        .greeted = on_greeted,
        .clamped = on_clamped,
    };
    if (callbacks)
        server->callbacks = *callbacks;
    int result = start(server, error);
    if (result < 0)
        server_free(server);
    else
        *out = server;
    return result;
}

void server_free(struct server *server)
{
    if (!server)
        return;
    sessions_close(&server->group);
    worker_free(server->group.worker);
    sessions_forget(&server->group);
    VEC_EACH (served, &server->served)
        withdraw(*served);
    listener_free(server->tcp);
    if (server->patrol)
        event_free(server->patrol);
    vec_free(&server->served);
    vec_free(&server->clamped);
    free(server);
}

int server_listen(struct server *server, const char *address, const struct access *access,
                  struct address *bound, struct error *error)
{
    int fd = listen_tcp(address, access, bound, error);
    if (fd < 0)
        return fd;
    const struct listener_callbacks callbacks = {on_tcp_client, log_line, server};
    server->tcp = listener_new(server->group.base, fd, access, &callbacks);
    return server->tcp ? 0 : error_no_memory(error);
}

/* Keeps the socket, so that no client on its way in is lost. */
static void replace_image(struct served *served, struct process *process, char *path)
{
    if (owns_file(served))
        rename(served->path, path); /* if it fails, the patrol makes a new socket */
    free(served->path);
    served->path = path;
    sessions_move(&served->server->group, served->process, process);
    process_release(served->process);
    served->process = process_hold(process);
}

static int add_served(struct server *server, struct process *process, char *path,
                      struct error *error)
{
    struct served *served = malloc(sizeof *served);
    if (!served || !vec_push(&server->served, served)) {
        free(served);
        free(path);
        return error_no_memory(error);
    }
    *served = (struct served){.server = server, .process = process_hold(process), .path = path};
    int result = server->callbacks.tcp_only ? 0 : publish(served, error);
    if (result < 0) {
        server->served.count--;
        withdraw(served);
    }
    return result;
}

int server_add_process(struct server *server, struct process *process, struct error *error)
{
    char *path = folder_socket_path(&server->folder, process->pid, process->name);
    if (!path)
        return error_no_memory(error);
    struct served **same_pid = find_served(server, process->pid);
    int result = 0;
    if (same_pid)
        replace_image(*same_pid, process, path);
    else
        result = add_served(server, process, path, error);
    sessions_move(&server->group, NULL, NULL);
    return result;
}

void server_remove_process(struct server *server, struct process *process)
{
    struct served **served = find_served(server, process->pid);
    if (!served || (*served)->process != process)
        return;
    sessions_move(&server->group, process, NULL);
    withdraw(*served);
    *served = server->served.items[--server->served.count];
}

struct worker *server_worker(struct server *server)
{
    return server->group.worker;
}
