/* A blocking JDWP client: sends chunks, and waits for their replies and for events. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "protocol/ddm.h"

struct connection;

/* How long a server may take over the handshake and other trifles. */
#define CONNECTION_PATIENCE (10 * SECOND)

/* Takes over a connected socket, on failure too, and shakes hands. `peer` is for messages. */
int connection_open(int fd, const char *peer, struct connection **out, struct error *error);
void connection_free(struct connection *connection);

/* How long to wait for each reply from now on. At first it is 0, which means without end. */
void connection_set_patience(struct connection *connection, uint64_t patience);

/* Called for each event that arrives while a function below waits. */
typedef void event_listener(void *context, const struct ddm_chunk *event);
void connection_on_event(struct connection *connection, event_listener *listener, void *context);

/* Sends a chunk (`payload` may be NULL) and waits for the reply, which stays valid until the next
 * call. An empty reply has the type "". FAIL gives -EREMOTEIO, with its message as the error. */
int connection_ask(struct connection *connection, const char *type, const struct buffer *payload,
                   struct ddm_chunk *reply, struct error *error);
/* The same, with a payload of one u1 or one u4. */
int connection_ask_u8(struct connection *connection, const char *type, uint8_t value,
                      struct ddm_chunk *reply, struct error *error);
int connection_ask_u32(struct connection *connection, const char *type, uint32_t value,
                       struct ddm_chunk *reply, struct error *error);
/* Waits until one event has gone to the listener, or gives -ETIMEDOUT. The deadline is on
 * CLOCK_MONOTONIC. */
int connection_wait(struct connection *connection, uint64_t deadline, struct error *error);

/* Says that the peer's chunk of this type makes no sense, and returns -EBADMSG. */
int connection_damaged(const struct connection *connection, const char *type, struct error *error);

/* For poll, once connection_wait has timed out. */
int connection_fd(const struct connection *connection);
