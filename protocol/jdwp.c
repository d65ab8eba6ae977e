#include "protocol/jdwp.h"

enum {
    REPLY_FLAG = 0x80
};

bool jdwp_take_header(struct cursor *cursor, uint32_t limit, struct jdwp_header *out)
{
    *out = (struct jdwp_header){0};
    out->length = cursor_u32(cursor);
    out->id = cursor_u32(cursor);
    out->is_reply = cursor_u8(cursor) & REPLY_FLAG;
    if (out->is_reply) {
        out->error = cursor_u16(cursor);
    } else {
        out->command_set = cursor_u8(cursor);
        out->command = cursor_u8(cursor);
    }
    return !cursor->failed && out->length >= JDWP_HEADER_SIZE && out->length <= limit;
}

size_t jdwp_begin(struct buffer *buffer, const struct jdwp_header *header)
{
    size_t start = buffer->size;
    buffer_u32(buffer, header->length);
    buffer_u32(buffer, header->id);
    buffer_u8(buffer, header->is_reply ? REPLY_FLAG : 0);
    buffer_u16(buffer,
               header->is_reply ? header->error : header->command_set << 8 | header->command);
    return start;
}

void jdwp_end(struct buffer *buffer, size_t start)
{
    buffer_set_u32(buffer, start, buffer->size - start);
}

void jdwp_put_string(struct buffer *buffer, const char *text)
{
    size_t size = strlen(text);
    buffer_u32(buffer, size);
    buffer_put(buffer, text, size);
}
