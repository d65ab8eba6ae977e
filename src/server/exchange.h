/* What a handler works with: one request, or one chance to send events, and the packets it yields.
 *
 * A session runs one exchange at a time, in order, and none while its client is behind with
 * reading. So a handler needs no lock for the session's state, even on the worker thread, and
 * need not think about order or back-pressure. Packets go out in the order they were begun. */
#pragma once

#include "inspect/process.h"
#include "protocol/ddm.h"

struct session;

struct exchange {
    struct process *process;
    struct cursor payload; /* of the chunk, or the data of a plain JDWP command */
    struct error error;    /* why the handler failed */
    uint8_t command_set, command;
    bool from_owner; /* the client is this user or root, not just someone that --allow admits */
    bool hang_up;    /* set it to close the connection after the reply */

    /* Private. */
    struct session *session;
    uint32_t id;
    struct buffer output;
    size_t packet_start; /* of the packet being written */
    size_t reply_start;
    bool writing, writing_chunk, replied;
    int file;
    char file_type[5];
    const char *clamped;
};

/* Returns 0, or a negative errno with exchange->error set: the client then gets FAIL instead of
 * the reply. So it does if the handler read past the payload, or memory for the output ran out.
 * A handler that begins no reply gives an empty one. */
typedef int exchange_handler(struct exchange *exchange);

/* Each begins a packet and returns the buffer to append its payload to. That buffer already holds
 * other bytes. The packet ends when the next begins or the handler returns. */
struct buffer *exchange_reply(struct exchange *exchange, const char *type);
struct buffer *exchange_event(struct exchange *exchange, const char *type);
struct buffer *exchange_plain_reply(struct exchange *exchange, enum jdwp_error code);

/* Replies with all of a file, such as a memfd, as the exchange's last packet, and takes over
 * `fd`. Only an extension chunk may be longer than DDM_MAX_PAYLOAD. */
void exchange_reply_file(struct exchange *exchange, const char *type, int fd);

/* Notes that a field was too narrow for `what` ("a heap's size"), which the server logs once. */
void exchange_note_clamp(struct exchange *exchange, const char *what);

/* A kind of per-session state, and the events that follow from it. Define it as a static const. */
struct watcher {
    size_t state_size;
    bool on_worker;
    exchange_handler *tick;       /* about five times a second; may be NULL */
    exchange_handler *collected;  /* after a collection in this process; may be NULL */
    void (*release)(void *state); /* frees what the state points to; may be NULL */
};

/* Returns the session's state for `watcher`, zeroed at first, or NULL if memory ran out.
 * The watcher's handlers run from then on, and call this to find their state. */
void *exchange_watch(struct exchange *exchange, const struct watcher *watcher);
/* The state, or NULL if the session is not watching. */
void *exchange_watching(struct exchange *exchange, const struct watcher *watcher);
void exchange_unwatch(struct exchange *exchange, const struct watcher *watcher);
