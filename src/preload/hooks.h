/* The two ends of every hook. A block is recorded after the allocator hands it out and forgotten
 * before the allocator takes it back, so the ledger never holds an address twice. */
#pragma once

#include "preload/next.h"
#include "tracker/exact.h"
#include "tracker/filter.h"

/* These record the block as their caller's. Call them last, so that the compiler jumps to them and
 * their caller is the host; if it does not, the reader leaves our frames out. */
void *hook_malloc(size_t size);
void hook_free(void *block);

/* Returns `block`, which may be NULL. */
void *hook_allocated(void *block, size_t size, struct caller caller);

/* Counts the bytes off the way to the next sample, unless they reach it or more is wanted. */
ALWAYS_INLINE bool passes_unsampled(size_t size)
{
    if (unlikely(this_thread.sample_gate != load_plain(&LEDGER->generation)))
        return false;
    if (likely(!subtraction_wraps(&this_thread.until_sample, size)))
        return true;
    keep_order();
    this_thread.until_sample += size;
    return false;
}

ALWAYS_INLINE void release(void *block)
{
    if (likely(filter_rules_out(malloc_filter, block)))
        next.free(block);
    else
        hook_free(block);
}
