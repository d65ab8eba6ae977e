/* Maps malloc's blocks by address, so that the map has the locality of the heap itself.
 * A cell belongs to whichever thread holds its block, so there is nothing to lock. */
#pragma once

#include "tracker/storage.h"

enum {
    BRANCH_BITS = 13,
    ROOT_SHIFT = LEAF_BITS + BRANCH_BITS,
    ODD_BLOCK_BIT = 3, /* set in a block that is aligned to only 8 */
};

typedef _Atomic(uint32_t *) shadow_leaf;
typedef _Atomic(shadow_leaf *) shadow_branch;
extern INTERNAL shadow_branch *shadow_root;

bool shadow_start(void);
/* Returns the cell, or NULL if the ledger is full. */
uint32_t *shadow_add_leaf(uintptr_t address);

ALWAYS_INLINE bool shadow_covers(uintptr_t address)
{
    return !(address & (-(UINT64_C(1) << ADDRESS_BITS) | (WORD - 1)));
}

ALWAYS_INLINE size_t shadow_root_index(uintptr_t address)
{
    return (address >> ROOT_SHIFT) * 2 + ((address >> ODD_BLOCK_BIT) & 1);
}

/* NULL if no block was ever recorded near the address, which the map must cover. */
ALWAYS_INLINE uint32_t *shadow_cell(uintptr_t address)
{
    shadow_leaf *branch = shadow_root[shadow_root_index(address)];
    uint32_t *leaf = likely(branch) ? branch[(address >> LEAF_BITS) % (1 << BRANCH_BITS)] : NULL;
    return likely(leaf) ? leaf + (address >> GRANULE_BITS) % LEAF_CELLS : NULL;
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
