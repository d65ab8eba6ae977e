/* A blocking JDWP client: sends chunks, and waits for their replies and for events. */
#pragma once

#include "base/error.h"
#include "protocol/ddm.h"

struct connection;

/* Takes over a connected socket, on failure too, and shakes hands. `peer` is for messages. */
int connection_open(int fd, const char *peer, struct connection **out, struct error *error);
void connection_free(struct connection *connection);

/* Called for each event that arrives while a function below waits. */
typedef void event_listener(void *context, const struct ddm_chunk *event);
void connection_on_event(struct connection *connection, event_listener *listener, void *context);

/* Sends a chunk (`payload` may be NULL) and waits for the reply, which stays valid until the next
 * call. An empty reply has the type "". FAIL gives -EREMOTEIO, with its message as the error. */
int connection_ask(struct connection *connection, const char *type, const struct buffer *payload,
                   struct ddm_chunk *reply, struct error *error);
/* The same, but what comes back goes to `fd`: the payloads of DDM_PIECE events, and of a reply or
 * event of the request's type. */
int connection_ask_to_file(struct connection *connection, const char *type,
                           const struct buffer *payload, int fd, struct ddm_chunk *reply,
                           struct error *error);
/* Waits until one event has gone to the listener, or gives -ETIMEDOUT. The deadline is on
 * CLOCK_MONOTONIC. */
int connection_wait(struct connection *connection, uint64_t deadline, struct error *error);
