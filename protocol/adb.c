#include "protocol/adb.h"

bool adb_take_header(struct cursor *cursor, uint32_t limit, struct adb_header *out)
{
    out->command = cursor_u32_le(cursor);
    out->first = cursor_u32_le(cursor);
    out->second = cursor_u32_le(cursor);
    out->size = cursor_u32_le(cursor);
    out->checksum = cursor_u32_le(cursor);
    uint32_t flipped = cursor_u32_le(cursor);
    return !cursor->failed && flipped == ~out->command && out->size <= limit;
}

void adb_format_header(const struct adb_header *header, uint8_t out[ADB_HEADER_SIZE])
{
    const uint32_t words[] = {
        htole32(header->command), htole32(header->first),    htole32(header->second),
        htole32(header->size),    htole32(header->checksum), htole32(~header->command),
    };
    memcpy(out, words, sizeof words);
}

uint32_t adb_checksum(const uint8_t *payload, size_t size)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += payload[i];
    return sum;
}

void adb_put_counted_lines(struct buffer *buffer, const char *lines, size_t size)
{
    while (size > UINT16_MAX || (size && lines[size - 1] != '\n'))
        size--;
    buffer_printf(buffer, "%04zx", size);
    buffer_put(buffer, lines, size);
}
