/* Decodes a chunk into named fields, for people to read and for scripts to test. */
#pragma once

#include "base/vec.h"
#include "protocol/ddm.h"

enum field_place {
    FIELD_SAME_LINE,
    FIELD_NEW_ROW,  /* it starts a heap, a thread, an allocation... */
    FIELD_OWN_LINE, /* but it still belongs to the row, as a frame does */
};

struct field {
    const char *name;
    size_t value; /* an offset into `values` */
    enum field_place place;
};

/* The fields before the first row are the chunk's own. */
struct description {
    char type[sizeof "empty"];
    VEC(struct field) fields;
    struct buffer values; /* texts, each with its NUL; `failed` stands for the whole */
    enum field_place next_place;
};

/* Fills a zeroed description. What makes no sense ends in the field damaged=1. */
void describe_chunk(const struct ddm_chunk *chunk, struct description *out);
void description_free(struct description *description);

static inline const char *field_value(const struct description *description,
                                      const struct field *field)
{
    return (const char *)description->values.data + field->value;
}

/* Appends "TYPE name=value ...", then a line for each row, safe for a terminal. */
void description_put(struct buffer *out, const struct description *description);
