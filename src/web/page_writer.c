#include "web/page_writer.h"

#include "base/text.h"

enum {
    MAX_TEXT_BYTES = 1000,
    ESCAPE_BYTES = sizeof "\\u0000" - 1,
};

static void put_short_text(struct buffer *out, const char *text)
{
    size_t size = strnlen(text, MAX_TEXT_BYTES);
    while (size && (text[size] & 0xC0) == 0x80) /* inside a UTF-8 sequence */
        size--;
    text_put_valid(out, text, size);
    if (text[size])
        buffer_printf(out, "…");
}

static size_t quoted_size(const char *text)
{
    size_t size = sizeof "\"\",";
    for (; *text; text++)
        size += (unsigned char)*text < ' ' || *text == '"' || *text == '\\' ? ESCAPE_BYTES : 1;
    return size;
}

static uint32_t add_text(struct page_writer *writer, const char *text)
{
    struct buffer shortened = {0};
    put_short_text(&shortened, text);
    size_t count = writer->strings->strings.count;
    uint32_t index = profile_string(writer->strings, text_of(&shortened));
    if (index == count)
        writer->table_bytes += quoted_size(text_of(&shortened));
    writer->failed |= shortened.failed || writer->strings->failed;
    buffer_free(&shortened);
    return index;
}

bool page_writer_open(struct page_writer *writer, const struct profile *profile)
{
    *writer = (struct page_writer){
        .profile = profile,
        .strings = profile_new(),
        .string_of = calloc(profile->strings.count, sizeof *writer->string_of),
        .frame_of = calloc(profile->frames.count, sizeof *writer->frame_of),
        .frame_count = 1,
        .site_memo = calloc(profile->frames.count, sizeof *writer->site_memo),
        .node_marks = calloc(profile->nodes.count, sizeof *writer->node_marks),
    };
    if (!writer->strings || !writer->string_of || !writer->frame_of || !writer->site_memo ||
        !writer->node_marks)
        return false;
    const uint32_t marker[] = {0, 1, add_text(writer, "[omitted]"), 0, 0};
    for (size_t i = 0; i < COUNT_OF(marker); i++)
        page_pack(&writer->frames, marker[i]);
    return true;
}

void page_writer_close(struct page_writer *writer)
{
    profile_free(writer->strings);
    free(writer->string_of);
    free(writer->frame_of);
    free(writer->site_memo);
    free(writer->node_marks);
    buffer_free(&writer->frames);
}

uint32_t page_string(struct page_writer *writer, string_id string)
{
    if (string && !writer->string_of[string])
        writer->string_of[string] = add_text(writer, profile_text(writer->profile, string));
    return writer->string_of[string];
}

static uint32_t name_of(struct page_writer *writer, const struct place *place)
{
    if (place->line.function)
        return page_string(writer, place->line.function);
    struct buffer name = {0};
    place_put_name(&name, writer->profile, place);
    uint32_t index = add_text(writer, text_of(&name));
    writer->failed |= name.failed;
    buffer_free(&name);
    return index;
}

uint32_t page_frame(struct page_writer *writer, uint32_t frame)
{
    if (!frame || writer->frame_of[frame])
        return writer->frame_of[frame];
    const struct profile *profile = writer->profile;
    const struct profile_frame *source = &profile->frames.items[frame];
    struct buffer *out = &writer->frames;
    size_t start = out->size;
    page_pack(out, page_string(writer, profile->modules.items[source->module].path));
    page_pack(out, MAX(source->line_count, 1));
    for (uint32_t i = 0; i < MAX(source->line_count, 1); i++) {
        struct place place = {.frame = frame};
        if (source->line_count)
            place.line = profile->lines.items[source->first_line + i];
        page_pack(out, name_of(writer, &place));
        page_pack(out, page_string(writer, place.line.file));
        page_pack(out, place.line.line);
    }
    writer->table_bytes += out->size - start;
    return writer->frame_of[frame] = writer->frame_count++;
}

void page_put_tables(struct page_writer *writer, json_t *report)
{
    json_t *strings = json_array();
    VEC_EACH (text, &writer->strings->strings)
        page_append(writer, strings, json_string_nocheck(*text));
    page_set(writer, report, "strings", strings);
    page_set(writer, report, "frames", page_packed(&writer->frames));
}

void page_pack(struct buffer *out, uint64_t number)
{
    char digits[16];
    size_t start = sizeof digits;
    digits[--start] = (char)('a' + number % 26);
    while (number /= 26)
        digits[--start] = (char)('A' + number % 26);
    buffer_put(out, digits + start, sizeof digits - start);
}

json_t *page_packed(struct buffer *packed)
{
    const char *text = text_of(packed);
    json_t *value = packed->failed ? NULL : json_stringn_nocheck(text, packed->size);
    buffer_free(packed);
    return value;
}

json_t *page_text(const char *text)
{
    struct buffer shortened = {0};
    put_short_text(&shortened, text);
    return page_packed(&shortened);
}

json_t *page_numbers(const uint64_t *numbers, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        if (json_array_append_new(array, json_integer((json_int_t)MIN(numbers[i], INT64_MAX)))) {
            json_decref(array);
            return NULL;
        }
    return array;
}

void page_append(struct page_writer *writer, json_t *array, json_t *value)
{
    writer->failed |= json_array_append_new(array, value) != 0;
}

void page_set(struct page_writer *writer, json_t *object, const char *key, json_t *value)
{
    writer->failed |= json_object_set_new(object, key, value) != 0;
}
