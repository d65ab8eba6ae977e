/* What the tracker keeps for each thread, and the way in and out of the tracker.
 * Thread-local storage comes out of every thread's stack, so it holds only a few words, and the
 * rest lies in the ledger. */
#pragma once

#include "tracker/guess.h"
#include "tracker/life.h"
#include "tracker/tallies.h"
#include "tracker/unwind.h"

enum {
    MAX_DEFERRED = 64
};

enum pick {
    NOT_PICKED,
    PICKED_EXACTLY,
    PICKED_AS_SAMPLE
};

struct thread_heap {
    uintptr_t last_block;    /* the latest allocation, while it is live and recorded */
    int64_t published_bytes; /* how much of the thread's live bytes the heap's figure includes */
    int64_t publish_beyond;  /* how far the two may drift apart */
    uint64_t until_sample;   /* bytes; malloc's count is in `this_thread` */
    uint64_t interval, gap;  /* as they were when that was drawn */
    uint64_t until_sample_at_last; /* when the latest sample was recorded */
    enum pick picked;              /* the verdict on the allocation being recorded */
};

/* A free that interrupted the tracker, to be counted once it is safe. */
struct deferred_free {
    uint32_t heap;
    struct ledger_entry entry; /* a tally of 0: it is still in the heap's block table */
};

struct thread {
    uint32_t id;
    uint32_t generation; /* of the ledger, when `lists` and the gates were worked out */
    uint32_t exact_gate;
    uint32_t unloads;
    bool muted;
    unsigned lists; /* a bit for each that is on */
    _Atomic uint32_t deferred_count;
    uint32_t nested_calls; /* since it became busy */
    uint64_t random;
    struct thread *next_unused, *next;
    struct unwinder unwinder;
    struct guesses guesses;
    struct tallies tallies;
    struct deferred_free deferred[MAX_DEFERRED];
    struct thread_heap heaps[MAX_HEAPS];
    struct ledger_thread shared;
};

/* A gate is open while it equals the ledger's generation, so any change closes them all. */
#define GATE_CLOSED (UINT32_MAX - 2)
#define GATE_BUSY UINT32_MAX

struct this_thread {
    uint64_t until_sample;
    struct thread *thread;
    uint32_t sample_gate; /* open: malloc need only count down */
    uint32_t exact_gate;  /* open: malloc is exact and no list is on. Also marks the thread busy */
    uint32_t ledger_number; /* that `thread` lies in */
    bool ending;
};
extern INTERNAL _Thread_local struct this_thread this_thread
    __attribute__((tls_model("initial-exec")));

void threads_start(void);

/* Starts tracking the process if need be. True if it is tracked. */
bool thread_attach(void);

/* Marks the thread busy and returns it. NULL if it is busy already, or nothing can be tracked. */
struct thread *thread_enter_slowly(void);
void thread_release(void);
/* Catches up with the ledger's generation. */
void thread_refresh(struct thread *thread);

ALWAYS_INLINE bool thread_is_busy(void)
{
    return this_thread.exact_gate == GATE_BUSY;
}

ALWAYS_INLINE void thread_set_gate(uint32_t gate)
{
    keep_order();
    this_thread.exact_gate = gate;
    keep_order();
}

/* The thread's record, if it has one in this process's ledger. */
ALWAYS_INLINE struct thread *thread_current(void)
{
    return is_tracking() && this_thread.ledger_number == life.ledger_number ? this_thread.thread
                                                                            : NULL;
}

ALWAYS_INLINE struct thread *thread_enter(void)
{
    struct thread *thread = thread_current();
    if (unlikely(!thread || thread_is_busy() ||
                 thread->generation != load_relaxed(&LEDGER->generation)))
        return thread_enter_slowly();
    thread_set_gate(GATE_BUSY);
    return thread;
}

ALWAYS_INLINE void thread_leave(struct thread *thread)
{
    if (unlikely(this_thread.ending))
        thread_release();
    else
        thread_set_gate(thread->exact_gate);
}
