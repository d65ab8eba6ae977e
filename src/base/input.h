/* Reads the files that a user names. The path "-" is standard input. */
#pragma once

#include "base/error.h"
#include "protocol/bytes.h"

#include <stdio.h>

/* Appends the whole file, or fails with -EFBIG if it is longer than `limit`. */
int input_read(const char *path, size_t limit, struct buffer *out, struct error *error);

enum {
    MAX_LINE_BYTES = 16 << 20
};

/* Reads a text file line by line, never further than it must, so a pipe can feed it. */
struct line_reader {
    const char *name; /* for messages */
    unsigned number;  /* of the line last returned, from 1 */
    FILE *file;
    struct buffer line;
    bool after_carriage_return;
};

int line_reader_open(struct line_reader *reader, const char *path, struct error *error);
void line_reader_close(struct line_reader *reader);

/* Returns 1 and the next line that says something, 0 at the end, or a negative errno. The line,
 * which the caller may change, has no byte order mark, line ending, surrounding blanks or comment.
 * A comment starts with a # at the start of the line or after a blank. */
int line_reader_next(struct line_reader *reader, char **line, struct error *error);
