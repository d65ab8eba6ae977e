/* The one thread that does slow work for an event loop, a job at a time and in order.
 * Everything that uses ptrace runs here, because a tracee obeys only the thread that seized it.
 * The thread starts with the first job and has all signals blocked. */
#pragma once

#include "base/error.h"

#include <event2/event.h>
#include <sys/queue.h>

struct worker;

/* Make it the first member of a struct that holds the job's input and output. */
struct job {
    void (*work)(struct job *job);   /* on the worker thread */
    void (*finish)(struct job *job); /* afterwards, on the loop's thread; it may free the job */
    STAILQ_ENTRY(job) link;
};

int worker_new(struct event_base *base, struct worker **out, struct error *error);
/* Waits until every job is done and finished. */
void worker_free(struct worker *worker);

/* Call it on the loop's thread. It fails only if the thread cannot be started. */
int worker_submit(struct worker *worker, struct job *job, struct error *error);
