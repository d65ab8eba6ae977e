/* The statements of a chunk script, which docs/protocol.md describes. There is no I/O here. */
#pragma once

#include "base/error.h"
#include "client/describe.h"

enum verb {
    VERB_SEND,
    VERB_EXPECT,
    VERB_WAIT,
    VERB_SLEEP,
};

struct condition {
    const char *name; /* not terminated */
    int name_size;
    const struct comparison *comparison;
    const char *value;
};

struct statement {
    enum verb verb;
    char type[sizeof "empty"];
    struct buffer bytes; /* to send, or that the expected payload starts with */
    uint64_t duration;
    VEC(struct condition) conditions;
};

/* Parses a line that has no comment. The statement points into the line, which is changed.
 * Free the statement even after a failure. */
int statement_parse(char *line, struct statement *out, struct error *error);
/* The same for a chunk to send, given as words that end with NULL: its type, then hex. */
int statement_parse_send(char *const *words, struct statement *out, struct error *error);
void statement_free(struct statement *statement);

/* Tests an `expect` against a chunk. The error says what was found instead. */
int statement_check(const struct statement *statement, const struct ddm_chunk *chunk,
                    struct error *error);
