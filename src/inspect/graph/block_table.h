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
    size_t count, capacity;
    uint64_t total_bytes;
    uint64_t lowest, span; /* every block lies in [lowest, lowest + span) */
    VEC(uint64_t) large_sizes;
    bool irregular; /* some address is unaligned or beyond ADDRESS_BITS: the lookup is a search */
    VEC(uint32_t) regions;
    VEC(uint32_t) tiles;
    VEC(struct card) cards;
};

/* Zero-initialise a table, add the blocks by rising address, then finish it. These return 0,
 * -ENOMEM, -EILSEQ for blocks out of order, or -E2BIG past MAX_BLOCKS. */
int block_table_expect(struct block_table *table, size_t count);
int block_table_add(struct block_table *table, const struct ledger_block *blocks, size_t count);
int block_table_finish(struct block_table *table);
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

/* The builtin is a library call unless the build asks for more than baseline x86-64. */
static inline uint32_t count_bits(uint32_t bits)
{
    bits -= bits >> 1 & 0x55555555;
    bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
    return ((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24;
}

static inline bool block_table_spans(const struct block_table *table, uint64_t address)
{
    return address - table->lowest < table->span;
}

/* The directory's entry for the tile of an address within the span of a regular table. */
static inline uint32_t block_table_tile(const struct block_table *table, uint64_t address)
{
    size_t entry = table->regions.items[address >> REGION_BITS];
    size_t tile = (address >> TILE_BITS) % TILES_PER_REGION;
    return entry & INDIRECT ? table->tiles.items[(entry & ~INDIRECT) * TILES_PER_REGION + tile]
                            : entry;
}

static inline const struct card *block_table_card(const struct block_table *table, size_t tile,
                                                  uint64_t address)
{
    size_t card = (address >> CARD_BITS) % CARDS_PER_TILE;
    return &table->cards.items[(tile & ~INDIRECT) * CARDS_PER_TILE + card];
}

/* The same as block_table_search, for an address within the table's span. */
static inline uint32_t block_table_rank(const struct block_table *table, uint64_t address)
{
    if (table->irregular)
        return block_table_search(table, address);
    uint32_t tile = block_table_tile(table, address);
    if (!(tile & INDIRECT))
        return tile;
    struct card card = *block_table_card(table, tile, address);
    unsigned later_granules = ~(address >> GRANULE_BITS) % 32;
    return card.blocks_before + count_bits(card.starts << later_granules);
}

/* The block that `address` points at or into, or NO_BLOCK. The end of an 8-byte block counts too:
 * that is where `new T[0]` points when the block holds only the array's length. */
static inline uint32_t block_at(const struct block_table *table, uint64_t address)
{
    if (!block_table_spans(table, address))
        return NO_BLOCK;
    uint32_t block = block_table_rank(table, address) - 1;
    uint64_t offset = address - table->items[block].address, size = block_size(table, block);
    return offset < size || offset == 0 || (offset == 8 && size == 8) ? block : NO_BLOCK;
}
