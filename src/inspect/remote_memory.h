/* Reads another process's memory in bulk, and only the pages that it has touched: reading the rest
 * would take as long as the mappings are large, give the process page tables that it had no need
 * of, and wait for ever on a page that userfaultfd supplies. Several threads may share one. */
#pragma once

#include "inspect/maps.h"

enum {
    WINDOW_BYTES = 256 << 10 /* small enough to stay in the cache while it is searched */
};

struct remote_memory {
    pid_t pid;
    pid_t living_tid;
    struct maps maps; /* with their residency */
    int pagemap_fd;
    int memory_fd; /* -1 if we may not read the contents */
};

/* Close it on failure too. */
int remote_memory_open(pid_t pid, struct remote_memory *memory, struct error *error);
void remote_memory_close(struct remote_memory *memory);

/* Words the result of a function below, unless it is 0 or more, and returns it. */
int remote_memory_explain(const struct remote_memory *memory, int result, struct error *error);

/* Reads a little, from pages that are known to be in use. False unless all of it was read. */
bool remote_memory_read(const struct remote_memory *memory, uint64_t address, void *bytes,
                        size_t size);

struct piece {
    uint64_t start, end;
    const uint8_t *bytes; /* aligned as `start` is */
};

/* A nonzero result ends the reading and is its result. */
typedef int piece_visitor(void *context, const struct piece *piece);

struct piece_reader {
    const struct remote_memory *memory;
    piece_visitor *visit;
    void *context;
    uint8_t *window; /* made at the first read; the caller frees it */
};

/* Visits the touched parts of [start, end) in order, whatever their protection, in pieces of at
 * most WINDOW_BYTES. Gives -ESRCH if the process has ended. */
int read_pieces(struct piece_reader *reader, uint64_t start, uint64_t end);

/* How many bytes of [start, end) lie in resident pages. */
uint64_t remote_memory_resident(const struct remote_memory *memory, uint64_t start, uint64_t end);

static inline uint64_t piece_word(const struct piece *piece, uint64_t address)
{
    uint64_t word;
    memcpy(&word, piece->bytes + (address - piece->start), sizeof word);
    return word;
}
