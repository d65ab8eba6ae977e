/* The live blocks of a heap, numbered by rising address, and which one an address points into.
 *
 * The lookup takes constant time. Two levels of directory lead to a tile of 64 KiB, whose cards
 * have a bit for every 8 bytes, set where a block starts, and the number of blocks before the
 * card. So the last block to start at or before an address is one population count away. */
#pragma once

#include "inspect/ledger_reader.h"

#define NO_BLOCK UINT32_MAX
#define MAX_BLOCKS (UINT32_C(1) << 30)

enum {
    GRANULE_BITS = 3,
    CARD_BITS = 8,
    TILE_BITS = 16,
    REGION_BITS = 30,
    ADDRESS_BITS = 47,
    CARDS_PER_TILE = 1 << (TILE_BITS - CARD_BITS),
    TILES_PER_REGION = 1 << (REGION_BITS - TILE_BITS),
};

/* In a size: the rest indexes large_sizes. In a directory entry: the rest indexes the next level;
 * without it, the entry is the number of blocks that start before its part of the address space. */
#define INDIRECT (UINT32_C(1) << 31)

struct block {
    uint64_t address;
    uint32_t packed_size;
    uint32_t origin;
};

struct card {
    uint32_t starts;
    uint32_t blocks_before;
};

struct block_table {
    struct block *items;
    uint32_t count;
    uint64_t total_bytes;
    uint64_t lowest, span; /* every block lies in [lowest, lowest + span) */
    VEC(uint64_t) large_sizes;
    /* NULL if some address is unaligned or beyond ADDRESS_BITS: then the lookup is a search. */
    uint32_t *regions;
    uint32_t *tiles;
    struct card *cards;
};

/* Free `table` on failure too. */
int block_table_read(struct ledger_reader *reader, uint32_t heap, struct block_table *table,
                     struct error *error);
void block_table_free(struct block_table *table);

/* How many blocks start at or before `address`. */
uint32_t block_table_search(const struct block_table *table, uint64_t address);

static inline uint64_t block_size(const struct block_table *table, uint32_t block)
{
    uint32_t packed = table->items[block].packed_size;
    return packed & INDIRECT ? table->large_sizes.items[packed & ~INDIRECT] : packed;
}

static inline uint64_t block_end(const struct block_table *table, uint32_t block)
{
    return table->items[block].address + block_size(table, block);
}

/* The same as block_table_search, for an address within the table's span. */
static inline uint32_t block_table_rank(const struct block_table *table, uint64_t address)
{
    if (!table->regions)
        return block_table_search(table, address);
    size_t entry = table->regions[(address >> REGION_BITS) - (table->lowest >> REGION_BITS)];
    if (!(entry & INDIRECT))
        return entry;
    entry = table->tiles[(entry & ~INDIRECT) * TILES_PER_REGION +
                         (address >> TILE_BITS) % TILES_PER_REGION];
    if (!(entry & INDIRECT))
        return entry;
    const struct card *card = &table->cards[(entry & ~INDIRECT) * CARDS_PER_TILE +
                                            (address >> CARD_BITS) % CARDS_PER_TILE];
    unsigned later_granules = ~(address >> GRANULE_BITS) % 32;
    return card->blocks_before + (uint32_t)__builtin_popcount(card->starts << later_granules);
}

/* The block that `address` points at or into, or NO_BLOCK. */
static inline uint32_t block_at(const struct block_table *table, uint64_t address)
{
    if (address - table->lowest >= table->span)
        return NO_BLOCK;
    uint32_t block = block_table_rank(table, address) - 1;
    uint64_t offset = address - table->items[block].address;
    return offset == 0 || offset < block_size(table, block) ? block : NO_BLOCK;
}
