#include "tracker/tallies.h"

#include <string.h>

enum {
    MAX_CHUNKS = 1 << (TALLY_ID_BITS - TALLY_CHUNK_BITS),
    FIRST_INDEX_SLOTS = 256
};

typedef uint64_t tally_hasher(const struct ledger_tally *tally);

uint64_t *tally_chunks;

bool tallies_start(void)
{
    tally_chunks = storage_allocate(MAX_CHUNKS * sizeof *tally_chunks, NULL);
    return tally_chunks;
}

static bool index_init(struct tally_index *index, uint32_t length)
{
    uint32_t *slots = storage_allocate(length * sizeof *slots, NULL);
    if (slots)
        *index = (struct tally_index){.slots = slots, .mask = length - 1};
    return slots;
}

bool tallies_init(struct tallies *tallies)
{
    return index_init(&tallies->by_key, FIRST_INDEX_SLOTS) &&
           index_init(&tallies->by_node, FIRST_INDEX_SLOTS);
}

static uint64_t key_hash(const struct ledger_tally *tally)
{
    return tally->key;
}

/* New nodes have rising ids, so runs of them share a cache line of the index. */
static uint64_t hash_of_node(uint32_t node)
{
    return hash_in(0, node / 16) + node % 16;
}

static uint64_t node_hash(const struct ledger_tally *tally)
{
    return hash_of_node(tally->node);
}

static void index_insert(struct tally_index *index, uint32_t id, uint64_t hash)
{
    uint32_t position = (uint32_t)hash;
    while (index->slots[position & index->mask])
        position++;
    index->slots[position & index->mask] = slot_tag(hash) | id;
    index->count++;
}

static bool index_make_room(struct tally_index *index, tally_hasher *hash)
{
    struct tally_index old = *index;
    if (old.count < old.mask / 2)
        return true;
    if (!index_init(index, (old.mask + 1) * 2))
        return old.count < old.mask;
    for (uint32_t position = 0; position <= old.mask; position++) {
        uint32_t id = old.slots[position] & TALLY_ID_MASK;
        if (id)
            index_insert(index, id, hash(tally_entry(id)));
    }
    storage_discard(old.slots, (old.mask + 1) * sizeof *old.slots);
    return true;
}

static struct ledger_tally_chunk *chunk_entry(uint32_t index)
{
    return table_entry(TABLE_TALLY_CHUNKS, index, sizeof(struct ledger_tally_chunk));
}

static bool add_chunk(struct tallies *tallies)
{
    if (!storage_lock())
        return false;
    struct ledger_tally_chunk *chunk = table_count(TABLE_TALLY_CHUNKS) < MAX_CHUNKS
                                           ? table_prepare(TABLE_TALLY_CHUNKS, sizeof *chunk)
                                           : NULL;
    void *memory =
        chunk ? storage_take(TALLIES_PER_CHUNK * sizeof(struct ledger_tally), &chunk->offset)
              : NULL;
    if (memory) {
        chunk->thread = tallies->owner;
        tallies->chunk = table_publish(TABLE_TALLY_CHUNKS);
        tally_chunks[tallies->chunk] = (uintptr_t)memory << TALLY_OWNER_BITS | tallies->owner;
    }
    storage_unlock();
    return memory;
}

static uint32_t add_tally(struct tallies *tallies, uint32_t node)
{
    bool has_room = tallies->chunk && chunk_entry(tallies->chunk)->count < TALLIES_PER_CHUNK;
    if (!index_make_room(&tallies->by_node, node_hash) || !(has_room || add_chunk(tallies)))
        return 0;
    struct ledger_tally_chunk *chunk = chunk_entry(tallies->chunk);
    uint32_t id = tallies->chunk << TALLY_CHUNK_BITS | chunk->count;
    tally_entry(id)->node = node;
    store_release(&chunk->count, chunk->count + 1);
    index_insert(&tallies->by_node, id, hash_of_node(node));
    return id;
}

static uint32_t find_by_node(const struct tally_index *index, uint32_t node)
{
    uint64_t hash = hash_of_node(node);
    for (uint32_t position = (uint32_t)hash, slot; (slot = index->slots[position & index->mask]);
         position++) {
        uint32_t id = slot ^ slot_tag(hash);
        if (id <= TALLY_ID_MASK && tally_entry(id)->node == node)
            return id;
    }
    return 0;
}

uint32_t tallies_for_node(struct tallies *tallies, uint32_t node, uint64_t key)
{
    uint32_t id = find_by_node(&tallies->by_node, node);
    id = id ? id : add_tally(tallies, node);
    if (id && key && !tally_entry(id)->key && index_make_room(&tallies->by_key, key_hash)) {
        tally_entry(id)->key = key;
        index_insert(&tallies->by_key, id, key);
    }
    return id;
}

uint32_t tallies_adopt(struct tallies *tallies, uint32_t theirs)
{
    uint32_t ours = tallies_for_node(tallies, tally_entry(theirs)->node, 0);
    if (ours) {
        tallies->foreign[theirs % FOREIGN_CACHE_ENTRIES].theirs = theirs;
        tallies->foreign[theirs % FOREIGN_CACHE_ENTRIES].ours = ours;
    }
    return ours ? ours : theirs;
}

void tallies_forget_keys(struct tallies *tallies)
{
    struct tally_index *index = &tallies->by_key;
    for (uint32_t position = 0; position <= index->mask; position++)
        if (index->slots[position])
            tally_entry(index->slots[position] & TALLY_ID_MASK)->key = 0;
    memset(index->slots, 0, (index->mask + 1) * sizeof *index->slots);
    index->count = 0;
}
