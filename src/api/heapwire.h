/* libheapwire: lets a language runtime or a custom allocator show its heaps to heapwire.
 *
 * A function that returns int gives 0, or the id or number that it describes, on success, and a
 * negative errno on failure; heapwire_error then has the words. A NULL where something is needed
 * is -EINVAL, or does nothing if the function returns no status, so a program can carry on with
 * a heap that it failed to make. The library never prints, exits or raises a signal.
 * Any thread may call any function unless its comment says otherwise; signal handlers may not.
 *
 * Zero-initialise option structs: 0 is the default of every field, present and future. */
#ifndef HEAPWIRE_H
#define HEAPWIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

struct event_base;
struct heapwire_collector;
struct heapwire_heap;
struct heapwire_server;
struct heapwire_visitor;

/* One line that says why this thread's latest failing call failed. */
const char *heapwire_error(void);

/* ---- Heaps ---- */

#define HEAPWIRE_DEFAULT_INTERVAL 524288

enum heapwire_mode {
    HEAPWIRE_EXACT,
    HEAPWIRE_SAMPLED,
    HEAPWIRE_OFF /* new blocks go unrecorded; recorded ones are followed until they are freed */
};

/* Where a heap gets its memory, so that no report adds it to the heap that holds it. */
enum heapwire_backing {
    HEAPWIRE_BACKED_BY_OTHER, /* static storage, device memory, direct system calls */
    HEAPWIRE_BACKED_BY_MALLOC,
    HEAPWIRE_BACKED_BY_MMAP
};

struct heapwire_heap_options {
    uint64_t sample_interval; /* mean bytes between samples; 0 tracks every block */
    enum heapwire_backing backing;
    bool off;              /* start switched off, until a client or the program switches it on */
    bool no_native_frames; /* stacks hold only the frames that are passed to heapwire_record */

    /* The runtime's callbacks. Each is optional, and runs only inside heapwire_safe_point. */
    void *context;
    /* The mode or the interval changed, or the recording of recent allocations was switched.
     * Earlier answers of heapwire_bytes_until_sample no longer hold, on any thread. */
    void (*switched)(void *context, enum heapwire_mode mode, uint64_t interval);
    /* A client asks for a collection. */
    void (*collect)(void *context);
    /* A client asks for the heap graph: give the visitor every root and every reference.
     * From the first of those calls to the last, no thread may change the heap. */
    void (*visit)(void *context, struct heapwire_visitor *visitor);

    uint64_t reserved[8];
};

/* Makes a heap that lasts as long as the process. NULL options mean exact tracking. The name has
 * 1 to 63 bytes. -EEXIST if it is taken, as "malloc" and "mmap" are; -ENOSPC past 30 heaps. */
int heapwire_heap_new(const char *name, const struct heapwire_heap_options *options,
                      struct heapwire_heap **out);

/* Finds a heap by name, or gives -ENOENT. Under `heapwire run`, "malloc" and "mmap" are found
 * too: they can be switched and read, but take no blocks. */
int heapwire_heap_find(const char *name, struct heapwire_heap **out);

/* The heap's id in HPIF rows and heap maps. */
int heapwire_heap_id(const struct heapwire_heap *heap);

/* `interval` counts only for HEAPWIRE_SAMPLED, where it must not be 0. */
int heapwire_heap_set_mode(struct heapwire_heap *heap, enum heapwire_mode mode, uint64_t interval);

/* False while a heap is off and holds no recorded block. heapwire_allocated and heapwire_freed
 * begin with this test; make it yourself to save the call. `heap` must not be NULL. */
static inline bool heapwire_heap_active(const struct heapwire_heap *heap)
{
    return __atomic_load_n((const uint32_t *)(const void *)heap, __ATOMIC_RELAXED) != 0;
}

/* ---- Blocks ---- */

/* Call it once the block is yours. The stack starts at the caller. */
void heapwire_allocated(struct heapwire_heap *heap, const void *block, size_t size);

/* Call it before the block can be handed out again. NULL is ignored. A block that is not live is
 * harmless, and an exact heap counts it. */
void heapwire_freed(struct heapwire_heap *heap, const void *block);

/* These return an id above 0, the same for the same arguments, which lasts as long as the process.
 * They copy the text. `file` may be NULL and `line` 0. */
int heapwire_type(const char *name);
int heapwire_frame(const char *function, const char *file, int line);

/* heapwire_allocated for a block that has a type. */
void heapwire_allocated_as(struct heapwire_heap *heap, const void *block, size_t size, int type);

struct heapwire_allocation {
    const void *block;
    size_t size;
    int type;          /* from heapwire_type, or 0 */
    const int *frames; /* from heapwire_frame, innermost first; the native frames call these */
    size_t frame_count;
    /* Optional: __builtin_frame_address(0) of the allocator's own function, which must not be
     * inlined. The stack then starts at that function's caller, and so names the real site. */
    const void *allocator_frame;

    uint64_t reserved[2];
};

/* heapwire_allocated in two steps, so that a runtime walks its stack only when it must.
 * heapwire_wants counts the bytes; if it returns true, call heapwire_record next on that thread. */
bool heapwire_wants(struct heapwire_heap *heap, size_t size);
void heapwire_record(struct heapwire_heap *heap, const struct heapwire_allocation *allocation);

/* For a runtime that has a sampler of its own, with exponential gaps and the heap's interval:
 * records a block that it picked, weighted as a sample. */
void heapwire_record_sample(struct heapwire_heap *heap,
                            const struct heapwire_allocation *allocation);

/* ---- Bump allocators ---- */

/* How many bytes this thread may hand out without telling heapwire: end the thread's buffer there.
 * 0 if every block is wanted, SIZE_MAX if none is. */
size_t heapwire_bytes_until_sample(struct heapwire_heap *heap);

/* Says how many of those bytes the thread did hand out. Call it on entering the slow path, then
 * report the block that did not fit as usual. What is left of the gap carries over. */
void heapwire_bumped(struct heapwire_heap *heap, size_t bytes);

/* ---- Collectors ---- */

/* Runs the heap's callbacks that are due, on this thread. Call it often, wherever they may run.
 * A client whose request meets no safe point within five seconds is told so. */
void heapwire_safe_point(struct heapwire_heap *heap);

/* Asks `locate` about every recorded block: it returns where the block is now, or NULL if it died.
 * No thread may use the heap meanwhile, and `locate` must not call this library. */
void heapwire_sweep(struct heapwire_heap *heap,
                    const void *(*locate)(void *context, const void *block), void *context);

/* Makes a collector that lasts as long as the process. The name has 1 to 63 bytes.
 * -EEXIST if it is taken; -ENOSPC past 32 collectors. */
int heapwire_collector_new(const char *name, struct heapwire_collector **out);

/* Call these around each collection, sweep included. A collector does one at a time. Its end sends
 * heap figures and maps to the clients that asked for them after every collection. */
void heapwire_collection_started(struct heapwire_collector *collector);
void heapwire_collection_ended(struct heapwire_collector *collector);

/* A concurrent collector reports each pause. A collection that reports none is one pause. */
void heapwire_collection_paused(struct heapwire_collector *collector, uint64_t nanoseconds);

struct heapwire_range {
    const void *start;
    size_t size;
};

/* Optional: measures how much of the collector's memory is resident, in whole pages. Call it
 * during a collection, when the most is in use; the largest result is that collection's peak.
 * Ranges may overlap and come in any order. One that is not mapped is counted as bad and left out.
 * `resident_bytes` may be NULL. -EINVAL outside a collection. */
int heapwire_collection_measure(struct heapwire_collector *collector,
                                const struct heapwire_range *ranges, size_t count,
                                uint64_t *resident_bytes);

/* ---- The heap graph ---- */

enum heapwire_root_kind {
    HEAPWIRE_ROOT_GLOBAL,
    HEAPWIRE_ROOT_STACK,
    HEAPWIRE_ROOT_HANDLE,  /* held by native code */
    HEAPWIRE_ROOT_INTERNAL /* held by the runtime itself */
};

/* A visitor lasts until the `visit` callback returns, and serves one thread at a time. Pointers
 * that lead into no block of the heap, NULL among them, are skipped. `name` may be NULL. */
void heapwire_visit_roots(struct heapwire_visitor *visitor, enum heapwire_root_kind kind,
                          const char *name, const void *const *blocks, size_t count);
void heapwire_visit_references(struct heapwire_visitor *visitor, const void *from,
                               const void *const *blocks, size_t count);

/* These take one at a time, and gather them into batches. */
void heapwire_visit_root(struct heapwire_visitor *visitor, enum heapwire_root_kind kind,
                         const char *name, const void *block);
void heapwire_visit_reference(struct heapwire_visitor *visitor, const void *from,
                              const void *block);

/* ---- Reading ---- */

struct heapwire_statistics {
    enum heapwire_mode mode;
    bool estimated;    /* the five totals come, at least in part, from samples */
    uint64_t interval; /* as set */
    uint64_t allocations, allocated_bytes, live_objects, live_bytes, peak_bytes;

    /* Since the latest reset: */
    uint64_t samples, samples_freed;
    double mean_interval, mean_stack_depth;

    uint64_t reserved[8];
};

int heapwire_heap_statistics(struct heapwire_heap *heap, struct heapwire_statistics *out);
int heapwire_heap_reset_statistics(struct heapwire_heap *heap);

/* Bounded lists of single blocks, which all heaps share. They start switched off. */
enum heapwire_list {
    HEAPWIRE_RECENT_ALLOCATIONS, /* sampled or not */
    HEAPWIRE_RECENT_GARBAGE,     /* the latest recorded blocks to die */
    HEAPWIRE_FREQUENT_GARBAGE    /* a uniform sample of all recorded blocks that died */
};

/* A new capacity empties the list, and 0 switches it off. -ERANGE above 4,194,304. */
int heapwire_list_set_capacity(enum heapwire_list list, size_t capacity);

struct heapwire_location {
    const char *function, *file; /* of a runtime's frame; empty for a native one */
    int line;
    const char *module; /* the file that holds a native frame; else empty */
    uint64_t address;   /* inside the call, as addr2line takes it */
};

struct heapwire_block {
    const void *address; /* NULL in a list */
    size_t size;
    int heap_id;
    const char *type;                       /* empty if it has none */
    const struct heapwire_location *frames; /* innermost first */
    size_t frame_count;
};

/* `block` lasts until the function returns. A nonzero result ends the walk and is its result. */
typedef int heapwire_block_reader(void *context, const struct heapwire_block *block);

/* These walk a copy, so `read` may allocate: a list, newest first; a heap's recorded live blocks,
 * by rising address. */
int heapwire_list_read(enum heapwire_list list, heapwire_block_reader *read, void *context);
int heapwire_heap_read(struct heapwire_heap *heap, heapwire_block_reader *read, void *context);

/* Saves a profile of this process, with mode 0600, whole or not at all. It needs no server. */
int heapwire_save(const char *path);

/* ---- The server ---- */

/* Serves the process, on a thread of its own, at the Unix socket that `heapwire ps` and
 * `heapwire adb` find, and on TCP at `address`, "[HOST:]PORT", unless that is NULL.
 * -EADDRINUSE if the port is taken; -EALREADY if the process has a server.
 * Under `heapwire run` the launcher has the Unix socket, so with no address this starts nothing. */
int heapwire_server_new(const char *address, struct heapwire_server **out);

struct heapwire_server_options {
    const char *address;
    /* Networks, as CIDR, whose peers may connect; the list ends with NULL. Without it, only this
     * user and root may, and the address must be on loopback. */
    const char *const *allow;
    /* A libevent loop to serve on. Make and free the server on the thread that runs it. */
    struct event_base *event_base;

    uint64_t reserved[8];
};

int heapwire_server_new_with(const struct heapwire_server_options *options,
                             struct heapwire_server **out);

/* The TCP port, which tells what port 0 picked; 0 if there is none. */
int heapwire_server_port(const struct heapwire_server *server);

/* Closes every socket; tracking goes on. A forked child is not served by its parent's server:
 * it may free the handle, and make a server of its own. */
void heapwire_server_free(struct heapwire_server *server);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
