/* Reads the compact form, as schema.c lays it out, and checks all that profile.h promises.
 * Fields that this version does not know are skipped; those that the input lacks stay zero. */
#include "profile/codecs.h"
#include "profile/schema.h"

#include <inttypes.h>

static const struct field *find_field(const struct schema *schema, uint32_t number)
{
    for (const struct field *field = schema->fields; field->number; field++)
        if (field->number == number)
            return field;
    return NULL;
}

static bool read_column(struct decoding *decoding, struct column column, struct cursor in)
{
    const struct field *field = column.field;
    uint64_t maximum = field->maximum ? field->maximum : UINT64_MAX >> (64 - 8 * field->width);
    uint64_t value = 0;
    for (size_t row = 0; row < column.count && cursor_left(&in); row++) {
        uint64_t stored = cursor_varint(&in);
        value = field->rising ? value + (stored >> 1 ^ -(stored & 1)) : stored;
        if (value > maximum)
            return decoding_fail(decoding, EBADMSG);
        column_set(&column, row, value);
    }
    return !in.failed || decoding_fail(decoding, EBADMSG);
}

static bool read_table(struct decoding *decoding, const struct schema *schema, struct rows *rows,
                       struct cursor in)
{
    struct protobuf_field found;
    if (!protobuf_next(&in, &found) || found.number != FIELD_ROW_COUNT || !found.value ||
        found.value > cursor_left(&in))
        return decoding_fail(decoding, EBADMSG);
    if (!decoding_spend(decoding, found.value, schema->size))
        return false;
    char *items = calloc(found.value, schema->size);
    if (!items)
        return decoding_fail(decoding, ENOMEM);
    free(rows->items);
    *rows = (struct rows){items, found.value, found.value};

    while (protobuf_next(&in, &found)) {
        const struct field *field = find_field(schema, found.number);
        if (field && !read_column(decoding, column_of_table(field, rows, schema), found.content))
            return false;
    }
    return !in.failed || decoding_fail(decoding, EBADMSG);
}

static bool read_fields(struct decoding *decoding, const struct schema *schema, void *object,
                        struct cursor in);

static bool read_item(struct decoding *decoding, const struct schema *schema, struct rows *rows,
                      struct cursor in)
{
    if (!decoding_spend(decoding, 1, schema->size))
        return false;
    if (rows->count == rows->capacity &&
        !vec_grow(&rows->items, &rows->capacity, rows->count + 1, schema->size))
        return decoding_fail(decoding, ENOMEM);
    void *item = memset(rows->items + rows->count++ * schema->size, 0, schema->size);
    return read_fields(decoding, schema, item, in);
}

static bool read_field(struct decoding *decoding, const struct field *field, void *object,
                       struct cursor in)
{
    void *member = (char *)object + field->offset;
    switch (field->kind) {
    case FIELD_PART:
        return read_fields(decoding, field->schema, member, in);
    case FIELD_LIST:
        return read_item(decoding, field->schema, member, in);
    case FIELD_TABLE:
        return read_table(decoding, field->schema, member, in);
    default:
        return read_column(decoding, column_of_struct(field, object), in);
    }
}

static bool read_fields(struct decoding *decoding, const struct schema *schema, void *object,
                        struct cursor in)
{
    for (struct protobuf_field found; protobuf_next(&in, &found);) {
        const struct field *field = find_field(schema, found.number);
        if (field && !read_field(decoding, field, object, found.content))
            return false;
    }
    return !in.failed || decoding_fail(decoding, EBADMSG);
}

/* Checks a column of indexes, and turns the input's string numbers into the profile's. */
static bool resolve(void *context, const struct column *column)
{
    struct decoding *decoding = context;
    const size_t counts[] = {
        [FIELD_STRING] = decoding->strings.count,
        [FIELD_STACK] = decoding->profile->nodes.count,
        [FIELD_FRAME] = decoding->profile->frames.count,
        [FIELD_MODULE] = decoding->profile->modules.count,
    };
    enum field_kind kind = column->field->kind;
    for (size_t row = 0; row < column->count; row++) {
        uint64_t index = column_get(column, row);
        if (index >= counts[kind])
            return decoding_fail(decoding, EBADMSG);
        if (kind == FIELD_STRING && index)
            column_set(column, row, decoding->strings.items[index]);
    }
    return true;
}

static bool frames_are_sound(const struct profile *profile)
{
    VEC_EACH (frame, &profile->frames)
        if ((size_t)frame->first_line + frame->line_count > profile->lines.count ||
            frame->line_count > MAX_INLINED)
            return false;
    return !profile->frames.items[0].line_count;
}

static bool retainers_are_sound(const struct profile *profile)
{
    VEC_EACH (process, &profile->processes)
        VEC_EACH (heap, &process->heaps)
            for (size_t row = 0; row < heap->retainers.count; row++)
                if (heap->retainers.items[row].parent > row)
                    return false;
    return true;
}

static bool check_tree(struct decoding *decoding)
{
    const struct profile_node *nodes = decoding->profile->nodes.items;
    size_t count = decoding->profile->nodes.count;
    uint16_t *depths = calloc(count, sizeof *depths);
    if (!depths)
        return decoding_fail(decoding, ENOMEM);
    bool sound = !nodes[0].parent && !nodes[0].frame;
    for (size_t node = 1; sound && node < count; node++)
        sound = nodes[node].parent < node &&
                (depths[node] = depths[nodes[node].parent] + 1) <= MAX_STACK_FRAMES;
    free(depths);
    return sound || decoding_fail(decoding, EBADMSG);
}

int decode_own_field(struct decoding *decoding, struct cursor field, struct error *error)
{
    struct profile *profile = decoding->profile;
    struct protobuf_field version;
    bool versioned =
        protobuf_next(&field, &version) && version.number == FIELD_VERSION && version.value;
    if (versioned && version.value > FORMAT_VERSION)
        return error_set(error, ENOTSUP,
                         "the profile has format %" PRIu64 ", which needs a newer heapwire",
                         version.value);
    if (!(versioned && read_fields(decoding, &profile_schema, profile, field) &&
          schema_each_reference(&profile_schema, profile, resolve, decoding) &&
          check_tree(decoding) && frames_are_sound(profile) && retainers_are_sound(profile) &&
          decoding_spend_on_calls(decoding, 0)))
        decoding_fail(decoding, EBADMSG);
    return 0;
}
