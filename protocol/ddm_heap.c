#include "protocol/ddm_heap.h"

#define NATIVE_SIGNATURE UINT32_C(0x812345DD)

enum {
    RUN_CONTINUES = 0x80,
    LONGEST_RUN = 256,
    NATIVE_VERSION = 2,
    OLD_NATIVE_WORD = 4,
};

size_t ddm_put_segment(struct buffer *buffer, const struct ddm_segment *segment)
{
    buffer_u32(buffer, segment->heap);
    buffer_u8(buffer, segment->unit_size);
    buffer_u32(buffer, segment->address);
    buffer_u32(buffer, 0);
    size_t place = buffer->size;
    buffer_u32(buffer, segment->units);
    return place;
}

void ddm_set_segment_units(struct buffer *buffer, size_t place, uint32_t units)
{
    buffer_set_u32(buffer, place, units);
}

void ddm_put_stretch(struct buffer *buffer, uint8_t state, uint64_t units)
{
    for (; units > LONGEST_RUN; units -= LONGEST_RUN)
        buffer_u16(buffer, (state | RUN_CONTINUES) << 8 | (LONGEST_RUN - 1));
    if (units)
        buffer_u16(buffer, state << 8 | (units - 1));
}

struct ddm_segment ddm_take_segment(struct cursor *cursor)
{
    struct ddm_segment segment;
    segment.heap = cursor_u32(cursor);
    segment.unit_size = cursor_u8(cursor);
    segment.address = cursor_u32(cursor);
    segment.address += cursor_u32(cursor);
    segment.units = cursor_u32(cursor);
    return segment;
}

uint64_t ddm_take_stretch(struct cursor *cursor, uint8_t *state)
{
    uint64_t units = 0;
    do {
        *state = cursor_u8(cursor);
        units += cursor_u8(cursor) + 1;
    } while (*state & RUN_CONTINUES);
    return units;
}

void ddm_put_native_heap(struct buffer *buffer, const struct ddm_native_heap *heap)
{
    buffer_u32_le(buffer, NATIVE_SIGNATURE);
    buffer_u16_le(buffer, NATIVE_VERSION);
    buffer_u16_le(buffer, DDM_NATIVE_WORD);
    buffer_u64_le(buffer, heap->maps.size);
    buffer_u64_le(buffer, heap->record_count * ddm_native_record_size(heap->depth));
    buffer_u64_le(buffer, ddm_native_record_size(heap->depth));
    buffer_u64_le(buffer, heap->total_bytes);
    buffer_u64_le(buffer, heap->depth);
    buffer_put(buffer, heap->maps.data, heap->maps.size);
}

void ddm_put_native_record(struct buffer *buffer, struct ddm_native_record record,
                           const uint64_t *addresses, size_t depth)
{
    buffer_u64_le(buffer, record.size);
    buffer_u64_le(buffer, record.count);
    for (size_t i = 0; i < depth; i++)
        buffer_u64_le(buffer, addresses[i]);
}

uint64_t ddm_take_native_word(struct cursor *cursor, const struct ddm_native_heap *heap)
{
    return heap->word_size == DDM_NATIVE_WORD ? cursor_u64_le(cursor) : cursor_u32_le(cursor);
}

struct ddm_native_heap ddm_take_native_heap(struct cursor *cursor)
{
    /* The older form starts at the sizes. */
    struct ddm_native_heap heap = {.word_size = OLD_NATIVE_WORD};
    struct cursor signed_form = *cursor;
    if (cursor_u32_le(&signed_form) == NATIVE_SIGNATURE) {
        cursor_u16_le(&signed_form);
        heap.word_size = cursor_u16_le(&signed_form);
        *cursor = signed_form;
    }
    uint64_t maps_size = ddm_take_native_word(cursor, &heap);
    uint64_t records_size = ddm_take_native_word(cursor, &heap);
    uint64_t record_size = ddm_take_native_word(cursor, &heap);
    heap.total_bytes = ddm_take_native_word(cursor, &heap);
    heap.depth = ddm_take_native_word(cursor, &heap);
    const uint8_t *maps = cursor_take(cursor, maps_size);

    cursor->failed |= (heap.word_size != DDM_NATIVE_WORD && heap.word_size != OLD_NATIVE_WORD) ||
                      records_size > cursor_left(cursor) || heap.depth > UINT16_MAX ||
                      (record_size && record_size != (2 + heap.depth) * heap.word_size);
    if (cursor->failed)
        return (struct ddm_native_heap){0};
    heap.maps = cursor_over(maps, maps_size);
    heap.record_count = record_size ? records_size / record_size : 0;
    return heap;
}

struct ddm_native_record ddm_take_native_record(struct cursor *cursor,
                                                const struct ddm_native_heap *heap)
{
    struct ddm_native_record record;
    record.size = ddm_take_native_word(cursor, heap);
    record.count = ddm_take_native_word(cursor, heap);
    return record;
}
