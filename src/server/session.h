/* One client's connection: the handshake, then one exchange after another.
 * Nothing more is read or begun until the last exchange's output has been sent, so a client that
 * stops reading holds one reply at most, and delays nobody. */
#pragma once

#include "server/backlog.h"
#include "server/exchange.h"
#include "server/worker.h"

struct server;

/* What the sessions of one server share. */
struct session_group {
    struct event_base *base;
    struct worker *worker;
    struct server *server;
    struct process *(*find_process)(struct server *server, uint32_t pid);
    void (*greeted)(struct server *server);
    void (*clamped)(struct server *server, const char *what);

    LIST_HEAD(, session) sessions;
    size_t count;
    struct backlog backlog;
};

/* Takes over `fd`, and closes it if memory has run out. A session frees itself when it ends.
 * With a NULL `process`, it takes the default one at its first request. */
void session_start(struct session_group *group, int fd, bool from_owner, struct process *process);

/* Turns the session to another process. Only for a handler that runs on the loop's thread. */
int session_select(struct exchange *exchange, uint32_t pid);

/* Moves the sessions of `old` to `new`; with a NULL `new`, they end. A NULL `old` means those
 * that are waiting for any process, which look again. */
void sessions_move(struct session_group *group, struct process *old, struct process *new);
/* Ends them all. Those with a job on the worker go when it is finished. */
void sessions_close(struct session_group *group);
/* In a forked child, those never finish and may be half changed: takes them off the loop. */
void sessions_forget(struct session_group *group);
