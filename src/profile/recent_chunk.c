/* Records repeat a few stacks, and stacks a few frames, so each is encoded once and then copied. */
#include "profile/recent_chunk.h"

#include "base/map.h"
#include "profile/java_frame.h"
#include "protocol/ddm_recent.h"

/* Some encoded frames: for a frame, an index into encoder.frames; for a stack, an offset in the
 * payload. */
struct span {
    uint32_t first;
    uint16_t count;
    bool known;
};

/* What a name stands for. With an index, it is the name's key. */
enum name_source {
    FROM_STRING,
    FROM_MODULE,
    FROM_FRAME,
};

struct encoder {
    const struct profile *profile;
    struct recent_writer writer;
    struct map names[RECENT_TABLES]; /* to the index plus one */
    struct buffer frames;
    struct span *of_frame, *of_stack;
};

static uint16_t name_index(struct encoder *encoder, enum recent_table table,
                           enum name_source source, uint32_t index, const char *name)
{
    uint32_t *slot = map_slot(&encoder->names[table], map_pair(source, index));
    if (!slot) {
        encoder->frames.failed = true;
        return 0;
    }
    if (!*slot)
        *slot = recent_add_name(&encoder->writer, table, name) + 1;
    return *slot - 1;
}

static void encode_place(struct encoder *encoder, const struct place *place)
{
    struct address_name storage;
    struct ddm_frame frame = java_frame_of(encoder->profile, place, &storage);
    uint32_t module = encoder->profile->frames.items[place->frame].module;
    string_id function = place->line.function;
    const uint16_t names[RECENT_TABLES] = {
        name_index(encoder, RECENT_CLASSES, FROM_MODULE, module, frame.class_name),
        name_index(encoder, RECENT_METHODS, function ? FROM_STRING : FROM_FRAME,
                   function ? function : place->frame, frame.method),
        name_index(encoder, RECENT_FILES, FROM_STRING, place->line.file, frame.file),
    };
    recent_put_frame(&encoder->frames, names, frame.line);
}

/* The places of a stack's innermost frame: several if calls were inlined. */
static struct span frame_span(struct encoder *encoder, stack_id stack)
{
    struct span *span = &encoder->of_frame[encoder->profile->nodes.items[stack].frame];
    if (span->known)
        return *span;
    *span = (struct span){.first = encoder->frames.size / RECENT_FRAME_SIZE, .known = true};
    struct stack_walk walk = {encoder->profile, stack, 0};
    struct place place = {.inlined = true};
    for (; place.inlined && span->count < RECENT_MAX_DEPTH && stack_next(&walk, &place);
         span->count++)
        encode_place(encoder, &place);
    return *span;
}

/* Appends the stack's frames, up to the limit, and returns how many that was. */
static uint8_t put_stack(struct encoder *encoder, stack_id stack)
{
    const struct profile_node *nodes = encoder->profile->nodes.items;
    struct buffer *out = encoder->writer.out;
    size_t depth = 0;
    for (; stack && depth < RECENT_MAX_DEPTH; stack = nodes[stack].parent) {
        struct span span = frame_span(encoder, stack);
        size_t count = MIN(span.count, RECENT_MAX_DEPTH - depth);
        if (encoder->frames.failed)
            break;
        buffer_put(out, encoder->frames.data + span.first * RECENT_FRAME_SIZE,
                   count * RECENT_FRAME_SIZE);
        depth += count;
    }
    return depth;
}

/* A record with no type goes under its heap's name. */
static string_id type_of(const struct profile_process *process, const struct profile_record *record)
{
    VEC_EACH (heap, &process->heaps) {
        if (!record->type && heap->id == record->heap)
            return heap->name;
    }
    return record->type;
}

static void put_record(struct encoder *encoder, const struct profile_record *record, string_id type)
{
    struct buffer *out = encoder->writer.out;
    struct span *earlier = &encoder->of_stack[record->stack];
    uint16_t class_index = name_index(encoder, RECENT_CLASSES, FROM_STRING, type,
                                      profile_text(encoder->profile, type));
    recent_put_entry(&encoder->writer, record->size, record->thread, class_index, earlier->count);
    size_t start = out->size;
    if (earlier->known) {
        size_t size = earlier->count * RECENT_FRAME_SIZE;
        uint8_t *room = buffer_extend(out, size);
        if (room)
            memcpy(room, out->data + encoder->writer.start + earlier->first, size);
        return;
    }
    *earlier =
        (struct span){start - encoder->writer.start, put_stack(encoder, record->stack), true};
    buffer_set_u8(out, start - 1, earlier->count); /* the entry ends with its depth */
}

static size_t entries_size(const struct profile *profile, const struct profile_record *records,
                           size_t count)
{
    uint8_t *depths = calloc(profile->nodes.count, 1);
    size_t size = 0;
    for (stack_id stack = 1; depths && stack < profile->nodes.count; stack++) {
        const struct profile_node *node = &profile->nodes.items[stack];
        size_t places = MAX(profile->frames.items[node->frame].line_count, 1);
        depths[stack] = MIN(depths[node->parent] + places, RECENT_MAX_DEPTH);
    }
    for (size_t i = 0; depths && i < count; i++)
        size += RECENT_ENTRY_SIZE + depths[records[i].stack] * RECENT_FRAME_SIZE;
    free(depths);
    return size;
}

bool recent_chunk_write(struct buffer *out, const struct profile *profile,
                        const struct profile_process *process, enum record_list list)
{
    struct encoder encoder = {
        .profile = profile,
        .of_frame = calloc(profile->frames.count, sizeof(struct span)),
        .of_stack = calloc(profile->nodes.count, sizeof(struct span)),
    };
    recent_begin(&encoder.writer, out);
    const struct profile_record *records = process->lists[list].records.items;
    size_t count = MIN(process->lists[list].records.count, RECENT_MAX_ENTRIES);
    /* Growing by steps would cost more in page faults than the encoding does. */
    size_t size = entries_size(profile, records, count);
    buffer_reserve(out, size + size / 8); /* the names follow */
    out->failed |= !encoder.of_frame || !encoder.of_stack;
    for (size_t i = 0; i < count && !out->failed; i++)
        put_record(&encoder, &records[i], type_of(process, &records[i]));
    recent_end(&encoder.writer);

    out->failed |= encoder.frames.failed;
    for (size_t table = 0; table < RECENT_TABLES; table++)
        map_free(&encoder.names[table]);
    buffer_free(&encoder.frames);
    free(encoder.of_frame);
    free(encoder.of_stack);
    return encoder.writer.clamped;
}

/* `known` maps a frame's eight bytes to its index in the profile. */
static stack_id take_stack(struct recent_reader *reader, uint8_t depth, struct map *known,
                           struct profile *profile)
{
    uint32_t frames[RECENT_MAX_DEPTH];
    for (size_t i = 0; i < depth; i++) {
        struct cursor ahead = reader->cursor;
        uint32_t *slot = map_slot(known, cursor_u64(&ahead));
        struct ddm_frame frame = recent_take_frame(reader);
        profile->failed |= !slot;
        if (!slot || reader->cursor.failed)
            return 0;
        if (!*slot)
            *slot = java_frame_add(profile, &frame);
        frames[i] = *slot;
    }
    return java_stack_add(profile, frames, depth);
}

int recent_chunk_read(struct cursor payload, uint32_t heap, struct profile *profile,
                      struct profile_process *process, struct error *error)
{
    struct recent_reader reader;
    struct map known = {0};
    recent_open(&reader, payload);
    for (size_t i = 0; i < reader.entries && !reader.cursor.failed && !profile->failed; i++) {
        struct recent_entry entry = recent_take_entry(&reader);
        const struct profile_record record = {
            .size = entry.size,
            .stack = take_stack(&reader, entry.depth, &known, profile),
            .type = profile_string(profile, entry.type),
            .heap = heap,
            .thread = entry.thread,
        };
        profile->failed |= !vec_push(&process->lists[LIST_RECENT].records, record);
    }
    recent_close(&reader);
    map_free(&known);
    if (reader.cursor.failed)
        return error_set(error, EBADMSG, "the list of recent allocations is damaged");
    return profile->failed ? error_no_memory(error) : 0;
}
