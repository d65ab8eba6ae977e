/* The terms that the tracker, the readers of its ledger and the reports share. */
#pragma once

#include <stdint.h>

enum {
    MAX_HEAPS = 32,
    HEAP_MALLOC = 0, /* a heap's id on the wire is its index plus one */
    HEAP_MMAP = 1,
    MAX_THREADS = 32767, /* at one time; DDM has 15 bits for a thread id */
    SIZE_CLASSES = 65,   /* class n holds sizes of n bits: 0, 1, 2-3, 4-7, ... */
    DEFAULT_DEPTH = 512,
    MAX_DEPTH = 16384,
    DEFAULT_RECENT = 65535,
    MAX_LIST_CAPACITY = 1 << 22,
    DEFAULT_SAMPLE_INTERVAL = 512 * 1024,
};

enum heap_mode {
    HEAP_EXACT,
    HEAP_SAMPLED,
    HEAP_OFF, /* new blocks go unrecorded; recorded ones are still followed until freed */
};

/* Where a heap's memory comes from, so that no report adds a heap to the one that holds it. */
enum heap_backing {
    BACKED_BY_SYSTEM,
    BACKED_BY_MALLOC,
    BACKED_BY_MMAP,
};

/* The bounded lists of single allocations. */
enum record_list {
    LIST_RECENT,           /* the latest allocations, sampled or not */
    LIST_RECENT_GARBAGE,   /* the latest recorded blocks to be freed */
    LIST_FREQUENT_GARBAGE, /* a uniform sample of all recorded blocks that were freed */
    LIST_COUNT,
};

/* Events that make the figures incomplete. Every report shows those that are not zero. */
enum tracker_loss {
    LOSS_UNKNOWN_FREE,    /* of a block that was not live; not counted in forked children */
    LOSS_MISSED_FREE,     /* a block was allocated at an address that was still live */
    LOSS_NESTED_CALL,     /* an allocation in a signal handler that interrupted the tracker */
    LOSS_NO_ROOM,         /* an allocation that the ledger could not hold */
    LOSS_CUT_STACK,       /* the stack tree was full, so only the innermost frames were kept */
    LOSS_BAD_RANGE,       /* a runtime passed a range or a block that makes no sense */
    LOSS_UNTRACKED_CHILD, /* a forked child that could not reach the launcher */
    LOSS_COUNT,
};

/* How tracking starts. All but `depth` can be changed later through the ledger. */
struct tracker_settings {
    uint64_t sample_interval; /* mean bytes between samples of malloc; 0 for exact tracking */
    uint32_t recent_capacity; /* 0: not recording */
    uint32_t depth;
};
