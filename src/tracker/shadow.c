#include "tracker/shadow.h"

shadow_branch *shadow_root;

bool shadow_start(void)
{
    shadow_root = storage_allocate((2 << (ADDRESS_BITS - ROOT_SHIFT)) * sizeof *shadow_root, NULL);
    return shadow_root;
}

static void add_leaf(uintptr_t address)
{
    shadow_branch *branch = &shadow_root[shadow_root_index(address)];
    if (!*branch)
        *branch = storage_take((1 << BRANCH_BITS) * sizeof(shadow_leaf), NULL);
    struct ledger_leaf *leaf = table_prepare(TABLE_LEAVES, sizeof *leaf);
    if (!*branch || !leaf || shadow_cell(address))
        return;
    uint32_t *cells = storage_take(LEAF_BYTES, &leaf->offset);
    if (!cells)
        return;
    leaf->address = address & (-(UINT64_C(1) << LEAF_BITS) | 1 << ODD_BLOCK_BIT);
    table_publish(TABLE_LEAVES);
    (*branch)[(address >> LEAF_BITS) % (1 << BRANCH_BITS)] = cells;
}

uint32_t *shadow_add_leaf(uintptr_t address)
{
    storage_lock();
    add_leaf(address);
    storage_unlock();
    return shadow_cell(address);
}
