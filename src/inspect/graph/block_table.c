#include "inspect/graph/block_table.h"

#include "base/large_array.h"
#include "base/search.h"

#include <string.h>

/* Lengthens a vector with zeroes. */
#define extend_to(vec, total)                                                                      \
    ((total) <= (vec)->count ||                                                                    \
     (vec_reserve(vec, total) &&                                                                   \
      (memset((vec)->items + (vec)->count, 0, ((total) - (vec)->count) * sizeof *(vec)->items),    \
       (vec)->count = (total), true)))

int block_table_expect(struct block_table *table, size_t count)
{
    if (count > MAX_BLOCKS)
        return -E2BIG;
    if (!vec_reserve(table, count + count / 8 + 1) || !vec_reserve(&table->cards, count / 2 + 1))
        return -ENOMEM;
    prefault(table->items, count * sizeof *table->items);
    return 0;
}

/* The cards of the tile that holds `address`, which is at or after the latest tile. */
static struct card *reach_tile(struct block_table *table, uint64_t address)
{
    if (!extend_to(&table->regions, (address >> REGION_BITS) + 1))
        return NULL;
    if (!*vec_last(&table->regions)) {
        *vec_last(&table->regions) = INDIRECT | table->tiles.count / TILES_PER_REGION;
        if (!extend_to(&table->tiles, table->tiles.count + TILES_PER_REGION))
            return NULL;
    }
    uint32_t *tile = &table->tiles.items[table->tiles.count - TILES_PER_REGION +
                                         (address >> TILE_BITS) % TILES_PER_REGION];
    if (!*tile) {
        *tile = INDIRECT | table->cards.count / CARDS_PER_TILE;
        if (!extend_to(&table->cards, table->cards.count + CARDS_PER_TILE))
            return NULL;
    }
    return &table->cards.items[table->cards.count - CARDS_PER_TILE];
}

static bool mark_starts(struct block_table *table, const struct ledger_block *blocks, size_t count)
{
    for (size_t i = 0; i < count;) {
        uint64_t tile = blocks[i].address >> TILE_BITS;
        struct card *cards = reach_tile(table, blocks[i].address);
        if (!cards)
            return false;
        for (; i < count && blocks[i].address >> TILE_BITS == tile; i++) {
            uint64_t address = blocks[i].address;
            cards[(address >> CARD_BITS) % CARDS_PER_TILE].starts |=
                UINT32_C(1) << (address >> GRANULE_BITS) % 32;
        }
    }
    return true;
}

int block_table_add(struct block_table *table, const struct ledger_block *blocks, size_t count)
{
    if (count > MAX_BLOCKS - table->count)
        return -E2BIG;
    if (!vec_reserve(table, table->count + count))
        return -ENOMEM;

    struct block *items = table->items + table->count;
    uint64_t previous = table->count ? items[-1].address : 0, address_bits = 0, bytes = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = blocks[i].address, size = blocks[i].size;
        if (address <= previous)
            return -EILSEQ;
        items[i] = (struct block){address, size, blocks[i].origin};
        if (size >= INDIRECT) {
            if (size >> ADDRESS_BITS)
                return -EILSEQ;
            items[i].packed_size = INDIRECT | table->large_sizes.count;
            if (!vec_push(&table->large_sizes, size))
                return -ENOMEM;
        }
        previous = address;
        address_bits |= address;
        bytes += size;
    }
    table->count += count;
    table->total_bytes += bytes;
    table->irregular |= address_bits % (1 << GRANULE_BITS) || address_bits >> ADDRESS_BITS;
    return table->irregular || mark_starts(table, blocks, count) ? 0 : -ENOMEM;
}

/* Each of these is given how many blocks start before its part, and adds those that start in it. */
static uint32_t count_tile(struct card *cards, uint32_t blocks)
{
    for (size_t i = 0; i < CARDS_PER_TILE; i++) {
        cards[i].blocks_before = blocks;
        blocks += count_bits(cards[i].starts);
    }
    return blocks;
}

static uint32_t count_region(struct block_table *table, uint32_t *tiles, uint32_t blocks)
{
    for (size_t i = 0; i < TILES_PER_REGION; i++) {
        size_t index = tiles[i] & ~INDIRECT;
        if (tiles[i])
            blocks = count_tile(&table->cards.items[index * CARDS_PER_TILE], blocks);
        else
            tiles[i] = blocks;
    }
    return blocks;
}

int block_table_finish(struct block_table *table)
{
    if (!table->count)
        return 0;
    table->lowest = table->items[0].address;
    table->span = block_end(table, table->count - 1) + 1 - table->lowest;
    if (table->irregular)
        return 0;
    if (!extend_to(&table->regions, ((table->lowest + table->span) >> REGION_BITS) + 1))
        return -ENOMEM;

    uint32_t blocks = 0;
    VEC_EACH (region, &table->regions) {
        size_t index = *region & ~INDIRECT;
        if (*region)
            blocks = count_region(table, &table->tiles.items[index * TILES_PER_REGION], blocks);
        else
            *region = blocks;
    }
    return 0;
}

void block_table_free(struct block_table *table)
{
    vec_free(table);
    vec_free(&table->large_sizes);
    vec_free(&table->regions);
    vec_free(&table->tiles);
    vec_free(&table->cards);
}

uint32_t block_table_search(const struct block_table *table, uint64_t address)
{
    return vec_count_up_to(table, address, address);
}
