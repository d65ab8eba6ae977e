/* A process that is being served: its ledger, and what else can be done to it.
 * The server sees a child of `heapwire run` and its own host through this one type. */
#pragma once

#include "inspect/ledger_reader.h"
#include "inspect/timeline.h"

#include <pthread.h>

struct process;
struct capture_request;
struct heap_graph;
struct thread_table;

/* What to gather. Zeroes ask for the identity and the heap totals. */
struct profile_request {
    unsigned parts;   /* enum profile_part */
    uint32_t thread;  /* PART_THREAD_STACKS: only the thread with this id; 0 for all */
    const char *heap; /* scans: the heap's name; NULL for the default */
    const char *site; /* PART_RETAINERS: only blocks from stacks that match; NULL for all */
};

struct dump_request {
    const char *heap; /* NULL for the default */
    bool android;     /* HPROF 1.0.3 */
    bool contents;    /* only ever set for the process's owner */
};

/* Each may take long and runs on the worker thread. Any may be NULL. */
struct process_operations {
    /* Gives lines to the native frames that have none. */
    void (*name_frames)(struct process *process, struct profile *profile);
    /* Sets `stack` in entry->threads: for the one with id `thread`, or for all if that is 0. */
    int (*thread_stacks)(struct process *process, uint32_t thread, struct profile *profile,
                         struct profile_process *entry, struct error *error);
    /* Stops the process for a moment and finds what refers to what in its malloc heap. */
    int (*capture_malloc)(struct process *process, const struct capture_request *request,
                          struct heap_graph **out, struct error *error);
    /* Frees `context`, on whichever thread drops the last reference. */
    void (*release)(struct process *process);
};

struct process {
    /* These never change. */
    uint32_t pid; /* in our own namespace, whatever the host believes */
    const char *name;
    struct ledger_reader *reader;
    const struct process_operations *operations;
    void *context;
    struct thread_table *threads;

    /* The creator may set these before it shares the process. */
    uint32_t parent_pid;
    bool selected; /* counts when a connection gets "the" process; true at first */

    /* Any thread may read these. The functions below change them. */
    _Atomic uint32_t state; /* enum process_state */
    _Atomic int32_t status;
    _Atomic uint64_t end_time; /* Unix time */
    _Atomic uint64_t rss_bytes, peak_rss_bytes;

    /* Private. */
    _Atomic uint64_t empty_collections;
    _Atomic uint32_t references;
    pthread_mutex_t timeline_lock;
    struct timeline timeline;
    uint64_t charted_peak_rss, charted_time;
};

/* Takes over `reader`, on failure too. Returns a process with one reference, or NULL. */
struct process *process_new(uint32_t pid, struct ledger_reader *reader,
                            const struct process_operations *operations, void *context);
struct process *process_hold(struct process *process);
void process_release(struct process *process); /* accepts NULL */

/* Records how it ended; /proc is left alone from then on. `peak_rss_bytes` is 0 if unknown. */
void process_end(struct process *process, enum process_state state, int status,
                 uint64_t peak_rss_bytes);
/* Brings rss_bytes and peak_rss_bytes up to date, if it is still running. */
void process_measure(struct process *process);
/* Extends the timeline with the highest figures since the last call. */
void process_chart(struct process *process);
/* The live bytes of all heaps that lie in no other. Quick. */
uint64_t process_live_bytes(struct process *process);
/* Rises whenever a collection ends. Quick. */
uint64_t process_collections(struct process *process);

/* The rest belongs on the worker thread. A missing operation fails with the reason. */

/* Appends the process to profile->processes and names its frames. */
int process_gather(struct process *process, const struct profile_request *request,
                   struct profile *profile, struct error *error);
/* The same, but the frames stay unnamed. */
int process_gather_unnamed(struct process *process, const struct profile_request *request,
                           struct profile *profile, struct error *error);
/* What process_gather_unnamed does after ledger_read, for a caller that has filled `entry`. */
int process_complete(struct process *process, const struct profile_request *request,
                     struct profile *profile, struct profile_process *entry, struct error *error);
void process_name_frames(struct process *process, struct profile *profile);
/* Where there is no collector, this counts as a collection all the same. */
int process_collect(struct process *process, struct error *error);
