/* Listening sockets that let in only those whom the access rules admit. */
#pragma once

#include "server/access.h"

#include <event2/event.h>

/* Returns a non-blocking socket that listens on "[HOST:]PORT", or a negative errno.
 * An address other than loopback is refused unless `access` allows some network. */
int listen_tcp(const char *text, const struct access *access, struct address *bound,
               struct error *error);

struct listener;

struct listener_callbacks {
    /* Takes over `fd`, which is non-blocking and, for TCP, has Nagle's algorithm off. */
    void (*accepted)(void *context, int fd, enum admission admission);
    /* Hears of the first few refusals, and of running out of descriptors. May be NULL. */
    void (*log)(void *context, const char *line);
    void *context;
};

/* Takes over `fd`, on failure too, and returns NULL if memory ran out. `access` must outlive it.
 * While there are no descriptors left, new clients wait their turn. */
struct listener *listener_new(struct event_base *base, int fd, const struct access *access,
                              const struct listener_callbacks *callbacks);
void listener_free(struct listener *listener);
