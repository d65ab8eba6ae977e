#include "server/listener.h"

#include "server/private_fd.h"

#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

enum {
    LOGGED_PROBLEMS = 5,
    ACCEPTS_IN_A_ROW = 16,
};

static const struct timeval rest_time = {.tv_usec = 100000};

struct listener {
    int fd;
    struct event *ready;
    struct event *rested;
    const struct access *access;
    struct listener_callbacks callbacks;
    unsigned problems;
    bool starved;
};

int listen_tcp(const char *text, const struct access *access, struct address *bound,
               struct error *error)
{
    int result = address_parse(text, bound, error);
    if (result < 0)
        return result;
    struct address_text name = address_format(bound);
    if (!address_is_loopback(bound) && !(access && access->allowed.count))
        return error_set(error, EACCES,
                         "%s can be reached from other machines, and there is no authentication: "
                         "say who may connect with --allow CIDR",
                         name.text);

    const int on = 1;
    int fd = socket(bound->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Accepted sockets inherit TCP_NODELAY. */
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
        setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) == 0 &&
        bind(fd, &bound->any, bound->size) == 0 && listen(fd, SOMAXCONN) == 0 &&
        getsockname(fd, &bound->any, &bound->size) == 0)
        return fd;
    result = error_set(error, errno, "cannot listen on %s: %s", name.text, strerror(errno));
    if (fd >= 0)
        close(fd);
    return result;
}

static void report(struct listener *listener, struct error *problem)
{
    if (!listener->callbacks.log || listener->problems == LOGGED_PROBLEMS)
        return;
    if (++listener->problems == LOGGED_PROBLEMS)
        error_describe(problem, "%s; further ones go unreported", problem->text);
    listener->callbacks.log(listener->callbacks.context, problem->text);
}

/* The socket stays readable while accept fails, so trying again at once would spin. */
static void rest(struct listener *listener, int cause)
{
    struct error problem;
    error_describe(&problem, "new clients must wait: %s", strerror(cause));
    if (!listener->starved)
        report(listener, &problem);
    listener->starved = true;
    if (evtimer_add(listener->rested, &rest_time) == 0)
        event_del(listener->ready);
}

static void on_rested(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct listener *listener = context;
    if (event_add(listener->ready, NULL) < 0)
        evtimer_add(listener->rested, &rest_time);
}

/* Holds a second descriptor meanwhile, because judging the peer needs one. The client never keeps
 * the number of a standard stream that the host has closed, and may still write to. */
static int accept_with_spare(int fd)
{
    int spare = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (spare < 0)
        return -errno;
    int client = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    client = client < 0 ? -errno : client;
    if (client >= 0 && client <= STDERR_FILENO) {
        dup3(client, spare, O_CLOEXEC);
        close(client);
        return spare;
    }
    close(spare);
    return client;
}

static void on_ready(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct listener *listener = context;
    for (int count = 0; count < ACCEPTS_IN_A_ROW; count++) {
        int client = accept_with_spare(fd);
        if (client < 0) {
            if (client != -EAGAIN && client != -ECONNABORTED && client != -EINTR)
                rest(listener, -client);
            return;
        }
        listener->starved = false;
        struct error refusal;
        int admission = access_check(listener->access, client, &refusal);
        if (admission >= 0) {
            listener->callbacks.accepted(listener->callbacks.context, client, admission);
        } else {
            report(listener, &refusal);
            close(client);
        }
    }
}

struct listener *listener_new(struct event_base *base, int fd, const struct access *access,
                              const struct listener_callbacks *callbacks)
{
    if (!private_fd_adopt(fd))
        return NULL;
    struct listener *listener = malloc(sizeof *listener);
    if (!listener) {
        private_fd_close(fd);
        return NULL;
    }
    *listener = (struct listener){
        .fd = fd,
        .ready = event_new(base, fd, EV_READ | EV_PERSIST, on_ready, listener),
        .rested = evtimer_new(base, on_rested, listener),
        .access = access,
        .callbacks = *callbacks,
    };
    if (listener->ready && listener->rested && event_add(listener->ready, NULL) == 0)
        return listener;
    listener_free(listener);
    return NULL;
}

void listener_free(struct listener *listener)
{
    if (!listener)
        return;
    if (listener->ready)
        event_free(listener->ready);
    if (listener->rested)
        event_free(listener->rested);
    private_fd_close(listener->fd);
    free(listener);
}
