/* Writes the files that a user names. They get mode 0600 and appear whole or not at all.
 * The path "-" is standard output; a device or a FIFO is written to, never replaced.
 * No function here raises SIGPIPE or SIGXFSZ. */
#pragma once

#include "base/error.h"
#include "protocol/bytes.h"

#include <limits.h>

struct output {
    int fd;
    bool direct; /* written in place: standard output, a device or a FIFO */
    char path[PATH_MAX];
    char draft[PATH_MAX + 32]; /* the unfinished file's name; empty while it has none */
};

/* Tells beforehand whether `path` could be written, and leaves no trace. */
int output_check(const char *path, struct error *error);

/* After a successful open, call exactly one of output_commit and output_abandon. */
int output_open(struct output *output, const char *path, struct error *error);
int output_write(struct output *output, const void *bytes, size_t size, struct error *error);
int output_commit(struct output *output, struct error *error);
void output_abandon(struct output *output);

enum {
    OUTPUT_BATCH = 256 << 10
};
/* Writes and empties the buffer once it holds `least` bytes. Fails if the buffer has failed. */
int output_drain(struct output *output, struct buffer *pending, size_t least, struct error *error);

/* All the steps at once. A buffer that has failed is reported as lack of memory. */
int output_save(const char *path, const struct buffer *content, struct error *error);

/* For generated names, which never overwrite: saves as STEM ENDING, or else as STEM-2 ENDING and
 * so on, and returns the name in `path`. */
int output_save_new(const char *stem, const char *ending, const struct buffer *content,
                    char path[PATH_MAX], struct error *error);
