/* The short cut for exact malloc, made of the same steps as record.h's general way. */
#pragma once

#include "tracker/record.h"

/* Walks the stack of an allocation that no guess fitted. Returns its tally, or 0. */
uint32_t exact_walk(struct thread *thread, uintptr_t pc, uintptr_t sp, uintptr_t bp);

/* The cell of a block that the short cut can handle, or NULL. */
ALWAYS_INLINE uint32_t *exact_cell(const void *block)
{
    bool is_open = this_thread.exact_gate == load_plain(&LEDGER->generation) && is_tracking();
    return likely(is_open) ? shadow_cell((uintptr_t)block) : NULL;
}

ALWAYS_INLINE void exact_allocated(const void *block, size_t size, struct caller caller)
{
    uint32_t *cell = exact_cell(block);
    if (unlikely(!cell || size >> SHADOW_SIZE_BITS || *cell & CELL_BLOCK)) {
        record_malloc(block, size, caller.pc, caller.sp, caller.bp);
        return;
    }
    struct thread *thread = this_thread.thread;
    thread_set_gate(GATE_BUSY);
    const struct guess *guess = guesses_find(&thread->guesses, caller);
    uint32_t id =
        likely(guess) ? guess->tally_id : exact_walk(thread, caller.pc, caller.sp, caller.bp);
    if (likely(guess || id)) {
        const struct ledger_entry entry = exact_entry((uintptr_t)block, size, id);
        shadow_put(cell, &entry);
        account_allocation(thread, HEAP_MALLOC, guess ? guess->tally : tally_entry(id), &entry);
    }
    thread_set_gate(thread->exact_gate);
}

/* Takes a block out of the map, if the short cut can handle it. Count it with exact_freed. */
ALWAYS_INLINE bool exact_take(const void *block, struct ledger_entry *entry)
{
    uint32_t *cell = exact_cell(block);
    return likely(cell && shadow_take(cell, (uintptr_t)block, entry));
}

ALWAYS_INLINE void exact_freed(const struct ledger_entry *entry)
{
    struct thread *thread = this_thread.thread;
    thread_set_gate(GATE_BUSY);
    account_free(thread, HEAP_MALLOC, entry);
    thread_set_gate(thread->exact_gate);
}
