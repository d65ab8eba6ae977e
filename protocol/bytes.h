/* Bounded reading and growable writing of bytes, under every codec.
 * Failure sticks in both: do all the steps, then test `failed` once before acting on the result.
 * Integers are big-endian unless the name ends in _le. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *data;
    size_t size;
    size_t offset;
    bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
    return (struct cursor){.data = data, .size = size};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return cursor->failed ? 0 : cursor->size - cursor->offset;
}

/* Returns the next `count` bytes, or NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, size_t count)
{
    if (cursor->failed || count > cursor->size - cursor->offset) {
        cursor->failed = true;
        return NULL;
    }
    const uint8_t *start = cursor->data + cursor->offset;
    cursor->offset += count;
    return start;
}

/* Zero-initialise it; release it with buffer_free. */
struct buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed;
};

/* Makes room for `count` more bytes without adding them. False if memory ran out. */
bool buffer_reserve(struct buffer *buffer, size_t count);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_free(struct buffer *buffer);

/* Adds `count` unset bytes and returns them, or NULL if memory ran out. */
static inline uint8_t *buffer_extend(struct buffer *buffer, size_t count)
{
    if (count >= buffer->capacity - buffer->size && !buffer_reserve(buffer, count))
        return NULL;
    uint8_t *start = buffer->data + buffer->size;
    buffer->size += count;
    return start;
}

static inline void buffer_put(struct buffer *buffer, const void *bytes, size_t count)
{
    uint8_t *room = buffer_extend(buffer, count);
    if (room && count)
        memcpy(room, bytes, count);
}

/* Defines cursor_NAME, buffer_NAME, and buffer_set_NAME, which fills in a length afterwards. */
#define BYTES_INTEGER(name, type, swap)                                                            \
    static inline type cursor_##name(struct cursor *cursor)                                        \
    {                                                                                              \
        type value = 0;                                                                            \
        const uint8_t *bytes = cursor_take(cursor, sizeof value);                                  \
        if (bytes)                                                                                 \
            memcpy(&value, bytes, sizeof value);                                                   \
        return swap(value);                                                                        \
    }                                                                                              \
    static inline void buffer_##name(struct buffer *buffer, type value)                            \
    {                                                                                              \
        value = swap(value);                                                                       \
        buffer_put(buffer, &value, sizeof value);                                                  \
    }                                                                                              \
    static inline void buffer_set_##name(struct buffer *buffer, size_t offset, type value)         \
    {                                                                                              \
        value = swap(value);                                                                       \
        if (!buffer->failed)                                                                       \
            memcpy(buffer->data + offset, &value, sizeof value);                                   \
    }

BYTES_INTEGER(u8, uint8_t, (uint8_t))
BYTES_INTEGER(u16, uint16_t, htobe16)
BYTES_INTEGER(u32, uint32_t, htobe32)
BYTES_INTEGER(u64, uint64_t, htobe64)
BYTES_INTEGER(u16_le, uint16_t, htole16)
BYTES_INTEGER(u32_le, uint32_t, htole32)
BYTES_INTEGER(u64_le, uint64_t, htole64)
