/* What a handler works with: one request, or one chance to send events, and the packets it yields.
 *
 * A session runs one exchange at a time, in order, and none while its client is behind with
 * reading. So a handler needs no lock for the session's state, even on the worker thread, and
 * need not think about order or back-pressure. Packets go out in the order they were begun. */
#pragma once

#include "inspect/process.h"
#include "protocol/ddm.h"

enum exchange_kind {
    EXCHANGE_CHUNK,
    EXCHANGE_PLAIN,
    EXCHANGE_EVENTS, /* nobody asked, so there is no reply */
};

enum packet_kind {
    PACKET_NONE,
    PACKET_CHUNK,
    PACKET_PLAIN,
};

/* Yields a payload that is too long to hold in memory. Both functions run on the loop's thread. */
struct reply_source {
    /* Appends the next few hundred KiB, quickly. A failure ends the connection. */
    int (*fill)(void *context, struct buffer *out);
    void (*release)(void *context);
    void *context;
};

struct exchange {
    struct process *process;
    struct cursor payload; /* of the chunk, or the data of a plain JDWP command */
    struct error error;    /* why the handler failed */
    uint8_t command_set, command;
    bool from_owner; /* the client is this user or root, not just someone that --allow admits */

    /* Private. */
    struct session *session;
    struct watch_list *watches;
    enum exchange_kind kind;
    uint32_t id;
    struct buffer output;
    enum packet_kind writing;
    size_t packet_start, reply_start;
    bool replied;
    struct reply_source source;
    uint64_t source_left;
    bool in_pieces;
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

/* Each replies with `size` bytes from `source`, as fast as the client takes them. It must be the
 * exchange's last packet, and the source is released whatever happens. The first sends one chunk,
 * of at most DDM_MAX_PAYLOAD; the second sends DDM_PIECE events, then an empty reply. */
void exchange_reply_stream(struct exchange *exchange, const char *type, uint64_t size,
                           struct reply_source source);
void exchange_reply_in_pieces(struct exchange *exchange, uint64_t size, struct reply_source source);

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

/* For the session. */

/* Completes the output, given the handler's result. False if there was no memory even for FAIL. */
bool exchange_conclude(struct exchange *exchange, int result);
/* Appends the next part of a streamed reply, of which `source_left` bytes remain. */
bool exchange_refill(struct exchange *exchange);
void exchange_release_source(struct exchange *exchange);
