#include "tracker/block_table.h"

#include "tracker/filter.h"
#include "tracker/storage.h"

#include <string.h>

enum {
    FIRST_SHARD_BITS = 5
};

struct shard {
    _Alignas(CACHE_LINE) struct lock lock;
    struct ledger_entry *entries;
    _Atomic size_t count;
    size_t length;
};

struct block_table {
    struct shard shards[TABLE_SHARDS];
    _Atomic uint8_t *filter;
};

_Atomic uint8_t malloc_filter[FILTER_BYTES];
static _Atomic(struct block_table *) tables[MAX_HEAPS];

void block_tables_start(void)
{
    for (uint32_t heap = 0; heap < MAX_HEAPS; heap++)
        tables[heap] = NULL;
}

static COLD struct block_table *add_table(uint32_t heap)
{
    if (!storage_lock())
        return NULL;
    size_t filter_size = heap == HEAP_MALLOC ? 0 : FILTER_BYTES;
    struct block_table *table =
        tables[heap] ? NULL : storage_take(sizeof *table + filter_size, NULL);
    if (table) {
        table->filter = filter_size ? memset(table + 1, FILTER_CLEAR, filter_size) : malloc_filter;
        tables[heap] = table;
    }
    storage_unlock();
    return tables[heap];
}

/* Neighbours keep together, in one shard and in order, so the table has some of the heap's
 * locality; the hash spreads the neighbourhoods. */
enum {
    NEIGHBOURHOOD_BITS = 8
};

static uint64_t neighbourhood_hash(uintptr_t address)
{
    return hash_in(0, address >> NEIGHBOURHOOD_BITS);
}

static size_t shard_index(uintptr_t address)
{
    return (neighbourhood_hash(address) >> 32) % TABLE_SHARDS;
}

static size_t home_of(const struct shard *shard, uintptr_t address)
{
    return (neighbourhood_hash(address) + address % (1 << NEIGHBOURHOOD_BITS) / 16) &
           (shard->length - 1);
}

/* The entry for `address`, or the unused one where it would go. */
static struct ledger_entry *probe(const struct shard *shard, uintptr_t address)
{
    size_t position = home_of(shard, address);
    while (shard->entries[position].address && shard->entries[position].address != address)
        position = (position + 1) & (shard->length - 1);
    return &shard->entries[position];
}

static bool make_room(struct shard *shard, _Atomic uint64_t *published)
{
    struct ledger_entry *old = shard->entries;
    size_t old_length = shard->length;
    if (shard->count < old_length / 2)
        return true;
    unsigned bits = old ? (unsigned)__builtin_ctzll(old_length) + 1 : FIRST_SHARD_BITS;
    uint64_t offset;
    struct ledger_entry *entries = storage_allocate(sizeof *entries << bits, &offset);
    if (!entries)
        return shard->count < old_length - old_length / 8;

    shard->entries = entries;
    shard->length = (size_t)1 << bits;
    for (size_t position = 0; old && position < old_length; position++)
        if (old[position].address)
            *probe(shard, old[position].address) = old[position];
    *published = offset | bits;
    storage_discard(old, old_length * sizeof *old);
    return true;
}

bool block_table_put(uint32_t heap, const struct ledger_entry *entry, struct ledger_entry *stale)
{
    stale->address = 0;
    struct block_table *table = tables[heap] ? tables[heap] : add_table(heap);
    if (!table)
        return false;
    size_t index = shard_index(entry->address);
    struct shard *shard = &table->shards[index];
    if (!lock_take(&shard->lock))
        return false;
    bool has_room = make_room(shard, &LEDGER->heaps[heap].shards[index]);
    if (has_room) {
        struct ledger_entry *slot = probe(shard, entry->address);
        *stale = *slot;
        entry_publish(slot, entry);
        if (!stale->address) {
            store_relaxed(&shard->count, shard->count + 1);
            filter_count(table->filter, (const void *)entry->address, 1);
        }
    }
    lock_release(&shard->lock);
    return has_room;
}

/* Closes the gap by moving later entries back, so that no tombstones build up. */
static void remove_at(struct shard *shard, size_t gap)
{
    size_t mask = shard->length - 1;
    for (size_t next = (gap + 1) & mask; shard->entries[next].address; next = (next + 1) & mask) {
        size_t home = home_of(shard, shard->entries[next].address);
        if (((next - home) & mask) >= ((next - gap) & mask)) {
            entry_publish(&shard->entries[gap], &shard->entries[next]);
            gap = next;
        }
    }
    shard->entries[gap].address = 0;
    store_relaxed(&shard->count, shard->count - 1);
}

bool block_table_take(uint32_t heap, uintptr_t address, struct ledger_entry *entry)
{
    if (block_table_rules_out(heap, (const void *)address))
        return false;
    struct block_table *table = tables[heap];
    struct shard *shard = &table->shards[shard_index(address)];
    if (!lock_take(&shard->lock)) {
        count_loss(LOSS_NO_ROOM);
        return false;
    }
    struct ledger_entry *slot = shard->count ? probe(shard, address) : NULL;
    bool found = slot && slot->address;
    if (found) {
        *entry = *slot;
        remove_at(shard, (size_t)(slot - shard->entries));
        filter_count(table->filter, (const void *)address, -1);
    }
    lock_release(&shard->lock);
    return found;
}

bool block_table_rules_out(uint32_t heap, const void *block)
{
    const struct block_table *table = tables[heap];
    return !table || filter_rules_out(table->filter, block);
}

size_t block_table_count(uint32_t heap)
{
    size_t count = 0;
    const struct block_table *table = tables[heap];
    for (size_t index = 0; table && index < TABLE_SHARDS; index++)
        count += table->shards[index].count;
    return count;
}

size_t block_table_copy(uint32_t heap, struct ledger_entry *entries, size_t room)
{
    size_t count = 0;
    struct block_table *table = tables[heap];
    for (size_t index = 0; table && index < TABLE_SHARDS; index++) {
        struct shard *shard = &table->shards[index];
        if (!lock_take(&shard->lock))
            continue;
        for (size_t position = 0; position < shard->length && count < room; position++)
            if (shard->entries[position].address)
                entries[count++] = shard->entries[position];
        lock_release(&shard->lock);
    }
    return count;
}
