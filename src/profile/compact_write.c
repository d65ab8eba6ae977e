/* Writes the compact form, as schema.c lays it out. Every number is in a packed column, and zeroes
 * at a column's end are left out. */
#include "profile/codecs.h"
#include "profile/schema.h"

static void write_column(struct buffer *out, struct column column, size_t least)
{
    while (column.count > least && !column_get(&column, column.count - 1))
        column.count--;
    if (!column.count)
        return;

    size_t begun = protobuf_begin(out, column.field->number);
    if (!buffer_reserve(out, column.count * MAX_VARINT_BYTES))
        return;
    uint8_t *end = out->data + out->size;
    uint64_t before = 0;
    for (size_t row = 0; row < column.count; row++) {
        uint64_t value = column_get(&column, row), step = value - before;
        end = varint_store(end, column.field->rising ? step << 1 ^ -(step >> 63) : value);
        before = value;
    }
    out->size = (size_t)(end - out->data);
    protobuf_end(out, begun);
}

static void write_table(struct buffer *out, const struct field *field, const struct rows *rows)
{
    size_t begun = protobuf_begin(out, field->number);
    protobuf_number(out, FIELD_ROW_COUNT, rows->count);
    /* The first column is written in full, so a table is never shorter than its row count. */
    for (const struct field *in = field->schema->fields; in->number; in++)
        write_column(out, column_of_table(in, rows, field->schema),
                     in == field->schema->fields ? rows->count : 0);
    protobuf_end(out, begun);
}

static void write_fields(struct buffer *out, const struct schema *schema, const void *object);

static void write_message(struct buffer *out, const struct field *field, const void *object)
{
    size_t begun = protobuf_begin(out, field->number);
    write_fields(out, field->schema, object);
    protobuf_end(out, begun);
}

static void write_fields(struct buffer *out, const struct schema *schema, const void *object)
{
    for (const struct field *field = schema->fields; field->number; field++) {
        const void *member = (const char *)object + field->offset;
        const struct rows *rows = member;
        if (field->kind == FIELD_PART) {
            write_message(out, field, member);
        } else if (field->kind == FIELD_LIST) {
            for (size_t i = 0; i < rows->count; i++)
                write_message(out, field, rows->items + i * field->schema->size);
        } else if (field->kind != FIELD_TABLE) {
            write_column(out, column_of_struct(field, object), 0);
        } else if (rows->count) {
            write_table(out, field, rows);
        }
    }
}

void encode_strings(const struct profile *profile, struct buffer *out)
{
    VEC_EACH (string, &profile->strings)
        protobuf_bytes(out, PPROF_STRING, *string, strlen(*string));
}

void profile_encode(const struct profile *profile, struct buffer *out)
{
    out->failed |= profile->failed;
    encode_strings(profile, out);
    size_t begun = protobuf_begin(out, PPROF_HEAPWIRE);
    protobuf_number(out, FIELD_VERSION, FORMAT_VERSION);
    write_fields(out, &profile_schema, profile);
    protobuf_end(out, begun);
}
