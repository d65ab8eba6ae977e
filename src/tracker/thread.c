#include "tracker/thread.h"

#include "tracker/lists.h"
#include "tracker/record.h"

#include <sys/param.h>
#include <time.h>

_Thread_local struct this_thread this_thread = {.sample_gate = GATE_CLOSED,
                                                .exact_gate = GATE_CLOSED};

/* Guarded by the storage lock. */
static struct thread *all_threads, *unused_threads;

enum {
    MAX_ABANDONED = 1024,
    ORPHAN_SEARCH = 256, /* of the newest records: all would make starting threads quadratic */
};
static _Atomic unsigned abandoned_count;

static pthread_key_t exit_key;
static bool has_exit_key;

/* Destructors that run after this one borrow a record for each call. */
static void at_thread_exit(void *unused)
{
    (void)unused;
    this_thread.ending = true;
    if (thread_current()) {
        thread_set_gate(GATE_BUSY);
        thread_release();
    }
}

/* Made early: setting any key past a process's first 32 calls calloc, perhaps under the lock of the
 * very allocator that is calling us. */
__attribute__((constructor)) static void make_exit_key(void)
{
    has_exit_key = has_exit_key || pthread_key_create(&exit_key, at_thread_exit) == 0;
}

void threads_start(void)
{
    all_threads = unused_threads = NULL;
    abandoned_count = 0;
    make_exit_key();
}

static struct thread *create_thread(void)
{
    if (table_count(TABLE_THREADS) > MAX_THREADS)
        return NULL;
    uint64_t offset;
    struct thread *thread =
        storage_allocate(sizeof *thread + unwinder_memory_size(life.depth), &offset);
    if (!thread || !tallies_init(&thread->tallies))
        return NULL;
    unwinder_init(&thread->unwinder, life.depth, thread + 1);
    thread->random = hash_in(LEDGER->start_time, offset ^ (uint64_t)LEDGER->pid << 32);

    if (!storage_lock())
        return NULL;
    uint64_t *entry = table_prepare(TABLE_THREADS, sizeof *entry);
    if (entry) {
        *entry = offset + offsetof(struct thread, shared);
        thread->id = thread->tallies.owner = table_publish(TABLE_THREADS);
        thread->next = all_threads;
        all_threads = thread;
        LEDGER->live_threads++;
    }
    storage_unlock();
    return entry ? thread : NULL;
}

/* A thread whose first call came after its destructors never gave its record back. It is certainly
 * gone if this thread now has its descriptor. */
static struct thread *find_orphan(void)
{
    struct thread *thread = all_threads;
    for (unsigned left = ORPHAN_SEARCH; thread && left; thread = thread->next, left--)
        if (thread->shared.thread_pointer == pthread_self())
            return thread;
    return NULL;
}

static struct thread *reuse_thread(void)
{
    if (!storage_lock())
        return NULL;
    struct thread *thread = unused_threads;
    if (thread) {
        unused_threads = thread->next_unused;
        thread->shared.thread_pointer = 0;
        LEDGER->live_threads++;
    } else {
        thread = find_orphan();
    }
    storage_unlock();
    return thread;
}

/* The kernel's id is part of the thread's CPU clock id, which takes no system call to get. */
static uint32_t own_tid(void)
{
    clockid_t clock = 0;
    pthread_getcpuclockid(pthread_self(), &clock);
    return ~(uint32_t)clock >> 3;
}

static void take_over(struct thread *thread)
{
    struct ledger_thread *shared = &thread->shared;
    uint32_t tid = own_tid();
    if (shared->tid && shared->tid != tid) {
        shared->inherited_allocations = shared->inherited_bytes = 0;
        for (uint32_t heap = 0; heap < MIN(LEDGER->heap_count, MAX_HEAPS); heap++) {
            thread->heaps[heap].last_block = 0;
            if (heap != HEAP_MMAP) {
                shared->inherited_allocations += usage_allocations(&shared->usage[heap]);
                shared->inherited_bytes += shared->usage[heap].allocated_bytes;
            }
        }
    }
    shared->tid = tid;
    shared->thread_pointer = pthread_self();
    shared->ended = false;
    thread->heaps[HEAP_MALLOC].interval = 0;
    thread->generation = GATE_CLOSED;
    readable_begin(&thread->unwinder.readable);
}

static struct thread *acquire(void)
{
    struct thread *thread = reuse_thread();
    thread = thread ? thread : create_thread();
    if (!thread)
        return NULL;
    take_over(thread);
    for (uint32_t most = LEDGER->most_threads, live; most < (live = LEDGER->live_threads);)
        atomic_compare_exchange_weak(&LEDGER->most_threads, &most, live);
    this_thread.thread = thread;
    this_thread.ledger_number = life.ledger_number;
    if (has_exit_key && !this_thread.ending)
        pthread_setspecific(exit_key, &this_thread);
    return thread;
}

void thread_release(void)
{
    struct thread *thread = this_thread.thread;
    record_settle(thread);
    this_thread.thread = NULL;
    this_thread.sample_gate = GATE_CLOSED;
    thread->shared.ended = true;
    LEDGER->live_threads--;
    if (storage_lock()) {
        thread->next_unused = unused_threads;
        unused_threads = thread;
        storage_unlock();
    }
    thread_set_gate(GATE_CLOSED);
}

void thread_refresh(struct thread *thread)
{
    thread->generation = LEDGER->generation;
    if (thread->unloads != life.unloads) {
        thread->unloads = life.unloads;
        unwinder_forget(&thread->unwinder);
        guesses_forget(&thread->guesses);
        tallies_forget_keys(&thread->tallies);
    }
    thread->lists = lists_refresh();
    record_deferred(thread, thread);
    thread->nested_calls = 0;

    enum heap_mode mode = LEDGER->heaps[HEAP_MALLOC].control.mode;
    bool is_plain_exact = mode == HEAP_EXACT && life.uses_shadow && !thread->lists;
    bool counts_down = mode == HEAP_OFF || record_bytes_until_wanted(thread, HEAP_MALLOC);
    if (mode == HEAP_OFF) {
        this_thread.until_sample = UINT64_MAX;
        thread->heaps[HEAP_MALLOC].interval = 0;
    }
    thread->exact_gate = is_plain_exact ? thread->generation : GATE_CLOSED;
    this_thread.sample_gate = counts_down ? thread->generation : GATE_CLOSED;
}

bool thread_attach(void)
{
    if (likely(is_tracking()) || thread_is_busy())
        return is_tracking();
    thread_set_gate(GATE_BUSY);
    bool tracked = life_start();
    if (!tracked) {
        /* The header is all zeros now, so malloc passes through on its fastest path. */
        this_thread.until_sample = UINT64_MAX;
        this_thread.sample_gate = 0;
    }
    thread_set_gate(GATE_CLOSED);
    return tracked;
}

/* A handler that interrupted the tracker and keeps calling it has probably jumped away, or is
 * running the program's exit. The thread goes on with a new record, and leaves the old one to the
 * interrupted work in case that does resume. */
static COLD struct thread *enter_nested(void)
{
    struct thread *old = thread_current();
    if (!old || this_thread.ending || lock_is_in_hand() || abandoned_count >= MAX_ABANDONED)
        return NULL;
    if (!old->nested_calls++)
        ledger_announce(LEDGER);
    if (old->nested_calls < MAX_DEFERRED)
        return NULL;
    abandoned_count++;
    this_thread.thread = NULL;
    old->shared.thread_pointer = 0;
    old->shared.reallocating = false;
    old->shared.ended = true;
    LEDGER->live_threads--;
    struct thread *thread = acquire();
    if (!thread) {
        this_thread.thread = old;
        abandoned_count = MAX_ABANDONED;
        return NULL;
    }
    thread_refresh(thread);
    record_deferred(thread, old);
    record_settle(old);
    return thread;
}

struct thread *thread_enter_slowly(void)
{
    if (thread_is_busy())
        return enter_nested();
    if (!thread_attach())
        return NULL;
    thread_set_gate(GATE_BUSY);
    struct thread *thread = thread_current();
    thread = thread ? thread : acquire();
    if (thread)
        thread_refresh(thread);
    else
        thread_set_gate(GATE_CLOSED);
    return thread;
}
