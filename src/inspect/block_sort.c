/* A radix sort from the most significant digit, which skips the bits that all addresses share. */
#include "inspect/block_sort.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
    FEW_BLOCKS = 48,
};

static void insertion_sort(struct ledger_block *blocks, size_t count)
{
    for (size_t next = 1; next < count; next++) {
        struct ledger_block block = blocks[next];
        size_t place = next;
        for (; place && blocks[place - 1].address > block.address; place--)
            blocks[place] = blocks[place - 1];
        blocks[place] = block;
    }
}

static size_t digit_of(const struct ledger_block *block, int shift)
{
    return (block->address >> shift) % DIGITS;
}

/* Groups the blocks by one digit, and says where each group ends. */
static void distribute(struct ledger_block *blocks, size_t count, int shift, size_t ends[DIGITS])
{
    size_t next[DIGITS] = {0};
    for (size_t index = 0; index < count; index++)
        next[digit_of(&blocks[index], shift)]++;
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++]) {
        ends[digit] = start + next[digit];
        next[digit] = start;
    }
    for (size_t digit = 0; digit < DIGITS; digit++) {
        while (next[digit] < ends[digit]) {
            struct ledger_block *place = &blocks[next[digit]], block = *place;
            struct ledger_block *home = &blocks[next[digit_of(&block, shift)]++];
            __builtin_prefetch(home + 4);
            *place = *home;
            *home = block;
        }
    }
}

void blocks_sort(struct ledger_block *blocks, size_t count)
{
    if (count <= FEW_BLOCKS) {
        insertion_sort(blocks, count);
        return;
    }
    uint64_t differing = 0;
    for (size_t index = 0; index < count; index++)
        differing |= blocks[index].address ^ blocks[0].address;
    if (!differing)
        return;
    size_t ends[DIGITS];
    distribute(blocks, count, MAX(64 - __builtin_clzll(differing) - DIGIT_BITS, 0), ends);
    for (size_t digit = 0, start = 0; digit < DIGITS; start = ends[digit++])
        blocks_sort(blocks + start, ends[digit] - start);
}
