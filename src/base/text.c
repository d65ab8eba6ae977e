#include "base/text.h"

#include <strings.h>
#include <utf8proc.h>

/* Returns the length of the first character; a bad byte has length 1 and code -1. */
static size_t next_character(const char *text, size_t size, int32_t *code)
{
    *code = (unsigned char)*text;
    if (*code < 0x80)
        return 1;
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, (utf8proc_ssize_t)size, code);
    return length > 0 ? (size_t)length : 1;
}

static size_t valid_prefix(const char *text, size_t size)
{
    size_t offset = 0;
    while (offset < size) {
        int32_t code;
        size_t length = next_character(text + offset, size - offset, &code);
        if (code <= 0)
            break;
        offset += length;
    }
    return offset;
}

bool text_is_valid(const char *text, size_t size)
{
    return valid_prefix(text, size) == size;
}

void text_put_valid(struct buffer *out, const char *text, size_t size)
{
    for (size_t offset = 0; offset < size; offset++) {
        size_t length = valid_prefix(text + offset, size - offset);
        buffer_put(out, text + offset, length);
        offset += length;
        if (offset < size)
            buffer_put(out, "\xEF\xBF\xBD", 3);
    }
}

static bool is_invisible(int32_t code)
{
    if (code < 0x80)
        return code < ' ' || code == 0x7F;
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

void text_put_safe(struct buffer *out, const char *text)
{
    const char *end = text + strlen(text), *unwritten = text;
    for (size_t length; text < end; text += length) {
        int32_t code;
        length = next_character(text, (size_t)(end - text), &code);
        if (!is_invisible(code))
            continue;
        buffer_put(out, unwritten, (size_t)(text - unwritten));
        unwritten = text + length;
        if (length == 1)
            buffer_printf(out, "\\x%02x", (unsigned char)*text);
        else
            buffer_printf(out, "\\u%04x", (unsigned)code);
    }
    buffer_put(out, unwritten, (size_t)(end - unwritten));
}

const char *text_of(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 1))
        return "";
    buffer->data[buffer->size] = '\0';
    return (const char *)buffer->data;
}

/* Walks until the text or the columns run out; returns the bytes and leaves the columns used. */
static size_t measure(const char *text, size_t *columns)
{
    size_t size = strlen(text), offset = 0, used = 0;
    while (offset < size) {
        int32_t code;
        size_t length = next_character(text + offset, size - offset, &code);
        size_t width = code < 0x80 ? 1 : (size_t)utf8proc_charwidth(code);
        if (used + width > *columns)
            break;
        used += width;
        offset += length;
    }
    *columns = used;
    return offset;
}

size_t text_width(const char *text)
{
    size_t columns = SIZE_MAX;
    measure(text, &columns);
    return columns;
}

size_t text_fitting(const char *text, size_t columns)
{
    return measure(text, &columns);
}

const char *path_last_part(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool text_ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), ending_length = strlen(ending);
    return length >= ending_length && strcasecmp(text + length - ending_length, ending) == 0;
}
