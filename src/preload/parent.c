/* Finds the launcher and hands it each new ledger. */
#include "preload/parent.h"

#include "tracker/system.h"
#include "tracker/tracker.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

enum {
    OVERFLOW_UID = 65534
}; /* how the kernel shows a user that our namespace does not map */

size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak, visibility("default")));

struct door {
    struct sockaddr_un address;
    socklen_t size;
};

/* Copied at the start, because the program may clear its environment or write over it. */
static struct {
    uint64_t fields[ATTACH_FIELDS];
    struct door doors[2];
    long attached_pid;
    bool published, forked;
} parent;

char *const *environment_entry(char *const *environment, const char *prefix)
{
    size_t length = strlen(prefix);
    for (; environment && *environment; environment++)
        if (strncmp(*environment, prefix, length) == 0)
            return environment;
    return NULL;
}

static void set_door(struct door *door, size_t offset, const char *name, size_t length)
{
    if (offset + length >= sizeof door->address.sun_path)
        return;
    door->address.sun_family = AF_UNIX;
    memcpy(door->address.sun_path + offset, name, length);
    door->size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + offset + length);
}

static bool parse_variable(const char *text)
{
    for (int field = 0; field < ATTACH_FIELDS; field++) {
        parent.fields[field] = 0;
        for (; *text >= '0' && *text <= '9'; text++)
            parent.fields[field] = parent.fields[field] * 10 + (uint64_t)(*text - '0');
        if (*text++ != ',')
            return false;
    }
    const char *comma = strchr(text, ',');
    if (!comma)
        return false;
    set_door(&parent.doors[0], 1, text, (size_t)(comma - text));
    set_door(&parent.doors[1], 0, comma + 1, strlen(comma + 1));
    return true;
}

static bool find_launcher(void)
{
    char **environment = initial_arguments();
    while (*environment++)
        continue;
    char *const *entry = environment_entry(environment, ATTACH_VARIABLE "=");
    return entry && parse_variable(*entry + sizeof ATTACH_VARIABLE);
}

/* A sanitizer allocates while its stand-ins for libc's functions are not yet fit to be called. */
static bool has_sanitizer(void)
{
    return __sanitizer_get_current_allocated_bytes != NULL;
}

bool tracker_configure(struct tracker_settings *settings)
{
    if (has_sanitizer() || !find_launcher())
        return false;
    settings->sample_interval = parent.fields[ATTACH_SAMPLE_INTERVAL];
    settings->recent_capacity = (uint32_t)parent.fields[ATTACH_RECENT_CAPACITY];
    settings->depth = (uint32_t)parent.fields[ATTACH_DEPTH];
    return true;
}

bool parent_wants(unsigned flags)
{
    return parent.doors[0].size && (parent.fields[ATTACH_FLAGS] & flags) == flags;
}

bool parent_has_our_ledger(void)
{
    return parent.attached_pid == system_call(SYS_getpid);
}

bool parent_knows_us_as_forked(void)
{
    return parent.forked;
}

/* Anyone can take a socket's name once the launcher has gone. From inside a pid namespace the
 * launcher has pid 0, and from inside a user namespace its user may have another number. */
static bool is_launcher(int connection)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    if (system_call(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return false;
    bool same_pid = (uint64_t)peer.pid == parent.fields[ATTACH_LAUNCHER_PID];
    if (peer.uid == OVERFLOW_UID)
        return same_pid;
    return (same_pid || peer.pid == 0) &&
           (peer.uid == parent.fields[ATTACH_LAUNCHER_UID] || peer.uid == system_call(SYS_geteuid));
}

static int knock(const struct door *door)
{
    int connection =
        (int)system_call(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (connection < 0)
        return connection;
    if (system_call(SYS_connect, connection, &door->address, door->size) == 0 &&
        is_launcher(connection))
        return connection;
    system_call(SYS_close, connection);
    return -ECONNREFUSED;
}

static int connect_to_launcher(void)
{
    int connection = knock(&parent.doors[0]);
    return connection == -ECONNREFUSED ? knock(&parent.doors[1]) : connection;
}

int parent_send(int connection, struct notice *notice, int attached_fd)
{
    notice->token = parent.fields[ATTACH_TOKEN];
    notice->own_pid = (uint32_t)system_call(SYS_getpid);
    notice->own_parent_pid = (uint32_t)system_call(SYS_getppid);
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof(int))];
    } control = {.bytes = {0}};
    struct iovec body = {notice, sizeof *notice};
    struct msghdr message = {.msg_iov = &body, .msg_iovlen = 1};
    if (attached_fd >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof(int));
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &attached_fd, sizeof attached_fd);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    long sent = system_call(SYS_sendmsg, connection, &message, MSG_NOSIGNAL);
    return sent < 0 ? (int)sent : 0;
}

int parent_notify(struct notice *notice)
{
    int connection = connect_to_launcher();
    if (connection >= 0)
        parent_send(connection, notice, -1);
    return connection;
}

bool parent_await(int connection, int milliseconds)
{
    struct pollfd wanted = {.fd = connection, .events = POLLIN};
    while (system_call(SYS_poll, &wanted, 1, milliseconds) == -EINTR)
        continue;
    char byte;
    return system_call(SYS_read, connection, &byte, 1) == 1;
}

void notice_set_name(struct notice *notice, const char *path)
{
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    memcpy(notice->name, name, strnlen(name, sizeof notice->name - 1));
}

static void report_no_ledger(int connection, int failure, enum obstacle obstacle)
{
    struct notice notice = {.kind = NOTICE_LEDGER, .value = -failure, .obstacle = obstacle};
    if (initial_arguments()[0])
        notice_set_name(&notice, initial_arguments()[0]);
    parent_send(connection, &notice, -1);
}

__attribute__((constructor)) static void report_sanitizer(void)
{
    int connection = has_sanitizer() && find_launcher() ? connect_to_launcher() : -1;
    if (connection >= 0) {
        report_no_ledger(connection, 0, OBSTACLE_SANITIZER);
        system_call(SYS_close, connection);
    }
}

static bool must_hold(const struct notice *sent)
{
    return !parent.forked && parent_wants(ATTACH_HOLD_AT_START) &&
           sent->own_parent_pid == parent.fields[ATTACH_LAUNCHER_PID];
}

bool tracker_publish(int ledger_fd)
{
    parent.forked = parent.published;
    parent.published = true;
    parent.attached_pid = 0;

    int connection = connect_to_launcher();
    struct notice notice = {.kind = NOTICE_LEDGER};
    int result = ledger_fd;
    if (ledger_fd >= 0) {
        result = connection < 0 ? connection : parent_send(connection, &notice, ledger_fd);
        system_call(SYS_close, ledger_fd);
    }
    if (connection == -EMFILE) /* The ledger had the last descriptor; it is free again. */
        connection = connect_to_launcher();
    if (connection < 0)
        return false;

    if (result < 0) {
        report_no_ledger(connection, result, OBSTACLE_NONE);
    } else {
        parent.attached_pid = notice.own_pid;
        if (must_hold(&notice))
            parent_await(connection, -1);
    }
    system_call(SYS_close, connection);
    return result == 0;
}
