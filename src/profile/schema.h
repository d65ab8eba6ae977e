/* Describes the structs of profile.h field by field, so that encoding, decoding, checking and
 * copying a profile are each written once. The numbers are those of the saved file. */
#pragma once

#include "profile/profile.h"

enum field_kind {
    FIELD_NUMBER,
    /* Numbers that are indexes into a profile's tables: */
    FIELD_STRING,
    FIELD_STACK,
    FIELD_FRAME,
    FIELD_MODULE,
    /* These hold structs: */
    FIELD_PART,  /* one, in place */
    FIELD_LIST,  /* a VEC of any */
    FIELD_TABLE, /* a VEC of structs that hold only single numbers; stored by column */
};

struct field {
    uint32_t number; /* 0 ends a schema */
    enum field_kind kind;
    size_t offset;
    size_t width;     /* of a number: 4 or 8 */
    size_t count;     /* of numbers, if it is an array; otherwise 1 */
    uint64_t maximum; /* 0: whatever fits */
    bool rising;      /* a column that is stored as differences from the row before */
    const struct schema *schema;
};

struct schema {
    size_t size;
    const struct field *fields;
};

enum {
    FIELD_VERSION = 1,  /* in the outermost message */
    FIELD_ROW_COUNT = 1 /* in a table */
};

extern const struct schema profile_schema, process_schema;

/* Any VEC. */
struct rows {
    char *items;
    size_t count;
    size_t capacity;
} __attribute__((may_alias));

/* Numbers at even steps in memory: one field of many rows, or one array. */
struct column {
    const struct field *field;
    char *first;
    size_t count;
    size_t stride;
};

static inline struct column column_of_struct(const struct field *field, const void *object)
{
    return (struct column){field, (char *)object + field->offset, field->count, field->width};
}

static inline struct column column_of_table(const struct field *field, const struct rows *rows,
                                            const struct schema *schema)
{
    return (struct column){field, rows->items + field->offset, rows->count, schema->size};
}

static inline uint64_t column_get(const struct column *column, size_t row)
{
    const void *at = column->first + row * column->stride;
    return column->field->width == 4 ? *(const uint32_t *)at : *(const uint64_t *)at;
}

static inline void column_set(const struct column *column, size_t row, uint64_t value)
{
    void *at = column->first + row * column->stride;
    if (column->field->width == 4)
        *(uint32_t *)at = (uint32_t)value;
    else
        *(uint64_t *)at = value;
}

/* Visits every column of indexes in the object and in all that it holds, until `visit` is false. */
bool schema_each_reference(const struct schema *schema, void *object,
                           bool (*visit)(void *context, const struct column *column),
                           void *context);
