/* The tracker as a runtime's library sees it. The preload exports a function that returns it, as
 * TRACKER_SYMBOL; a library that finds none there uses the copy that it was linked with.
 * Every function is thread-safe, keeps errno, and ignores a heap that does not exist. */
#pragma once

#include "tracker/settings.h"
#include "tracker/x86_64.h"

#include <stdbool.h>
#include <stddef.h>

#define TRACKER_SYMBOL "heapwire_tracker_1"

struct allocation {
    const void *block;
    size_t size;
    struct caller caller;   /* a pc of 0 leaves the native stack out */
    uint32_t type;          /* from intern_type, or 0 */
    const uint32_t *frames; /* from intern_frame, innermost first; they go inside the native ones */
    size_t frame_count;
    bool presampled; /* the runtime's own sampler picked it at the heap's interval: skip `wants` */
};

/* What a heap wants to be told. It lies in the ledger, where clients change it, and stays at
 * the same address for the life of the process and its forked children. */
struct heap_control {
    _Atomic uint32_t in_use; /* 0 while it is off and holds no block: then nothing need be told */
    uint32_t heap;
    _Atomic uint32_t mode;    /* enum heap_mode */
    _Atomic uint32_t changes; /* raised whenever `bytes_until_wanted` may have changed */
    _Atomic uint64_t interval;
};

/* Returns where the block is now, or NULL if it died. */
typedef const void *block_locator(void *context, const void *block);

struct tracker_api {
    /* These return an index or id that stays valid in a forked child, or a negative errno:
     * for a heap, -EEXIST if its name is taken and -ENOSPC if there are MAX_HEAPS. */
    int (*heap_new)(const char *name, enum heap_backing backing, enum heap_mode mode,
                    uint64_t interval);
    int (*intern_type)(const char *name);
    int (*intern_frame)(const char *function, const char *file, uint32_t line);

    const struct heap_control *(*control)(uint32_t heap);
    void (*set_mode)(uint32_t heap, enum heap_mode mode, uint64_t interval);

    /* Counts `size` bytes off this thread's way to the next sample. True if the allocation is
     * wanted, because it is a sample, the heap is exact or recent allocations are being
     * recorded: gather its frames and call `record` next. */
    bool (*wants)(uint32_t heap, size_t size);
    void (*record)(uint32_t heap, const struct allocation *allocation);
    void (*freed)(uint32_t heap, const void *block);

    /* For a bump allocator: how many bytes this thread can hand out before one must go through
     * `wants`, and then how many of those it did hand out. */
    size_t (*bytes_until_wanted)(uint32_t heap);
    void (*passed)(uint32_t heap, size_t bytes);

    /* Asks after every recorded block of the heap. No thread may use the heap meanwhile. */
    void (*sweep)(uint32_t heap, block_locator *locate, void *context);

    /* While muted, this thread adds nothing to the lists, and so can read them undisturbed. */
    void (*mute_lists)(bool muted);
    void (*count_loss)(enum tracker_loss loss);

    /* Zeroed ledger memory, never taken back, that a reader reaches with ledger_span(*offset).
     * A forked child has none of it: `ledger_number` is different there. */
    void *(*share)(size_t size, uint64_t *offset);
    void (*set_runtime_offset)(uint64_t offset);
    uint32_t (*ledger_number)(void);
    /* Maps the first `size` bytes of the ledger once more, for ledger_reader_over. NULL if not. */
    void *(*view)(size_t size);
};

extern const struct tracker_api tracker_api;

/* Whoever links the tracker defines these two. They run at its first use, and `tracker_publish`
 * again in each forked child, possibly inside malloc. */

/* Fills in the settings. False leaves the process untracked. */
bool tracker_configure(struct tracker_settings *settings);
/* Takes over the descriptor of a new ledger, or hears the negative errno that prevented one.
 * False leaves the process untracked. */
bool tracker_publish(int ledger_fd);
