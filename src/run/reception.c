/* Accepts the connections of watched processes and reads their notices. */
#include "run/reception.h"

#include "base/text.h"
#include "run/ancestry.h"
#include "server/folder.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/queue.h>
#include <sys/random.h>
#include <sys/un.h>
#include <unistd.h>

#define DOOR_ENDING ".attach"

enum {
    DOORS = 2,
    MAX_BACKLOG = 4096,
};

static const struct timeval retry_time = {.tv_usec = 50 * 1000};

struct visitor {
    struct delivery delivery;
    uid_t uid;
    bool in_exec;
    struct event *readable; /* only if it has kept us waiting */
    TAILQ_ENTRY(visitor) link;
};

struct door {
    int fd;
    struct event *readable;
};

struct reception {
    struct event_base *base;
    delivery_callback *deliver;
    void *context;
    uint64_t token;
    int backlog;
    bool overflowed;
    struct door doors[DOORS];
    struct event *retry;
    struct sockaddr_un path; /* of the second door; empty if there is none */
    struct buffer address;
    TAILQ_HEAD(, visitor) visitors; /* oldest first */
};

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    reception_drain(context);
}

static void dismiss(struct reception *reception, struct visitor *visitor)
{
    TAILQ_REMOVE(&reception->visitors, visitor, link);
    if (visitor->readable)
        event_free(visitor->readable);
    if (visitor->delivery.connection >= 0)
        close(visitor->delivery.connection);
    if (visitor->delivery.ledger_fd >= 0)
        close(visitor->delivery.ledger_fd);
    free(visitor);
}

static void deliver_and_dismiss(struct reception *reception, struct visitor *visitor)
{
    if (visitor->readable)
        event_del(visitor->readable);
    reception->deliver(reception->context, &visitor->delivery);
    dismiss(reception, visitor);
}

/* Returns 1 for a genuine notice, 0 at the end, or a negative errno. */
static int receive(const struct reception *reception, struct delivery *delivery,
                   struct notice *notice)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control;
    struct iovec body = {notice, sizeof *notice};
    /* The length leaves room for one descriptor only; the kernel drops any others. */
    struct msghdr message = {.msg_iov = &body,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = delivery->ledger_fd < 0 ? CMSG_LEN(sizeof(int)) : 0};
    ssize_t size = recvmsg(delivery->connection, &message, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return -errno;
    if (CMSG_FIRSTHDR(&message) && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(&delivery->ledger_fd, CMSG_DATA(&control.header), sizeof(int));
    if (size == 0)
        return 0;
    if (size != sizeof *notice || notice->token != reception->token ||
        notice->kind >= NOTICE_KINDS || notice->obstacle >= OBSTACLES)
        return -EPROTO;
    if (notice->kind == NOTICE_LEDGER && message.msg_flags & MSG_CTRUNC)
        notice->value = EMFILE;
    notice->name[sizeof notice->name - 1] = '\0';
    return 1;
}

/* Anyone can connect, but a stranger cannot make us hold a descriptor. */
static bool wait_for(struct reception *reception, struct visitor *visitor)
{
    if (visitor->readable)
        return true;
    if (!visitor->in_exec && visitor->uid != geteuid() &&
        ancestry_of(visitor->delivery.pid) == ANCESTRY_STRANGER)
        return false;
    visitor->readable = event_new(reception->base, visitor->delivery.connection,
                                  EV_READ | EV_PERSIST, on_readable, reception);
    if (visitor->readable)
        event_add(visitor->readable, NULL);
    return true; /* Without the event, the next drain still finds it. */
}

static void hear(struct reception *reception, struct visitor *visitor)
{
    struct notice notice;
    int result = receive(reception, &visitor->delivery, &notice);
    if (result > 0 && !visitor->in_exec) {
        visitor->delivery.notice = notice;
        if (notice.kind != NOTICE_EXEC) {
            deliver_and_dismiss(reception, visitor);
            return;
        }
        visitor->in_exec = true;
        result = receive(reception, &visitor->delivery, &notice);
    }
    if (result == 0 && visitor->in_exec)
        deliver_and_dismiss(reception, visitor);
    else if (result != -EAGAIN || !wait_for(reception, visitor))
        dismiss(reception, visitor);
}

static void admit(struct reception *reception, int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    struct visitor *visitor = malloc(sizeof *visitor);
    if (!visitor || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0) {
        reception->overflowed = true;
        free(visitor);
        close(fd);
        return;
    }
    *visitor = (struct visitor){
        .delivery = {.pid = peer.pid, .connection = fd, .ledger_fd = -1},
        .uid = peer.uid,
    };
    TAILQ_INSERT_TAIL(&reception->visitors, visitor, link);
}

/* The kernel queues one more than the backlog. */
static void accept_queue(struct reception *reception, const struct door *door)
{
    for (int count = 0; count <= reception->backlog; count++) {
        int fd = accept4(door->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0 && errno != EAGAIN) {
            event_del(door->readable);
            evtimer_add(reception->retry, &retry_time);
        }
        if (fd < 0)
            return;
        admit(reception, fd);
    }
    reception->overflowed = true;
}

void reception_drain(struct reception *reception)
{
    /* Accepting comes first: once a process has connected again, its earlier notice is there. */
    for (int i = 0; i < DOORS; i++)
        if (reception->doors[i].readable)
            accept_queue(reception, &reception->doors[i]);
    for (struct visitor *visitor = TAILQ_FIRST(&reception->visitors), *next; visitor;
         visitor = next) {
        next = TAILQ_NEXT(visitor, link);
        hear(reception, visitor);
    }
}

static void on_retry(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct reception *reception = context;
    for (int i = 0; i < DOORS; i++)
        if (reception->doors[i].readable)
            event_add(reception->doors[i].readable, NULL);
}

static int open_door(struct reception *reception, struct door *door,
                     const struct sockaddr_un *address, size_t name_size, struct error *error)
{
    door->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + name_size);
    if (door->fd < 0 || bind(door->fd, (const struct sockaddr *)address, size) < 0 ||
        listen(door->fd, reception->backlog) < 0)
        return error_set(error, errno, "cannot open a socket for the program to attach to: %m");
    door->readable =
        event_new(reception->base, door->fd, EV_READ | EV_PERSIST, on_readable, reception);
    return door->readable && event_add(door->readable, NULL) == 0 ? 0 : error_no_memory(error);
}

/* A launcher that was killed leaves its socket behind. One that lives answers this wrong kind of
 * socket with another error, and never hears of it. */
static void remove_stale_doors(const struct folder *folder)
{
    DIR *listing = opendir(folder->path);
    for (struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!text_ends_with(entry->d_name, DOOR_ENDING))
            continue;
        char path[sizeof folder->path + sizeof entry->d_name];
        snprintf(path, sizeof path, "%s/%s", folder->path, entry->d_name);
        int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
        if (probe >= 0 && socket_connect(probe, path) == -ECONNREFUSED)
            unlink(path);
        if (probe >= 0)
            close(probe);
    }
    if (listing)
        closedir(listing);
}

/* The server has checked the folder. If its path is too long, the first door has to do. */
static int open_path_door(struct reception *reception, const char *name, struct error *error)
{
    struct folder folder;
    int result = folder_choose(&folder, error);
    if (result < 0)
        return result;
    remove_stale_doors(&folder);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t size = (size_t)snprintf(address.sun_path, sizeof address.sun_path, "%s/%s" DOOR_ENDING,
                                   folder.path, name);
    if (size >= sizeof address.sun_path)
        return 0;
    reception->path = address;
    return open_door(reception, &reception->doors[1], &address, size, error);
}

static unsigned attach_flags(const struct run_options *options)
{
    return (options->wait ? ATTACH_HOLD_AT_START : 0) |
           (run_reads_ended(options) ? ATTACH_REPORT_END : 0) |
           (options->leaks ? ATTACH_HOLD_AT_EXIT : 0);
}

static int write_address(struct reception *reception, const struct run_options *options,
                         const char *abstract_name, struct error *error)
{
    const uint64_t fields[ATTACH_FIELDS] = {
        [ATTACH_LAUNCHER_PID] = (uint64_t)getpid(),
        [ATTACH_LAUNCHER_UID] = geteuid(),
        [ATTACH_TOKEN] = reception->token,
        [ATTACH_FLAGS] = attach_flags(options),
        [ATTACH_SAMPLE_INTERVAL] = options->settings.sample_interval,
        [ATTACH_RECENT_CAPACITY] = options->settings.recent_capacity,
        [ATTACH_DEPTH] = options->settings.depth,
    };
    for (int i = 0; i < ATTACH_FIELDS; i++)
        buffer_printf(&reception->address, "%" PRIu64 ",", fields[i]);
    buffer_printf(&reception->address, "%s,%s", abstract_name, reception->path.sun_path);
    return *text_of(&reception->address) ? 0 : error_no_memory(error);
}

static int open_doors(struct reception *reception, const struct run_options *options,
                      struct error *error)
{
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != sizeof random)
        return error_set(error, errno, "cannot get random numbers: %m");
    reception->token = random[0];

    struct sockaddr_un abstract = {.sun_family = AF_UNIX};
    char *name = abstract.sun_path + 1;
    snprintf(name, sizeof abstract.sun_path - 1, "heapwire-%016" PRIx64, random[1]);
    int result = open_door(reception, &reception->doors[0], &abstract, 1 + strlen(name), error);
    if (result == 0)
        result = open_path_door(reception, name, error);
    return result < 0 ? result : write_address(reception, options, name, error);
}

int reception_new(struct event_base *base, const struct run_options *options,
                  uint64_t descriptor_limit, delivery_callback *deliver, void *context,
                  struct reception **out, struct error *error)
{
    struct reception *reception = malloc(sizeof *reception);
    if (!reception)
        return error_no_memory(error);
    *reception = (struct reception){
        .base = base,
        .deliver = deliver,
        .context = context,
        /* Queued descriptors count against the sender's limit when it passes some of its own. */
        .backlog = (int)MIN(descriptor_limit / 2, MAX_BACKLOG - 1),
        .doors = {{.fd = -1}, {.fd = -1}},
        .retry = evtimer_new(base, on_retry, reception),
    };
    TAILQ_INIT(&reception->visitors);
    int result = reception->retry ? open_doors(reception, options, error) : error_no_memory(error);
    if (result < 0)
        reception_free(reception);
    else
        *out = reception;
    return result;
}

void reception_free(struct reception *reception)
{
    if (!reception)
        return;
    for (struct visitor *visitor = TAILQ_FIRST(&reception->visitors), *next; visitor;
         visitor = next) {
        next = TAILQ_NEXT(visitor, link);
        dismiss(reception, visitor);
    }
    for (int i = 0; i < DOORS; i++) {
        if (reception->doors[i].readable)
            event_free(reception->doors[i].readable);
        if (reception->doors[i].fd >= 0)
            close(reception->doors[i].fd);
    }
    if (reception->retry)
        event_free(reception->retry);
    if (*reception->path.sun_path)
        unlink(reception->path.sun_path);
    buffer_free(&reception->address);
    free(reception);
}

const char *reception_address(const struct reception *reception)
{
    return (const char *)reception->address.data;
}

bool reception_overflowed(const struct reception *reception)
{
    return reception->overflowed;
}
