/* Records allocations and frees in any heap and mode. Functions that take a thread need it to have
 * entered the tracker. */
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

/* Counts the frees that wait in `owner`'s record. */
void record_deferred(struct thread *thread, struct thread *owner);
/* Leaves nothing pending in a thread that is about to end. */
void record_settle(struct thread *thread);

/* These enter the tracker themselves. */

/* The caller comes in pieces, here and in exact.h, so that it stays in registers. */
void record_malloc(const void *block, size_t size, uintptr_t pc, uintptr_t sp, uintptr_t bp);
void record_free(uint32_t heap, const void *block);

/* A block leaves its map before realloc, after which another thread may get its address, but is
 * counted as freed only if realloc succeeds. A scan waits until the new block is recorded. */
struct reallocation {
    struct ledger_entry old; /* an address of 0: it was not recorded */
    _Atomic uint32_t *flag;
    uint32_t ledger_number; /* a signal handler may fork in between */
};
void record_realloc_begins(struct reallocation *reallocation, const void *block);
void record_realloc_ends(const struct reallocation *reallocation, bool freed);

static inline void record_realloc_recorded(const struct reallocation *reallocation)
{
    if (reallocation->flag && is_tracking() && reallocation->ledger_number == life.ledger_number)
        store_release(reallocation->flag, false);
}

/* For every block that the dynamic loader frees, one of which may mean an unloaded module. */
void record_loader_free(const void *block);
/* Counts an allocation that found no way into the tracker. */
void record_missed(void);
