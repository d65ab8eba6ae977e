/* Records allocations and frees in any heap and mode. Functions that take a thread need it to have
 * entered the tracker. Exact malloc has a short cut, at the end, made of the same steps. */
#pragma once

#include "tracker/account.h"
#include "tracker/shadow.h"
#include "tracker/stack_tree.h"

/* See tracker_api for these. */
bool record_wants(struct thread *thread, uint32_t heap, size_t size);
size_t record_bytes_until_wanted(struct thread *thread, uint32_t heap);
void record_passed(struct thread *thread, uint32_t heap, size_t bytes);
void record_allocation(struct thread *thread, uint32_t heap, const struct allocation *allocation);

/* Returns the thread's tally for the allocation's stack, or 0 if the ledger is full. */
uint32_t record_stack(struct thread *thread, uint32_t heap, const struct allocation *allocation);
uint32_t record_new_stack(struct thread *thread, struct unwinder *unwinder,
                          const struct stack_label *label, uint64_t key);

/* For a block that was taken out of its map: count it as freed, or put it back. */
void record_dead(struct thread *thread, uint32_t heap, const struct ledger_entry *entry);
bool record_put(struct thread *thread, uint32_t heap, const struct ledger_entry *entry);

void record_deferred(struct thread *thread);
/* Leaves nothing pending in a thread that is about to end. */
void record_settle(struct thread *thread);

/* These enter the tracker themselves. */

void record_malloc(const void *block, size_t size, const struct caller *caller);
void record_free(uint32_t heap, const void *block);

/* A block leaves its map before realloc, after which another thread may get its address, but is
 * counted as freed only if realloc succeeds. A scan waits until the new block is recorded. */
struct reallocation {
    struct ledger_entry old; /* an address of 0: it was not recorded */
    _Atomic uint32_t *flag;
};
void record_realloc_begins(struct reallocation *reallocation, const void *block);
void record_realloc_ends(const struct reallocation *reallocation, bool freed);

static inline void record_realloc_recorded(const struct reallocation *reallocation)
{
    if (reallocation->flag && is_tracking())
        store_release(reallocation->flag, false);
}

/* For every block that the dynamic loader frees, one of which may mean an unloaded module. */
void record_loader_free(const void *block);
/* Counts an allocation that found no way into the tracker. */
void record_missed(void);

ALWAYS_INLINE bool exact_gate_is_open(void)
{
    return this_thread.exact_gate == load_relaxed(&LEDGER->generation) && is_tracking();
}

/* The cell of a block that the short cut can handle, or NULL. */
ALWAYS_INLINE uint32_t *exact_cell(const void *block)
{
    bool is_usual = exact_gate_is_open() && shadow_covers((uintptr_t)block);
    return likely(is_usual) ? shadow_cell((uintptr_t)block) : NULL;
}

ALWAYS_INLINE void record_malloc_quickly(const void *block, size_t size, struct caller caller)
{
    uint32_t *cell = exact_cell(block);
    if (unlikely(!cell || size >> SHADOW_SIZE_BITS || *cell & CELL_BLOCK)) {
        const struct caller copy = caller;
        record_malloc(block, size, &copy);
        return;
    }
    struct thread *thread = this_thread.thread;
    thread_set_gate(GATE_BUSY);
    uint64_t key = unwind(&thread->unwinder, caller);
    uint32_t tally = tallies_find(&thread->tallies, key);
    if (unlikely(!tally))
        tally = record_new_stack(thread, &thread->unwinder, &(struct stack_label){0}, key);
    if (likely(tally)) {
        const struct ledger_entry entry = exact_entry((uintptr_t)block, size, tally);
        account_allocation(thread, HEAP_MALLOC, &entry);
        shadow_put(cell, tally, size);
    }
    thread_set_gate(thread->exact_gate);
}

ALWAYS_INLINE void record_free_quickly(const void *block)
{
    uint32_t *cell = exact_cell(block);
    struct ledger_entry entry;
    if (unlikely(!cell || !shadow_take(cell, (uintptr_t)block, &entry))) {
        record_free(HEAP_MALLOC, block);
        return;
    }
    struct thread *thread = this_thread.thread;
    thread_set_gate(GATE_BUSY);
    account_free(thread, HEAP_MALLOC, &entry);
    thread_set_gate(thread->exact_gate);
}
