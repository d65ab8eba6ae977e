/* Stands in for the program towards its parent and its terminal: passes signals on, stops when it
 * stops, reaps it and its orphans, and decides when the run is over. */
#pragma once

#include "inspect/process.h"
#include "run/options.h"
#include "run/witness.h"

#include <event2/event.h>

struct supervisor;

/* How a process ended. */
struct ending {
    enum process_state state;
    int status;
    uint64_t peak_rss_bytes; /* of all its images and the children it waited for; 0 if unknown */
};

typedef void reaped_callback(void *context, pid_t pid, const struct ending *ending);

/* Every signal must be blocked. It ends the loop when the run is over. */
int supervisor_new(struct event_base *base, const struct run_options *options,
                   reaped_callback *reaped, void *context, struct supervisor **out,
                   struct error *error);
void supervisor_free(struct supervisor *supervisor);

/* Call it before the loop runs. */
void supervisor_set_program(struct supervisor *supervisor, pid_t pid, struct witness witness);
const struct ending *supervisor_program_ending(const struct supervisor *supervisor);

/* How a child of ours that is yet to be reaped has ended. False if `pid` is no such process. */
bool supervisor_peek(pid_t pid, struct ending *ending);
