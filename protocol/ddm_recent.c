#include "protocol/ddm_recent.h"

#include <stdlib.h>

enum {
    HEADER_SIZE = 15,
    ENTRIES_AT = 3,
    NAMES_OFFSET_AT = 5,
    COUNTS_AT = 9,
    LAST_NAME = UINT16_MAX - 1,
};

/* DDMS reads every name as a Java type descriptor. */
static const char *primitive_name(const char *text)
{
    static const char *const names[] = {"Bbyte", "Cchar", "Ddouble", "Ffloat",
                                        "Iint",  "Jlong", "Sshort",  "Zboolean"};
    for (size_t i = 0; *text && !text[1] && i < sizeof names / sizeof *names; i++)
        if (*names[i] == *text)
            return names[i] + 1;
    return NULL;
}

static bool is_class_descriptor(const char *text)
{
    return *text == 'L' && text[strlen(text) - 1] == ';';
}

void recent_begin(struct recent_writer *writer, struct buffer *out)
{
    *writer = (struct recent_writer){.out = out, .start = out->size};
    const uint8_t header[HEADER_SIZE] = {HEADER_SIZE, RECENT_ENTRY_SIZE, RECENT_FRAME_SIZE};
    buffer_put(out, header, sizeof header);
}

/* A name that would be mistaken for a descriptor goes as the descriptor of itself. */
static void put_name(struct buffer *table, const char *name)
{
    bool wrapped = *name == '[' || is_class_descriptor(name) || primitive_name(name);
    size_t start = table->size;
    buffer_u32(table, 0);
    uint32_t count = ddm_put_chars(table, wrapped ? "L" : "");
    count += ddm_put_chars(table, name);
    count += ddm_put_chars(table, wrapped ? ";" : "");
    buffer_set_u32(table, start, count);
}

uint16_t recent_add_name(struct recent_writer *writer, enum recent_table table, const char *name)
{
    uint16_t index = writer->counts[table];
    writer->clamped |= index >= LAST_NAME;
    if (index > LAST_NAME)
        return LAST_NAME;
    put_name(&writer->tables[table], index < LAST_NAME ? name : "(too many names)");
    writer->counts[table]++;
    return index;
}

void recent_put_entry(struct recent_writer *writer, uint64_t size, uint32_t thread, uint16_t type,
                      uint8_t depth)
{
    buffer_u64(writer->out, (uint64_t)ddm_clamp(size, INT32_MAX, &writer->clamped) << 32 |
                                ddm_clamp(thread, INT16_MAX, &writer->clamped) << 16 | type);
    buffer_u8(writer->out, depth);
    writer->entries++;
}

void recent_put_frame(struct buffer *out, const uint16_t names[RECENT_TABLES], int64_t line)
{
    for (size_t table = 0; table < RECENT_TABLES; table++)
        buffer_u16(out, names[table]);
    buffer_u16(out, line > INT16_MAX ? INT16_MAX : line);
}

void recent_end(struct recent_writer *writer)
{
    struct buffer *out = writer->out;
    buffer_set_u16(out, writer->start + ENTRIES_AT, writer->entries);
    buffer_set_u32(out, writer->start + NAMES_OFFSET_AT, out->size - writer->start);
    for (size_t table = 0; table < RECENT_TABLES; table++) {
        struct buffer *names = &writer->tables[table];
        buffer_set_u16(out, writer->start + COUNTS_AT + 2 * table, writer->counts[table]);
        buffer_put(out, names->data, names->size);
        out->failed |= names->failed;
        buffer_free(names);
    }
}

/* Returns the readable form of a descriptor, which it frees; NULL if memory ran out. */
static char *from_descriptor(char *descriptor)
{
    size_t dimensions = strspn(descriptor, "[");
    char *element = descriptor + dimensions;
    const char *name = primitive_name(element);
    if (is_class_descriptor(element)) {
        element[strlen(element) - 1] = '\0';
        for (char *slash = ++element; (slash = strchr(slash, '/'));)
            *slash = '.';
    }
    name = name ? name : element;
    char *readable = malloc(strlen(name) + 2 * dimensions + 1);
    if (readable)
        for (char *end = stpcpy(readable, name); dimensions; dimensions--)
            end = stpcpy(end, "[]");
    free(descriptor);
    return readable;
}

static bool take_table(struct recent_reader *reader, struct cursor *names, size_t table,
                       uint16_t count)
{
    char **texts = reader->names[table] = calloc(count + 1, sizeof *texts);
    for (size_t i = 0; texts && i < count; i++) {
        char *descriptor = ddm_take_string(names);
        if (!descriptor || !(texts[i] = from_descriptor(descriptor)))
            return false;
        reader->counts[table]++;
    }
    return texts;
}

bool recent_open(struct recent_reader *reader, struct cursor payload)
{
    struct cursor names = payload, *cursor = &reader->cursor;
    *reader = (struct recent_reader){.cursor = payload};
    uint8_t header_size = cursor_u8(cursor);
    reader->entry_size = cursor_u8(cursor);
    reader->frame_size = cursor_u8(cursor);
    reader->entries = cursor_u16(cursor);
    cursor_take(&names, cursor_u32(cursor));
    bool sound = header_size >= HEADER_SIZE && reader->entry_size >= RECENT_ENTRY_SIZE &&
                 reader->frame_size >= RECENT_FRAME_SIZE;
    for (size_t table = 0; sound && table < RECENT_TABLES; table++)
        sound = take_table(reader, &names, table, cursor_u16(cursor));
    cursor->failed |= !sound;
    return cursor_take(cursor, header_size - HEADER_SIZE);
}

static const char *take_name(struct recent_reader *reader, enum recent_table table)
{
    uint16_t index = cursor_u16(&reader->cursor);
    reader->cursor.failed |= index >= reader->counts[table];
    return reader->cursor.failed ? "" : reader->names[table][index];
}

struct recent_entry recent_take_entry(struct recent_reader *reader)
{
    struct recent_entry entry;
    entry.size = cursor_u32(&reader->cursor);
    entry.thread = cursor_u16(&reader->cursor);
    entry.type = take_name(reader, RECENT_CLASSES);
    entry.depth = cursor_u8(&reader->cursor);
    cursor_take(&reader->cursor, reader->entry_size - RECENT_ENTRY_SIZE);
    return entry;
}

struct ddm_frame recent_take_frame(struct recent_reader *reader)
{
    struct ddm_frame frame;
    frame.class_name = take_name(reader, RECENT_CLASSES);
    frame.method = take_name(reader, RECENT_METHODS);
    frame.file = take_name(reader, RECENT_FILES);
    frame.line = (int16_t)cursor_u16(&reader->cursor);
    cursor_take(&reader->cursor, reader->frame_size - RECENT_FRAME_SIZE);
    return frame;
}

void recent_close(struct recent_reader *reader)
{
    for (size_t table = 0; table < RECENT_TABLES; table++) {
        for (size_t i = 0; i < reader->counts[table]; i++)
            free(reader->names[table][i]);
        free(reader->names[table]);
    }
}
