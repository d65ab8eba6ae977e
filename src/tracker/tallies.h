/* A thread's own tallies, and how it finds one: by the hash of a stack when it allocates, and by
 * a block's tally when it frees. No other thread touches any of this. */
#pragma once

#include "tracker/storage.h"

enum {
    FOREIGN_CACHE_ENTRIES = 512,
    TALLY_OWNER_BITS = 16
};
#define TALLY_ID_MASK ((UINT32_C(1) << TALLY_ID_BITS) - 1)

/* Open addressing. A slot holds a tally's id under a few bits of its hash; 0 is empty. */
struct tally_index {
    uint32_t *slots;
    uint32_t mask, count;
};

struct tallies {
    struct tally_index by_key, by_node;
    uint16_t owner; /* the thread's id */
    uint32_t chunk; /* the one being filled */
    struct {
        uint32_t theirs, ours;
    } foreign[FOREIGN_CACHE_ENTRIES];
};

/* For each chunk, its address above its owner's id. */
extern INTERNAL uint64_t *tally_chunks;

bool tallies_start(void);
bool tallies_init(struct tallies *tallies);

/* Finds or makes the tally for a node, and files it under `key` unless that is 0. Returns its id,
 * or 0 if the ledger is full. */
uint32_t tallies_for_node(struct tallies *tallies, uint32_t node, uint64_t key);
/* With no room for a tally of its own, it returns `theirs`: a race is better than a false leak. */
uint32_t tallies_adopt(struct tallies *tallies, uint32_t theirs);

/* After a module was unloaded, the same addresses may mean other code. */
void tallies_forget_keys(struct tallies *tallies);

ALWAYS_INLINE struct ledger_tally *tally_entry(uint32_t id)
{
    return (struct ledger_tally *)(tally_chunks[id >> TALLY_CHUNK_BITS] >> TALLY_OWNER_BITS) +
           id % TALLIES_PER_CHUNK;
}

ALWAYS_INLINE uint32_t tally_owner(uint32_t id)
{
    return (uint16_t)tally_chunks[id >> TALLY_CHUNK_BITS];
}

ALWAYS_INLINE uint32_t slot_tag(uint64_t hash)
{
    return (uint32_t)(hash >> 32) & ~TALLY_ID_MASK;
}

/* Returns 0 for a stack that this thread has not met. */
ALWAYS_INLINE uint32_t tallies_find(const struct tallies *tallies, uint64_t key)
{
    for (uint32_t position = (uint32_t)key;; position++) {
        uint32_t slot = tallies->by_key.slots[position & tallies->by_key.mask];
        uint32_t id = slot ^ slot_tag(key);
        if (unlikely(!slot))
            return 0;
        if (likely(id <= TALLY_ID_MASK && tally_entry(id)->key == key))
            return id;
    }
}

/* This thread's tally for the same node as any thread's tally `id`. */
ALWAYS_INLINE struct ledger_tally *tallies_own(struct tallies *tallies, uint32_t id)
{
    if (likely(tally_owner(id) == tallies->owner))
        return tally_entry(id);
    bool is_cached = tallies->foreign[id % FOREIGN_CACHE_ENTRIES].theirs == id;
    return tally_entry(is_cached ? tallies->foreign[id % FOREIGN_CACHE_ENTRIES].ours
                                 : tallies_adopt(tallies, id));
}
