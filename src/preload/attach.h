/* How a watched process finds `heapwire run`, and what it says to it.
 *
 * The launcher listens on two SOCK_SEQPACKET sockets: an abstract one, which stays in reach after
 * chroot or a change of user, and one in its socket folder, which stays in reach from another
 * network namespace. A process connects once for each notice, so it keeps no descriptor.
 * The launcher takes the sender's pid from the kernel. To end a hold, it closes the connection. */
#pragma once

#include <stdint.h>

#define PRELOAD_FILE "libheapwire-preload.so"

/* Its value is the numbers of enum attach_field in decimal, the abstract socket's name and the
 * other socket's path, with a comma after all but the last. */
#define ATTACH_VARIABLE "HEAPWIRE_ATTACH"

enum attach_field {
    ATTACH_LAUNCHER_PID,
    ATTACH_LAUNCHER_UID,
    ATTACH_TOKEN, /* a secret, unlike the names of the sockets */
    ATTACH_FLAGS,
    ATTACH_SAMPLE_INTERVAL,
    ATTACH_RECENT_CAPACITY,
    ATTACH_DEPTH,
    ATTACH_FIELDS,
};

enum attach_flag {
    ATTACH_HOLD_AT_START = 1 << 0, /* the launcher's own child only */
    ATTACH_REPORT_END = 1 << 1,
    ATTACH_HOLD_AT_EXIT = 1 << 2,
};

/* Why a program image is not expected to attach. */
enum obstacle {
    OBSTACLE_NONE,
    OBSTACLE_STATIC,
    OBSTACLE_SETUID,
    OBSTACLE_CAPABILITIES,
    OBSTACLE_OTHER_MACHINE,
    OBSTACLE_OTHER_LIBC,
    OBSTACLE_ENVIRONMENT,
    OBSTACLE_PRELOAD_OUT_OF_REACH,
    OBSTACLE_SANITIZER,
    OBSTACLE_UNREADABLE, /* so it may have any of the others, or none */
    OBSTACLES,
};

enum notice_kind {
    NOTICE_LEDGER,      /* carries the descriptor; or else an obstacle, or an errno in `value` */
    NOTICE_EXEC,        /* the connection stays open until the exec closes it */
    NOTICE_EXEC_FAILED, /* follows NOTICE_EXEC on the same connection */
    NOTICE_SPAWN,       /* `value` is the pid of a child that has an obstacle; 0 if unknown */
    NOTICE_EXIT,        /* `value` is the status, or -1. One byte back means that a scan is due */
    NOTICE_KINDS,
};

struct notice {
    uint64_t token;
    uint64_t peak_rss_bytes;                /* of the image that is ending; 0 if unknown */
    uint64_t thread_pointer, stack_pointer; /* of the thread that is exiting */
    uint32_t kind;
    int32_t value;
    uint32_t own_pid, own_parent_pid; /* as the sender sees them */
    uint32_t obstacle;
    char name[100]; /* of the program that the notice is about */
};
