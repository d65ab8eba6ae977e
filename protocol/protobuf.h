/* The wire format of protocol buffers, over cursors and buffers, whose failure sticks. */
#pragma once

#include "protocol/bytes.h"

enum protobuf_type {
    PROTOBUF_VARINT = 0,
    PROTOBUF_FIXED64 = 1,
    PROTOBUF_BYTES = 2,
    PROTOBUF_FIXED32 = 5,
};

enum {
    MAX_VARINT_BYTES = 10
};

static inline size_t varint_size(uint64_t value)
{
    return (size_t)(63 - __builtin_clzll(value | 1)) / 7 + 1;
}

/* Returns the end of what it wrote. */
static inline uint8_t *varint_store(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at = (uint8_t)value;
    return at + 1;
}

static inline void buffer_varint(struct buffer *buffer, uint64_t value)
{
    uint8_t *room = buffer_extend(buffer, varint_size(value));
    if (room)
        varint_store(room, value);
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->offset < cursor->size; shift += 7) {
        uint8_t byte = cursor->data[cursor->offset++];
        value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->failed = true;
    return 0;
}

static inline void protobuf_key(struct buffer *out, uint32_t field, enum protobuf_type type)
{
    buffer_varint(out, (uint64_t)field << 3 | type);
}

/* Writes a varint field, even if it is zero. */
void protobuf_number(struct buffer *out, uint32_t field, uint64_t value);
void protobuf_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size);

/* What is written between these becomes one field: a message, or packed numbers. */
size_t protobuf_begin(struct buffer *out, uint32_t field);
void protobuf_end(struct buffer *out, size_t begun);

struct protobuf_field {
    uint32_t number;
    enum protobuf_type type;
    uint64_t value; /* of a varint; otherwise 0 */
    /* For a varint, its own bytes: so repeated numbers are read alike, packed or not. */
    struct cursor content;
};

/* False at the end of the message, or at damage, which fails the cursor. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);

/* Sets values[n] to the message's varint field n, for each n below `count`; others are zero. */
void protobuf_read_numbers(struct cursor *message, uint64_t *values, size_t count);
