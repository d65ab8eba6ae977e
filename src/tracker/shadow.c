#include "tracker/shadow.h"

struct shadow_leaf *shadow_leaves;

bool shadow_start(void)
{
    shadow_leaves = storage_allocate(SHADOW_BUCKETS * sizeof *shadow_leaves, NULL);
    return shadow_leaves;
}

static void add_leaf(uintptr_t address)
{
    struct shadow_leaf *bucket = shadow_bucket(address);
    struct ledger_leaf *shared = table_prepare(TABLE_LEAVES, sizeof *shared);
    uint32_t *cells = shared ? storage_take(LEAF_BYTES, &shared->offset) : NULL;
    struct shadow_leaf *leaf = cells && bucket->tag ? storage_take(sizeof *leaf, NULL) : bucket;
    if (!cells || !leaf)
        return;
    shared->address = address & ~(uintptr_t)CELL_ADDRESS_BITS;
    table_publish(TABLE_LEAVES);
    leaf->cells = cells;
    leaf->tag = address | CELL_ADDRESS_BITS;
    if (leaf != bucket) {
        leaf->next = bucket->next;
        bucket->next = leaf;
    }
}

uint32_t *shadow_add_leaf(uintptr_t address)
{
    storage_lock();
    if (!shadow_cell(address))
        add_leaf(address);
    storage_unlock();
    return shadow_cell(address);
}
