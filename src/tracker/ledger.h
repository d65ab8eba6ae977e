/* The layout of a ledger: the memory file that a host writes and its parent reads.
 * It holds offsets, never pointers, and nothing in it is ever moved or given back. A writer fills
 * in an entry and then publishes it with one store, so a host killed at any moment leaves a ledger
 * that is off by one operation for each thread at most. */
#pragma once

#include "tracker/settings.h"
#include "tracker/tracker.h"

#include <stdatomic.h>

#define LEDGER_MAGIC UINT64_C(0x3130726567646c68) /* "hldger01": change it with the layout */
#define LEDGER_FILE_NAME "heapwire-ledger"
#define LEDGER_MAX_BYTES (UINT64_C(1) << 42)
#define CACHE_LINE 64

/* An array that grows without moving: each chunk is twice as long as the one before. */
enum {
    ARRAY_FIRST_BITS = 6,
    ARRAY_CHUNKS = 24
};

struct ledger_array {
    _Atomic uint32_t count;
    uint64_t chunks[ARRAY_CHUNKS];
};

struct array_position {
    uint32_t chunk, index;
};

static inline uint64_t array_chunk_length(uint32_t chunk)
{
    return UINT64_C(1) << (ARRAY_FIRST_BITS + chunk);
}

static inline struct array_position array_position(uint32_t index)
{
    uint64_t shifted = index + array_chunk_length(0);
    uint32_t chunk = 63 - (uint32_t)__builtin_clzll(shifted) - ARRAY_FIRST_BITS;
    return (struct array_position){chunk, (uint32_t)(shifted - array_chunk_length(chunk))};
}

/* Entry 0 of each is unused, so that 0 can mean "none". */
enum ledger_table {
    TABLE_MODULES,      /* struct ledger_module */
    TABLE_FRAMES,       /* struct ledger_frame */
    TABLE_NODES,        /* struct ledger_node */
    TABLE_THREADS,      /* the offset of a struct ledger_thread */
    TABLE_TALLY_CHUNKS, /* struct ledger_tally_chunk */
    TABLE_LEAVES,       /* struct ledger_leaf */
    TABLE_RANGES,       /* struct ledger_range */
    TABLE_COUNT,
};

/* Two strings, each ended by a NUL: a function, type or path, and then a file. */
struct ledger_text {
    uint32_t size; /* of `bytes` */
    uint32_t line;
    char bytes[];
};
enum {
    MAX_TEXT_BYTES = 4096
}; /* for each string, with its NUL */

struct ledger_module {
    uint64_t bias, start, end;
    uint64_t path;     /* the offset of a text */
    uint64_t link_map; /* 0 while it is unloaded */
    uint32_t build_id_size;
    uint8_t build_id[32];
};

/* A place is what a frame stands for, in one word: a return address, or a kind and a number. */
enum place_kind {
    PLACE_NATIVE,
    PLACE_NAMED,      /* a runtime's frame */
    PLACE_LABEL,      /* ends the stack of a block that has a type, or is not malloc's */
    PLACE_TRUNCATED,  /* stands for the outer frames that were left out */
    PLACE_INCOMPLETE, /* stands for the outer frames that could not be found */
};
enum {
    PLACE_KIND_SHIFT = 56,
    PLACE_HEAP_SHIFT = 32
};

static inline uint64_t place_of(enum place_kind kind, uint64_t number)
{
    return (uint64_t)kind << PLACE_KIND_SHIFT | number;
}

struct ledger_frame {
    uint64_t place;
    uint64_t text; /* the offset of a named frame's text or a label's type */
    uint32_t module;
    uint32_t next; /* in the host's hash chain */
};

/* Node 0 is the root. A parent precedes its children, which form a search tree of their own: each
 * step down it follows the next bit of the frame that is sought. */
struct ledger_node {
    uint32_t parent, frame;
    _Atomic uint32_t first_child, siblings[2];
};

/* One thread's counts for one node. Only that thread writes them: it books a block that another
 * thread allocated in a tally of its own, so a node's figures are the sum over its tallies. */
struct ledger_tally {
    uint64_t allocations, allocated_bytes;
    int64_t live_objects, live_bytes;
    uint64_t temporary;
    int64_t peak_bytes;   /* live_bytes as it was at peak `peak_number` */
    uint32_t peak_number; /* if it is not the heap's, nothing has changed since the heap's peak */
    uint32_t node;        /* 0: unused, or the empty stack of malloc */
    uint64_t key;         /* the host's hash of the stack, or 0 */
};

enum {
    TALLY_ID_BITS = 24,
    TALLY_CHUNK_BITS = 8,
    TALLIES_PER_CHUNK = 1 << TALLY_CHUNK_BITS
};

/* A tally's id is its chunk's index and then its own. */
struct ledger_tally_chunk {
    uint64_t offset;
    uint32_t thread;
    _Atomic uint32_t count;
};

/* One thread's counts for one heap. */
struct ledger_usage {
    uint64_t allocated_bytes, temporary;
    int64_t live_objects, live_bytes;
    uint64_t size_counts[SIZE_CLASSES];
};

/* The next thread to start takes over the record of one that ended, counts included. */
struct ledger_thread {
    uint64_t thread_pointer;
    uint32_t tid;
    _Atomic uint32_t ended;
    _Atomic uint32_t reallocating; /* a block is in neither its old nor its new place */
    uint64_t inherited_allocations, inherited_bytes;
    struct ledger_usage usage[MAX_HEAPS];
};

/* The shadow map gives each 32 bytes of malloc's address space one 32-bit cell, since no two of
 * glibc's blocks are closer than that. A block's cell holds its tally, its size, and the bit of its
 * address that the cell's position does not tell. A long size goes in the next cell, shifted to
 * leave CELL_BLOCK clear. Another allocator's blocks may be closer, and are sorted into separate
 * leaves by the bits below 32, which a leaf's `address` then has too. */
enum {
    LEAF_BITS = 20,
    GRANULE_BITS = 5,
    LEAF_CELLS = 1 << (LEAF_BITS - GRANULE_BITS),
    LEAF_BYTES = LEAF_CELLS * sizeof(uint32_t) + PAGE_BYTES, /* the last block may need one more */
    HALF_GRANULE = 1 << (GRANULE_BITS - 1),
    CELL_BLOCK = 1,
    CELL_UPPER_HALF = 2,
    CELL_SIZE_SHIFT = 2,
    CELL_LONG_SIZE = 63,
    CELL_TALLY_SHIFT = 32 - TALLY_ID_BITS,
    SHADOW_SIZE_BITS = 31,
};

struct ledger_leaf {
    uint64_t address;
    uint64_t offset;
};

static inline uint64_t cell_size(const uint32_t *cell, uint32_t first)
{
    /* Without a branch, which mixed sizes would mispredict. */
    uint32_t size = (first >> CELL_SIZE_SHIFT) & CELL_LONG_SIZE;
    uint32_t long_size = *(const volatile uint32_t *)&cell[1] >> 1;
    return size == CELL_LONG_SIZE ? long_size : size;
}

/* A block that is not in the shadow map: a sample, a mapping, or one of a named heap. */
struct ledger_entry {
    uint64_t address; /* 0: unused */
    uint64_t size;
    uint64_t bytes; /* what it stands for */
    uint32_t objects;
    uint32_t tally : TALLY_ID_BITS;
    uint32_t is_sample : 1;
};

static inline struct ledger_entry exact_entry(uint64_t address, uint64_t size, uint32_t tally)
{
    return (struct ledger_entry){address, size, size, 1, tally, false};
}

static inline void entry_publish(struct ledger_entry *slot, const struct ledger_entry *entry)
{
    struct ledger_entry unpublished = *entry;
    unpublished.address = 0;
    *slot = unpublished;
    atomic_signal_fence(memory_order_seq_cst);
    slot->address = entry->address;
}

struct ledger_range {
    struct ledger_entry entry;
    uint32_t children[2];
    uint64_t added; /* by ranges_clock */
};

enum {
    TABLE_SHARDS = 16,
    SHARD_BITS_MASK = CACHE_LINE - 1
};

/* A thread keeps up to this much of its live bytes to itself, which bounds the peak's error. */
enum {
    MAX_UNPUBLISHED_BYTES = 32 * 1024,
    PEAK_SLACK_SHIFT = 12
};

struct ledger_heap {
    _Alignas(CACHE_LINE) _Atomic int64_t published_bytes;
    _Atomic int64_t watermark; /* the live bytes beyond which the peaks need a look */
    _Atomic int64_t recent_peak_bytes;
    _Atomic int64_t peak_bytes;
    _Atomic uint32_t peak_number;

    _Alignas(CACHE_LINE) _Atomic uint64_t samples;
    _Atomic uint64_t samples_freed, interval_sum, depth_sum;

    _Alignas(CACHE_LINE) struct heap_control control;
    _Atomic uint32_t estimated;
    _Atomic uint32_t has_gaps; /* some blocks went unrecorded */
    uint32_t backing;
    char name[64];
    /* Hash tables of entries: an offset, with the log of the length in its low bits. */
    _Atomic uint64_t shards[TABLE_SHARDS];
};

struct ledger_record {
    _Atomic uint64_t sequence; /* from 1; 0 while it is being written */
    uint64_t size;
    uint32_t node, thread;
};

struct ledger_list {
    _Alignas(CACHE_LINE) _Atomic uint64_t count; /* of records ever offered */
    _Alignas(CACHE_LINE) _Atomic uint32_t capacity;
    _Atomic uint32_t requested; /* raised with each new capacity */
    _Atomic uint32_t applied;   /* the request that `offset` and `count` belong to */
    uint64_t offset;
};

struct ledger_header {
    uint64_t magic;
    /* Raised after any change that threads must notice; they test it on every call. */
    _Atomic uint32_t generation;
    _Atomic uint32_t heap_count;
    uint32_t pid;
    uint32_t forked, malloc_hidden, foreign_allocator;
    uint64_t start_time;
    uint64_t allocator_address;
    uint64_t tracker_address; /* frames in the module that holds it are not shown */
    _Atomic uint64_t runtime_offset;
    char name[256];
    char command[1024];

    _Alignas(CACHE_LINE) _Atomic uint32_t live_threads;
    _Atomic uint32_t most_threads;
    _Atomic uint64_t losses[LOSS_COUNT];
    struct ledger_array tables[TABLE_COUNT];
    struct ledger_list lists[LIST_COUNT];
    struct ledger_heap heaps[MAX_HEAPS];
};

/* These are for both sides: a client steers through the reader, a runtime through the tracker. */

static inline void ledger_announce(struct ledger_header *header)
{
    /* It stays even, so that it cannot wrap round to the odd value of a closed gate. */
    atomic_fetch_add(&header->generation, 2);
}

static inline void ledger_switch_heap(struct ledger_header *header, uint32_t heap,
                                      enum heap_mode mode, uint64_t interval)
{
    struct heap_control *control = &header->heaps[heap].control;
    if (interval)
        control->interval = interval;
    control->mode = mode;
    if (mode == HEAP_SAMPLED)
        header->heaps[heap].estimated = true;
    if (mode != HEAP_OFF)
        control->in_use = true;
    if (mode != HEAP_EXACT)
        header->heaps[heap].has_gaps = true;
    control->changes++;
    ledger_announce(header);
}

static inline void ledger_resize_list(struct ledger_header *header, enum record_list list,
                                      uint32_t capacity)
{
    header->lists[list].capacity = capacity < MAX_LIST_CAPACITY ? capacity : MAX_LIST_CAPACITY;
    header->lists[list].requested++;
    for (uint32_t heap = 0; heap < MAX_HEAPS && heap < header->heap_count; heap++)
        header->heaps[heap].control.changes++;
    ledger_announce(header);
}

static inline uint64_t usage_allocations(const struct ledger_usage *usage)
{
    uint64_t allocations = 0;
    for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++)
        allocations += usage->size_counts[size_class];
    return allocations;
}
