/* The embedded server: the same one that `heapwire run` uses, serving the process that it is in. */
#include "server/server.h"

#include "api/library.h"
#include "inspect/procfs.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* An event loop on a thread of our own. It takes no locks, so as not to change how the host has
 * set libevent up; a descriptor tells it to stop. */
struct own_loop {
    struct event_base *base;
    struct event *stop;
    int stop_fd;
    pthread_t thread;
    bool running;
};

struct heapwire_server {
    pid_t pid; /* of the process that made it */
    struct own_loop loop;
    struct access access;
    struct server *server;
    struct event *tick;
    int port;
};

static pid_t serving_pid; /* under the library's lock */

/* Stands for the launcher's server. A block of ours would show in the program's malloc heap. */
static struct heapwire_server launchers_server;

static void on_stop(evutil_socket_t fd, short what, void *base)
{
    (void)fd, (void)what;
    event_base_loopbreak(base);
}

/* libevent prints and ends the process if it cannot get a base's descriptors: one for epoll and
 * two for a pipe. So see first that they can be had. */
static bool has_spare_descriptors(int fd, int count)
{
    int spare = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (spare < 0)
        return false;
    bool enough = count == 1 || has_spare_descriptors(fd, count - 1);
    close(spare);
    return enough;
}

static struct event_base *base_new(void)
{
    struct event_config *config = event_config_new();
    if (!config)
        return NULL;
    event_config_set_flag(config, EVENT_BASE_FLAG_NOLOCK | EVENT_BASE_FLAG_IGNORE_ENV);
    struct event_base *base = event_base_new_with_config(config);
    event_config_free(config);
    return base;
}

static int loop_open(struct own_loop *loop)
{
    loop->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (loop->stop_fd < 0 || !has_spare_descriptors(loop->stop_fd, 3))
        return library_fail(errno, "cannot make an event loop: %s", strerrordesc_np(errno));
    loop->base = base_new();
    if (loop->base)
        loop->stop = event_new(loop->base, loop->stop_fd, EV_READ, on_stop, loop->base);
    if (!loop->stop || event_add(loop->stop, NULL) != 0)
        return error_no_memory(library_error());
    return 0;
}

static void *loop_run(void *base)
{
    pthread_setname_np(pthread_self(), "heapwire");
    event_base_dispatch(base);
    return NULL;
}

static int loop_start(struct own_loop *loop)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&loop->thread, NULL, loop_run, loop->base);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    loop->running = code == 0;
    return code ? library_fail(code, "cannot start a thread: %s", strerrordesc_np(code)) : 0;
}

static void loop_stop(struct own_loop *loop)
{
    if (!loop->running)
        return;
    eventfd_write(loop->stop_fd, 1);
    pthread_join(loop->thread, NULL);
}

static void loop_close(struct own_loop *loop)
{
    if (loop->stop)
        event_free(loop->stop);
    if (loop->base)
        event_base_free(loop->base);
    if (loop->stop_fd >= 0)
        close(loop->stop_fd);
}

static int listen_on(struct heapwire_server *server, const char *address)
{
    struct address bound;
    int status = server_listen(server->server, address, &server->access, &bound, library_error());
    if (!status)
        server->port = ntohs(bound.v4.sin_port); /* an IPv6 address has it in the same place */
    return status;
}

static bool is_host_thread(pid_t tid)
{
    struct thread_stat stat;
    if (procfs_thread_stat(getpid(), tid, &stat) < 0)
        return true; /* it may have started another since the listing */
    return !thread_has_ended(&stat) && tid != gettid() && strcmp(stat.name, "heapwire-worker") != 0;
}

static bool host_has_left(void)
{
    if (is_host_thread(getpid()))
        return false;
    tid_list tids = {0};
    bool left = procfs_threads(getpid(), &tids) == 0;
    VEC_EACH (tid, &tids)
        left = left && !is_host_thread(*tid);
    vec_free(&tids);
    return left;
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct heapwire_server *server = context;
    struct process *self;
    if (!library_under_run() && library_process(&self) == 0) /* else the launcher charts it */
        process_chart(self);
    /* After pthread_exit, a process ends with its last thread: ours must not keep it alive. */
    if (server->loop.base && host_has_left()) {
        server_free(server->server);
        server->server = NULL;
        event_base_loopbreak(server->loop.base);
    }
}

static int start_ticking(struct heapwire_server *server, struct event_base *base)
{
    server->tick = event_new(base, -1, EV_PERSIST, on_tick, server);
    if (!server->tick || event_add(server->tick, &(struct timeval){.tv_sec = 1}) != 0)
        return error_no_memory(library_error());
    return 0;
}

static int serve(struct heapwire_server *server, const struct heapwire_server_options *options)
{
    struct process *self;
    int status = library_process(&self);
    if (!status && !options->event_base)
        status = loop_open(&server->loop);
    struct event_base *base = options->event_base ? options->event_base : server->loop.base;
    /* A launcher has the process's Unix socket. */
    const struct server_callbacks setup = {.tcp_only = library_under_run()};
    if (!status)
        status = server_new(base, &setup, &server->server, library_error());
    if (!status && options->address)
        status = listen_on(server, options->address);
    if (!status)
        status = server_add_process(server->server, self, library_error());
    if (!status)
        status = start_ticking(server, base);
    if (!status && !options->event_base)
        status = loop_start(&server->loop);
    return status;
}

/* If the host has closed a standard stream and we took its number, the host would read and write
 * our descriptor, or replace it with dup2. A stand-in fails all transfers, as a closed one does. */
static int serve_clear_of_standard_streams(struct heapwire_server *server,
                                           const struct heapwire_server_options *options)
{
    int stand_ins[STDERR_FILENO + 1];
    size_t count = 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            stand_ins[count++] = open("/", O_PATH | O_CLOEXEC);
    }
    int status = serve(server, options);
    while (count)
        close(stand_ins[--count]);
    return status;
}

static int check_options(const struct heapwire_server_options *options, struct access *access)
{
    int status = check_reserved(options->reserved, COUNT_OF(options->reserved));
    for (const char *const *network = options->allow; !status && network && *network; network++)
        status = access_allow(access, *network, library_error());
    return status;
}

static bool set_serving(bool serving)
{
    library_lock();
    bool was_serving = serving_pid == getpid();
    serving_pid = serving ? getpid() : 0;
    library_unlock();
    return was_serving;
}

int heapwire_server_new_with(const struct heapwire_server_options *options,
                             struct heapwire_server **out)
{
    static const struct heapwire_server_options defaults;
    if (!out)
        return library_missing("out");
    *out = NULL;
    options = options ? options : &defaults;
    if (set_serving(true))
        return library_fail(EALREADY, "this process has a server already");
    bool served_already = library_under_run() && !options->address;
    struct heapwire_server *server = served_already ? &launchers_server : malloc(sizeof *server);
    if (!server) {
        set_serving(false);
        return error_no_memory(library_error());
    }
    *server = (struct heapwire_server){.pid = getpid(), .loop.stop_fd = -1};
    int status = check_options(options, &server->access);
    if (!status && !served_already)
        status = serve_clear_of_standard_streams(server, options);
    if (status)
        heapwire_server_free(server);
    else
        *out = server;
    return status;
}

int heapwire_server_new(const char *address, struct heapwire_server **out)
{
    return heapwire_server_new_with(&(struct heapwire_server_options){.address = address}, out);
}

int heapwire_server_port(const struct heapwire_server *server)
{
    return server ? server->port : library_missing("server");
}

static void free_handle(struct heapwire_server *server)
{
    if (server != &launchers_server)
        free(server);
}

void heapwire_server_free(struct heapwire_server *server)
{
    if (!server)
        return;
    bool inherited = server->pid != getpid();
    /* The fork may have caught our thread in the middle of anything, and the child shares its
     * epoll instance with the parent: all that is safe is to forget it. */
    if (inherited && server->loop.base) {
        free_handle(server);
        return;
    }
    loop_stop(&server->loop);
    if (server->tick)
        event_free(server->tick);
    server_free(server->server);
    loop_close(&server->loop);
    access_free(&server->access);
    if (!inherited)
        set_serving(false);
    free_handle(server);
}
