/* The payload of REAL, the recent allocations:
 *     header  u1 header size, u1 entry size, u1 frame size, u2 entries, u4 offset of the names,
 *             u2 class names, u2 method names, u2 file names
 *     entry   u4 size, u2 thread, u2 class, u1 depth; then its frames, innermost first
 *     frame   u2 class, u2 method, u2 file, s2 line
 *     names   the three tables of strings, one after another
 * Entries go newest first. A reader skips what follows the fields that it knows. */
#pragma once

#include "protocol/ddm.h"

enum {
    RECENT_MAX_ENTRIES = UINT16_MAX,
    RECENT_MAX_DEPTH = UINT8_MAX,
    RECENT_ENTRY_SIZE = 9,
    RECENT_FRAME_SIZE = 8,
};

enum recent_table {
    RECENT_CLASSES,
    RECENT_METHODS,
    RECENT_FILES,
    RECENT_TABLES,
};

struct recent_writer {
    struct buffer *out;
    size_t start;
    uint16_t entries;
    struct buffer tables[RECENT_TABLES];
    uint16_t counts[RECENT_TABLES];
    bool clamped; /* a size was cut, or a table ran over */
};

void recent_begin(struct recent_writer *writer, struct buffer *out);
/* Returns the name's index. Those that do not fit the table share its last entry. */
uint16_t recent_add_name(struct recent_writer *writer, enum recent_table table, const char *name);
/* Append `depth` frames after each entry. */
void recent_put_entry(struct recent_writer *writer, uint64_t size, uint32_t thread, uint16_t type,
                      uint8_t depth);
/* `line` is negative if it is unknown. */
void recent_put_frame(struct buffer *out, const uint16_t names[RECENT_TABLES], int64_t line);
void recent_end(struct recent_writer *writer);

struct recent_reader {
    struct cursor cursor; /* fails if anything is cut short or out of range */
    uint16_t entries;
    uint8_t entry_size, frame_size;
    char **names[RECENT_TABLES]; /* as DDMS shows them: "[I" is "int[]" */
    uint16_t counts[RECENT_TABLES];
};

struct recent_entry {
    uint32_t size;
    uint16_t thread;
    const char *type;
    uint8_t depth;
};

/* Close it even after a failure. Take `entries` entries, and after each its frames. */
bool recent_open(struct recent_reader *reader, struct cursor payload);
struct recent_entry recent_take_entry(struct recent_reader *reader);
struct ddm_frame recent_take_frame(struct recent_reader *reader);
void recent_close(struct recent_reader *reader);
