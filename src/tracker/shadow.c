#include "tracker/shadow.h"

struct shadow shadow;

bool shadow_start(bool is_glibc)
{
    shadow.inner_bits = (1 << LEAF_BITS) - (is_glibc ? HALF_GRANULE : 1 << GRANULE_BITS);
    shadow.buckets = storage_allocate(sizeof *shadow.buckets << SHADOW_BUCKET_BITS, NULL);
    return shadow.buckets;
}

static void add_leaf(uintptr_t address)
{
    struct shadow_leaf *bucket = shadow_bucket(address | shadow.inner_bits);
    struct ledger_leaf *shared = table_prepare(TABLE_LEAVES, sizeof *shared);
    uint32_t *cells = shared ? storage_take(LEAF_BYTES, &shared->offset) : NULL;
    struct shadow_leaf *leaf = cells && bucket->tag ? storage_take(sizeof *leaf, NULL) : bucket;
    if (!cells || !leaf)
        return;
    shared->address = address & ~shadow.inner_bits;
    table_publish(TABLE_LEAVES);
    leaf->cells = cells;
    leaf->tag = address | shadow.inner_bits;
    if (leaf != bucket) {
        leaf->next = bucket->next;
        bucket->next = leaf;
    }
}

uint32_t *shadow_add_leaf(uintptr_t address)
{
    if (!storage_lock())
        return NULL;
    if (!shadow_cell(address))
        add_leaf(address);
    storage_unlock();
    return shadow_cell(address);
}
