/* The host's side of the ledger file: creating it, and handing out its memory.
 * The file is mapped a segment at a time, so the host's address space and locked memory follow
 * what is in use. Growing it takes one mremap, a call that malloc makes too. */
#pragma once

#include "tracker/common.h"
#include "tracker/ledger.h"
#include "tracker/lock.h"

#include <pthread.h>

/* The file's first pages are mapped over this object, so the hooks reach the header without a
 * pointer, and read zeros before there is a ledger. */
union header_pages {
    struct ledger_header header;
    _Alignas(PAGE_BYTES) char pages[(sizeof(struct ledger_header) / PAGE_BYTES + 1) * PAGE_BYTES];
};
extern INTERNAL union header_pages header_pages;
#define LEDGER (&header_pages.header)

struct storage {
    /* Guards all additions to the ledger. It is the last lock to be taken; readers need none. */
    struct lock lock;
    uint64_t capacity;
    char *chunks[TABLE_COUNT][ARRAY_CHUNKS];
};
extern INTERNAL struct storage storage;

/* Drops any ledger inherited through fork, except its header, and makes a new one. Returns its
 * descriptor or a negative errno. Fill in `*header`, then call storage_adopt_header. */
int storage_create(struct ledger_header **header);
int storage_adopt_header(int fd);
/* Leaves the process with no ledger, and a header of zeros. */
void storage_abandon(void);

/* For a fork from a signal handler that interrupted the tracker: the child may return from it, and
 * must finish that work in a copy of the ledger. The parent makes one, and each side settles it. */
void storage_copy(void);
/* False if there was none. */
bool storage_settle_copy(bool is_child);

/* Takes the ledger, and all that it will grow by, out of the host's locked memory. */
void storage_unpin(void);

/* Maps the start of the file once more. */
void *storage_view(size_t size);

/* If it fails, carry on as if the ledger were full. */
__attribute__((warn_unused_result)) bool storage_lock(void);
void storage_unlock(void);

/* The next four need the lock, and return NULL or 0 when the ledger is full. */

/* Zeroed memory, aligned to a cache line, or to a page if it is that large. */
void *storage_take(size_t size, uint64_t *offset);
uint64_t storage_take_text(const char *first, const char *second, uint32_t line);
const struct ledger_text *storage_text(uint64_t offset);
/* Returns the entry after a table's last, which table_publish then adds, returning its index. */
void *table_prepare(enum ledger_table table, size_t entry_size);
uint32_t table_publish(enum ledger_table table);

/* storage_take, for a caller that does not hold the lock. */
void *storage_allocate(size_t size, uint64_t *offset);
/* Gives the pages of a large outgrown table back to the system. */
void storage_discard(void *memory, size_t size);

static inline void *table_entry(enum ledger_table table, uint32_t index, size_t entry_size)
{
    struct array_position position = array_position(index);
    return storage.chunks[table][position.chunk] + position.index * entry_size;
}

static inline uint32_t table_count(enum ledger_table table)
{
    return LEDGER->tables[table].count;
}

static inline void count_loss(enum tracker_loss loss)
{
    LEDGER->losses[loss]++;
}
