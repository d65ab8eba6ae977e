/* Keeps the counts. A thread writes only its own, except when its live bytes have drifted far
 * enough to be worth publishing, or the heap reaches a new high. */
#pragma once

#include "tracker/thread.h"

void account_publish(struct thread *thread, uint32_t heap);

/* The first change to a tally after a peak saves what it held at that peak, so a new peak costs
 * one increment however many tallies there are. */
ALWAYS_INLINE void tally_change(struct ledger_tally *tally, uint32_t heap, int64_t objects,
                                int64_t bytes)
{
    uint32_t peak_number = load_relaxed(&LEDGER->heaps[heap].peak_number);
    if (tally->peak_number != peak_number) {
        tally->peak_bytes = tally->live_bytes;
        tally->peak_number = peak_number;
    }
    tally->live_bytes += bytes;
    tally->live_objects += objects;
}

ALWAYS_INLINE void note_high(struct ledger_heap *heap, int64_t live)
{
    /* With several threads, not every step up is worth a write to a line that they all read. */
    int64_t slack = load_relaxed(&LEDGER->live_threads) > 1 ? live >> PEAK_SLACK_SHIFT : 0;
    store_relaxed(&heap->watermark, live + slack);
    store_relaxed(&heap->recent_peak_bytes, live);
    if (live > load_relaxed(&heap->peak_bytes)) {
        store_relaxed(&heap->peak_bytes, live);
        store_relaxed(&heap->peak_number, load_relaxed(&heap->peak_number) + 1);
    }
}

ALWAYS_INLINE void account_allocation(struct thread *thread, uint32_t heap,
                                      struct ledger_tally *tally, const struct ledger_entry *entry)
{
    tally->allocations += entry->objects;
    tally->allocated_bytes += entry->bytes;
    tally_change(tally, heap, entry->objects, (int64_t)entry->bytes);

    struct ledger_usage *usage = &thread->shared.usage[heap];
    usage->size_counts[63U ^ (unsigned)__builtin_clzll(entry->size * 2 + 1)] += entry->objects;
    usage->allocated_bytes += entry->bytes;
    usage->live_objects += entry->objects;
    usage->live_bytes += (int64_t)entry->bytes;

    struct thread_heap *own = &thread->heaps[heap];
    struct ledger_heap *shared = &LEDGER->heaps[heap];
    own->last_block = entry->address;
    int64_t unpublished = usage->live_bytes - own->published_bytes;
    int64_t live = load_relaxed(&shared->published_bytes) + unpublished;
    if (live > load_relaxed(&shared->watermark))
        note_high(shared, live);
    if (unlikely(unpublished > own->publish_beyond))
        account_publish(thread, heap);
}

/* Takes live bytes away from any thread's tally. Returns the one that it booked them in. */
ALWAYS_INLINE struct ledger_tally *account_release(struct thread *thread, uint32_t heap,
                                                   uint32_t tally_id, int64_t objects,
                                                   uint64_t bytes)
{
    struct ledger_tally *tally = tallies_own(&thread->tallies, tally_id);
    tally_change(tally, heap, -objects, -(int64_t)bytes);

    struct ledger_usage *usage = &thread->shared.usage[heap];
    const struct thread_heap *own = &thread->heaps[heap];
    usage->live_objects -= objects;
    usage->live_bytes -= (int64_t)bytes;
    if (unlikely(own->published_bytes - usage->live_bytes > own->publish_beyond))
        account_publish(thread, heap);
    return tally;
}

ALWAYS_INLINE void account_free(struct thread *thread, uint32_t heap,
                                const struct ledger_entry *entry)
{
    struct ledger_tally *tally =
        account_release(thread, heap, entry->tally, entry->objects, entry->bytes);
    if (thread->heaps[heap].last_block == entry->address) {
        tally->temporary += entry->objects;
        thread->shared.usage[heap].temporary += entry->objects;
    }
}
