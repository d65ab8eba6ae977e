/* The payloads that show single blocks: the heap map's segments, and the native heap.
 * A `take` fails through the cursor. HPST, HPEN, NHST and NHEN are a heap id alone. */
#pragma once

#include "protocol/bytes.h"

/* HPSG and NHSG events: u4 heap id, u1 unit size, u4 address, u4 offset, u4 length in units.
 * Then come runs: u1 state, u1 units less one. A longer stretch is several runs, all but the last
 * with the state's top bit set. */
struct ddm_segment {
    uint32_t heap;
    uint8_t unit_size;
    uint32_t address;
    uint32_t units;
};

/* A state is a kind times 8, plus a solidity. */
enum ddm_run_state {
    DDM_RUN_FREE = 0x00,
    DDM_RUN_OBJECT = 0x01,
    DDM_RUN_NATIVE = 0x39,
    DDM_RUN_SOLIDITY = 0x07, /* a mask; the solidity of free space is 0 */
};

/* Returns the place that ddm_set_segment_units needs once the runs are written. */
size_t ddm_put_segment(struct buffer *buffer, const struct ddm_segment *segment);
void ddm_set_segment_units(struct buffer *buffer, size_t place, uint32_t units);
void ddm_put_stretch(struct buffer *buffer, uint8_t state, uint64_t units);
struct ddm_segment ddm_take_segment(struct cursor *cursor);
/* Returns the number of units. */
uint64_t ddm_take_stretch(struct cursor *cursor, uint8_t *state);

/* NHGT, which alone is little-endian: u4 signature, u2 version, u2 word size; in words, the size of
 * the maps, of all records and of one, the live bytes and the depth; the maps, as in /proc. */
struct ddm_native_heap {
    uint64_t total_bytes;
    uint64_t record_count;
    uint64_t depth; /* addresses in each record */
    struct cursor maps;
    uint16_t word_size; /* only when taken; ours is 8 */
};

/* Each record: a word each for one block's size and the number of blocks, then `depth` addresses,
 * innermost first and padded with zeroes. */
struct ddm_native_record {
    uint64_t size, count;
};

enum {
    DDM_NATIVE_WORD = 8
};

static inline uint64_t ddm_native_record_size(uint64_t depth)
{
    return (2 + depth) * DDM_NATIVE_WORD;
}

void ddm_put_native_heap(struct buffer *buffer, const struct ddm_native_heap *heap);
void ddm_put_native_record(struct buffer *buffer, struct ddm_native_record record,
                           const uint64_t *addresses, size_t depth);
struct ddm_native_heap ddm_take_native_heap(struct cursor *cursor);
/* Follow it with heap->depth calls of ddm_take_native_word, for the addresses. */
struct ddm_native_record ddm_take_native_record(struct cursor *cursor,
                                                const struct ddm_native_heap *heap);
uint64_t ddm_take_native_word(struct cursor *cursor, const struct ddm_native_heap *heap);
