/* The launcher's side of preload/attach.h: hears the notices of its descendants, each process's in
 * the order in which they were sent. */
#pragma once

#include "preload/attach.h"
#include "run/options.h"

#include <event2/event.h>

struct reception;

struct delivery {
    pid_t pid;            /* of the sender, from the kernel */
    struct notice notice; /* NOTICE_EXEC comes once the exec has succeeded */
    /* To keep one of these, set it to -1. The others are closed afterwards. */
    int connection;
    int ledger_fd; /* -1 if none came */
};

typedef void delivery_callback(void *context, struct delivery *delivery);

/* `descriptor_limit` is the program's. */
int reception_new(struct event_base *base, const struct run_options *options,
                  uint64_t descriptor_limit, delivery_callback *deliver, void *context,
                  struct reception **out, struct error *error);
void reception_free(struct reception *reception);

/* The value for ATTACH_VARIABLE. */
const char *reception_address(const struct reception *reception);

/* Delivers every notice that has been sent so far. Not to be called from a delivery. */
void reception_drain(struct reception *reception);

/* Whether the queue has ever been full, so that processes may have been turned away. */
bool reception_overflowed(const struct reception *reception);
