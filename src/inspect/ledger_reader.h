/* Reads and steers one process's ledger from outside the tracker.
 * The host may be running, dead, or scribbling on it: every index is checked, no lock of the
 * host's is taken, and every loop is bounded. Any thread may call these at any time. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct ledger_reader;

/* Takes over `fd`, on failure too. Refuses a file that is not a sealed ledger of this version. */
int ledger_reader_open(int fd, struct ledger_reader **out, struct error *error);
/* Reads the calling process's own ledger, through tracker_api.view. */
int ledger_reader_over(void *(*view)(size_t size), struct ledger_reader **out, struct error *error);
void ledger_reader_free(struct ledger_reader *reader);

/* What the host said of itself when it made the ledger. */
struct ledger_identity {
    char name[256];     /* the last part of the path that was executed */
    char command[1024]; /* the arguments, joined by spaces */
    uint32_t pid;       /* as the host sees it, which another pid namespace changes */
    bool forked;
    bool malloc_hidden;     /* the executable has its own malloc, so ours is never called */
    bool foreign_allocator; /* malloc is not glibc's */
    uint64_t start_time;    /* Unix time */
};
const struct ledger_identity *ledger_identity(const struct ledger_reader *reader);

/* The queries below take time in proportion to the number of threads at most. */

struct ledger_heap_summary {
    char name[64];
    enum heap_backing backing;
    bool estimated;
    bool incomplete; /* some blocks went unrecorded: it was sampled, off or out of room */
    uint64_t live_bytes, live_objects, peak_bytes, allocated_bytes, temporary;
    uint64_t recent_peak_bytes; /* the most that was live since ledger_restart_recent_peak */
    struct profile_sampling sampling;
};
/* False if there is no heap at this index, which is below MAX_HEAPS. */
bool ledger_heap_summary(struct ledger_reader *reader, uint32_t heap,
                         struct ledger_heap_summary *out);
/* Of a heap that exists; `by_size` may be NULL. It reads many times as much as a summary does. */
uint64_t ledger_count_allocations(struct ledger_reader *reader, uint32_t heap,
                                  uint64_t by_size[SIZE_CLASSES]);
void ledger_restart_recent_peak(struct ledger_reader *reader, uint32_t heap);

/* Changes take effect at each thread's next allocation. An interval of 0 keeps the present one. */
void ledger_set_mode(struct ledger_reader *reader, uint32_t heap, enum heap_mode mode,
                     uint64_t interval);
void ledger_reset_statistics(struct ledger_reader *reader, uint32_t heap);
/* A new capacity empties the list; 0 switches it off. */
void ledger_set_capacity(struct ledger_reader *reader, enum record_list list, uint32_t capacity);
uint32_t ledger_capacity(struct ledger_reader *reader, enum record_list list);

/* Threads get an id, from 1, at their first allocation or free. */
struct ledger_thread_summary {
    uint32_t tid; /* as the host sees it */
    bool ended;
    bool reallocating; /* inside realloc, whose block is in no list meanwhile */
    uint64_t thread_pointer;
    uint64_t allocations, allocated_bytes;
};
uint32_t ledger_thread_count(struct ledger_reader *reader);
bool ledger_thread_summary(struct ledger_reader *reader, uint32_t id,
                           struct ledger_thread_summary *out);

/* The modules that have appeared in stacks, from 1. The list only grows. */
struct ledger_module_summary {
    char path[4096];
    char build_id[65];         /* lower-case hex */
    uint64_t bias, start, end; /* start and end include the bias */
};
uint32_t ledger_module_count(struct ledger_reader *reader);
bool ledger_module_summary(struct ledger_reader *reader, uint32_t id,
                           struct ledger_module_summary *out);

/* The address of the code of the allocator behind malloc. */
uint64_t ledger_allocator_address(struct ledger_reader *reader);
/* How much memory the ledger occupies. In /proc/PID/maps it is /memfd:heapwire-ledger. */
uint64_t ledger_resident_bytes(struct ledger_reader *reader);

/* The area that an embedded runtime shares with the server; 0 if there is none. */
uint64_t ledger_runtime_offset(struct ledger_reader *reader);
/* Maps part of the ledger, writable, until the reader is freed. NULL if it is out of range. */
void *ledger_span(struct ledger_reader *reader, uint64_t offset, uint64_t size);

/* The rest takes time in proportion to the stacks or the blocks. */

struct ledger_block {
    uint64_t address;
    uint64_t size;
    uint64_t weighted_bytes; /* what it stands for; `size` unless it is a sample */
    uint32_t origin;         /* its stack and type: see ledger_origins */
    uint32_t thread;         /* id */
};
typedef VEC(struct ledger_block) ledger_block_list;

/* Hands over a heap's live blocks in batches, by rising address, until `visit` returns nonzero,
 * which is then the result. The blocks are a consistent set only while the host is stopped. */
typedef int ledger_block_visitor(void *context, const struct ledger_block *blocks, size_t count);
int ledger_each_block(struct ledger_reader *reader, uint32_t heap, ledger_block_visitor *visit,
                      void *context, struct error *error);

/* Maps a block's origin to its index in the heap's `sites`, or to NO_SITE. Read the blocks first
 * and the profile after: only an origin that is newer than the profile, or damaged, has none. */
typedef VEC(uint32_t) ledger_origins;
#define NO_SITE UINT32_MAX

static inline uint32_t ledger_site_of(const ledger_origins *origins, uint32_t origin)
{
    return origin < origins->count ? origins->items[origin] : NO_SITE;
}

/* Fills in what the ledger knows of `process`: name, command, start time, `forked`, `problem`,
 * losses and heaps, and the `parts` among sites, lists and threads (id, tid and totals).
 * Native frames stay unnamed. `origins` may be NULL; it needs PART_SITES. */
int ledger_read(struct ledger_reader *reader, unsigned parts, struct profile *profile,
                struct profile_process *process, ledger_origins *origins, struct error *error);
