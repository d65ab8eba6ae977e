/* Maps malloc's blocks by address, so that the map has the locality of the heap itself.
 * A cell belongs to whichever thread holds its block, so there is nothing to lock. */
#pragma once

#include "tracker/storage.h"

enum {
    SHADOW_BUCKETS = 1 << 14,
    CELL_ADDRESS_BITS = (1 << LEAF_BITS) - (1 << GRANULE_BITS)
};

/* A bucket's first leaf lies in the table itself. Leaves are never removed. */
struct shadow_leaf {
    _Alignas(4 * WORD) _Atomic uintptr_t tag; /* any of its addresses, with the cell's bits set */
    uint32_t *cells;
    _Atomic(struct shadow_leaf *) next;
};
extern INTERNAL struct shadow_leaf *shadow_leaves;

bool shadow_start(void);
/* Returns the cell of an address that the map covers, or NULL if the ledger is full. */
uint32_t *shadow_add_leaf(uintptr_t address);

ALWAYS_INLINE struct shadow_leaf *shadow_bucket(uintptr_t address)
{
    return &shadow_leaves[(address >> LEAF_BITS) % SHADOW_BUCKETS];
}

/* NULL if no block was ever recorded near the address. */
ALWAYS_INLINE uint32_t *shadow_cell(uintptr_t address)
{
    const struct shadow_leaf *leaf = shadow_bucket(address);
    while (unlikely(leaf->tag != (address | CELL_ADDRESS_BITS)))
        if (!(leaf = leaf->next))
            return NULL;
    uint32_t *cell = leaf->cells + (address >> GRANULE_BITS) % LEAF_CELLS;
    if (!cell)
        __builtin_unreachable();
    return cell;
}

static inline bool shadow_covers(uintptr_t address)
{
    return !(address >> ADDRESS_BITS) && address % WORD == 0;
}

ALWAYS_INLINE void shadow_put(uint32_t *cell, uint32_t tally, uint64_t size)
{
    /* A short block's second store overwrites its first, which saves a branch. */
    uint32_t is_long = size >> CELL_SIZE_BITS != 0;
    cell[is_long] = (uint32_t)(size >> CELL_SIZE_BITS) << 1;
    keep_order();
    cell[0] = tally << CELL_TALLY_SHIFT | (size % (1 << CELL_SIZE_BITS)) << CELL_SIZE_SHIFT |
              is_long * CELL_LONG | CELL_BLOCK;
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
