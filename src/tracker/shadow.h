/* Maps malloc's blocks by address, so that the map has the locality of the heap itself.
 * A cell belongs to whichever thread holds its block, so there is nothing to lock. */
#pragma once

#include "tracker/storage.h"

enum {
    SHADOW_BUCKET_BITS = 14
};

/* A bucket's first leaf lies in the table itself. Leaves are never removed. */
struct shadow_leaf {
    _Alignas(4 * WORD) _Atomic uintptr_t tag; /* any of its addresses, with `inner_bits` set */
    uint32_t *cells;
    _Atomic(struct shadow_leaf *) next;
};

struct shadow {
    struct shadow_leaf *buckets;
    uintptr_t inner_bits; /* in which the addresses of one leaf differ */
};
extern INTERNAL struct shadow shadow;

bool shadow_start(bool is_glibc);
/* Returns the cell of an address that the map covers, or NULL if the ledger is full. */
uint32_t *shadow_add_leaf(uintptr_t address);

ALWAYS_INLINE struct shadow_leaf *shadow_bucket(uintptr_t tag)
{
    uintptr_t index = tag >> LEAF_BITS ^ tag << (SHADOW_BUCKET_BITS - GRANULE_BITS);
    return &shadow.buckets[index % (1 << SHADOW_BUCKET_BITS)];
}

/* NULL if no block was ever recorded near the address. */
ALWAYS_INLINE uint32_t *shadow_cell(uintptr_t address)
{
    uintptr_t tag = address | shadow.inner_bits;
    const struct shadow_leaf *leaf = shadow_bucket(tag);
    while (unlikely(leaf->tag != tag))
        if (!(leaf = leaf->next))
            return NULL;
    uint32_t *cell = leaf->cells + (address >> GRANULE_BITS) % LEAF_CELLS;
    if (!cell)
        __builtin_unreachable();
    return cell;
}

static inline bool shadow_covers(uintptr_t address)
{
    return !(address >> ADDRESS_BITS);
}

ALWAYS_INLINE void shadow_put(uint32_t *cell, const struct ledger_entry *entry)
{
    /* A short block's second store overwrites its first, which saves a branch. */
    uint32_t size = (uint32_t)entry->size;
    cell[size >= CELL_LONG_SIZE] = size << 1;
    keep_order();
    cell[0] = (uint32_t)entry->tally << CELL_TALLY_SHIFT |
              (size < CELL_LONG_SIZE ? size : CELL_LONG_SIZE) << CELL_SIZE_SHIFT |
              (entry->address & HALF_GRANULE ? CELL_UPPER_HALF : 0) | CELL_BLOCK;
}

/* Removes the block that starts in this cell. False if none does. */
ALWAYS_INLINE bool shadow_take(uint32_t *cell, uintptr_t address, struct ledger_entry *entry)
{
    uint32_t first = *cell;
    if (!(first & CELL_BLOCK))
        return false;
    *entry = exact_entry(address, cell_size(cell, first), first >> CELL_TALLY_SHIFT);
    *cell = 0;
    return true;
}
