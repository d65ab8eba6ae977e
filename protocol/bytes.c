#include "protocol/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SMALLEST_CAPACITY = 256
};

bool buffer_reserve(struct buffer *buffer, size_t count)
{
    if (buffer->failed)
        return false;
    if (count < buffer->capacity - buffer->size)
        return true;

    size_t capacity = buffer->size * 2 + count + SMALLEST_CAPACITY;
    uint8_t *data = count < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t length = 0; buffer_reserve(buffer, length);) {
        size_t room = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        length = (size_t)vsnprintf((char *)buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        if (length < room) {
            buffer->size += length;
            return;
        }
    }
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
