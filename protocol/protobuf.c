#include "protocol/protobuf.h"

enum {
    LAST_FIELD_NUMBER = (1 << 29) - 1
};

void protobuf_number(struct buffer *out, uint32_t field, uint64_t value)
{
    protobuf_key(out, field, PROTOBUF_VARINT);
    buffer_varint(out, value);
}

void protobuf_bytes(struct buffer *out, uint32_t field, const void *bytes, size_t size)
{
    protobuf_key(out, field, PROTOBUF_BYTES);
    buffer_varint(out, size);
    buffer_put(out, bytes, size);
}

/* Leaves one byte for the length, which suits most fields; longer ones are moved along. */
size_t protobuf_begin(struct buffer *out, uint32_t field)
{
    protobuf_key(out, field, PROTOBUF_BYTES);
    buffer_u8(out, 0);
    return out->size;
}

void protobuf_end(struct buffer *out, size_t begun)
{
    size_t size = out->size - begun, extra = varint_size(size) - 1;
    if (out->failed || !buffer_extend(out, extra))
        return;
    if (extra)
        memmove(out->data + begun + extra, out->data + begun, size);
    varint_store(out->data + begun - 1, size);
}

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (!cursor_left(message))
        return false;
    uint64_t key = cursor_varint(message);
    size_t start = message->offset;
    *field = (struct protobuf_field){.number = (uint32_t)(key >> 3), .type = key & 7};
    message->failed |= key >> 3 == 0 || key >> 3 > LAST_FIELD_NUMBER;

    if (field->type == PROTOBUF_VARINT) {
        field->value = cursor_varint(message);
    } else if (field->type == PROTOBUF_BYTES) {
        uint64_t size = cursor_varint(message);
        start = message->offset;
        cursor_take(message, size);
    } else if (field->type == PROTOBUF_FIXED64 || field->type == PROTOBUF_FIXED32) {
        cursor_take(message, field->type == PROTOBUF_FIXED64 ? 8 : 4);
    } else {
        message->failed = true;
    }
    field->content = cursor_over(message->data + start, message->offset - start);
    return !message->failed;
}

void protobuf_read_numbers(struct cursor *message, uint64_t *values, size_t count)
{
    memset(values, 0, count * sizeof *values);
    for (struct protobuf_field field; protobuf_next(message, &field);)
        if (field.number < count)
            values[field.number] = field.value;
}
