/* Checked access to a ledger's contents, for the files that make up the reader.
 * A value in a ledger can change between two reads: copy it, check the copy, and use the copy. */
#pragma once

#include "inspect/ledger_reader.h"
#include "tracker/ledger.h"

#include <pthread.h>

enum {
    MAX_VIEWS = 48
};

struct ledger_reader {
    int fd; /* -1 for a process's own ledger */
    void *(*map_own)(size_t size);
    uint64_t file_size;
    struct ledger_header *header;
    struct ledger_identity identity;

    /* Each view maps more of the file than the one before. All stay until the reader is freed. */
    pthread_mutex_t lock;
    _Atomic unsigned view_count;
    struct {
        char *memory;
        uint64_t size;
    } views[MAX_VIEWS];
};

/* One of the ledger's tables, as long as it was when it was opened. */
struct table_view {
    uint32_t count;
    size_t entry_size;
    const char *chunks[ARRAY_CHUNKS];
};

/* Whether `bytes` could all have been written. Reading more would make the kernel allocate it. */
bool ledger_could_hold(struct ledger_reader *reader, uint64_t bytes);

/* A damaged table comes back shorter. */
struct table_view ledger_table(struct ledger_reader *reader, enum ledger_table table,
                               size_t entry_size);

static inline const void *table_at(const struct table_view *table, uint32_t index)
{
    struct array_position position = array_position(index);
    return table->chunks[position.chunk] + position.index * table->entry_size;
}

/* A text's strings, each at most MAX_TEXT_BYTES - 1 long and not ended. Empty if it is damaged. */
struct text_view {
    const char *first, *second;
    size_t first_size, second_size;
    uint32_t line;
};
struct text_view ledger_text(struct ledger_reader *reader, uint64_t offset);

/* The tallies of one chunk. */
struct tally_view {
    const struct ledger_tally *tallies;
    uint32_t count, thread;
};
struct tally_view ledger_tallies(struct ledger_reader *reader, const struct table_view *chunks,
                                 uint32_t chunk);

/* NULL if there is no such thread. */
const struct ledger_thread *ledger_thread(struct ledger_reader *reader,
                                          const struct table_view *threads, uint32_t id);

/* A count that another thread's frees can take below zero for a moment. */
static inline uint64_t at_least_zero(uint64_t sum)
{
    return (int64_t)sum < 0 ? 0 : sum;
}
