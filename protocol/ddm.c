#include "protocol/ddm.h"

#include <stdlib.h>
#include <utf8proc.h>

enum {
    HIGH_SURROGATES = 0xD800,
    LOW_SURROGATES = 0xDC00,
    SURROGATE_BITS = 10,
    SURROGATE_MASK = (1 << SURROGATE_BITS) - 1,
    FIRST_PAIRED = 0x10000,
    REPLACEMENT = 0xFFFD,
};

bool ddm_take_chunk(struct cursor *data, struct ddm_chunk *out)
{
    *out = (struct ddm_chunk){0};
    const uint8_t *type = cursor_take(data, DDM_TYPE_SIZE);
    uint32_t size = cursor_u32(data);
    const uint8_t *payload = cursor_take(data, size);
    if (!type || !payload)
        return false;
    /* Types end up in messages, so they are kept printable. */
    for (size_t i = 0; i < DDM_TYPE_SIZE; i++)
        out->type[i] = type[i] >= ' ' && type[i] <= '~' ? type[i] : '?';
    out->payload = cursor_over(payload, size);
    return true;
}

size_t ddm_begin(struct buffer *buffer, uint32_t id, bool is_reply, const char *type)
{
    struct jdwp_header header = {
        .id = id, .is_reply = is_reply, .command_set = DDM_COMMAND_SET, .command = DDM_COMMAND};
    size_t start = jdwp_begin(buffer, &header);
    buffer_put(buffer, type, DDM_TYPE_SIZE);
    buffer_u32(buffer, 0);
    return start;
}

void ddm_set_payload_size(struct buffer *buffer, size_t start, uint32_t size)
{
    buffer_set_u32(buffer, start, DDM_HEADERS_SIZE + size);
    buffer_set_u32(buffer, start + JDWP_HEADER_SIZE + DDM_TYPE_SIZE, size);
}

void ddm_end(struct buffer *buffer, size_t start)
{
    ddm_set_payload_size(buffer, start, buffer->size - start - DDM_HEADERS_SIZE);
}

uint32_t ddm_put_chars(struct buffer *buffer, const char *text)
{
    size_t start = buffer->size;
    for (const uint8_t *next = (const uint8_t *)text; *next;) {
        int32_t point = *next;
        ptrdiff_t size = point < 0x80 ? 1 : utf8proc_iterate(next, -1, &point);
        next += size > 0 ? size : 1;
        if (size <= 0) {
            buffer_u16(buffer, REPLACEMENT);
        } else if (point < FIRST_PAIRED) {
            buffer_u16(buffer, point);
        } else {
            buffer_u16(buffer, HIGH_SURROGATES | (point - FIRST_PAIRED) >> SURROGATE_BITS);
            buffer_u16(buffer, LOW_SURROGATES | (point & SURROGATE_MASK));
        }
    }
    return (buffer->size - start) / 2;
}

void ddm_put_string(struct buffer *buffer, const char *text)
{
    size_t start = buffer->size;
    buffer_u32(buffer, 0);
    buffer_set_u32(buffer, start, ddm_put_chars(buffer, text));
}

static int32_t take_code_point(struct cursor *units)
{
    int32_t unit = cursor_u16(units);
    if ((unit & ~SURROGATE_MASK) == HIGH_SURROGATES) {
        struct cursor ahead = *units;
        int32_t low = cursor_u16(&ahead);
        if ((low & ~SURROGATE_MASK) == LOW_SURROGATES) {
            *units = ahead;
            return FIRST_PAIRED + ((unit & SURROGATE_MASK) << SURROGATE_BITS) +
                   (low & SURROGATE_MASK);
        }
    }
    return unit && utf8proc_codepoint_valid(unit) ? unit : REPLACEMENT;
}

char *ddm_take_chars(struct cursor *cursor, uint32_t count)
{
    const uint8_t *bytes = cursor_take(cursor, (size_t)count * 2);
    uint8_t *text = bytes ? malloc((size_t)count * 3 + 1) : NULL;
    if (!text) {
        cursor->failed = true;
        return NULL;
    }
    size_t size = 0;
    for (struct cursor units = cursor_over(bytes, (size_t)count * 2); cursor_left(&units);)
        size += utf8proc_encode_char(take_code_point(&units), text + size);
    text[size] = '\0';
    return (char *)text;
}

char *ddm_take_string(struct cursor *cursor)
{
    return ddm_take_chars(cursor, cursor_u32(cursor));
}
