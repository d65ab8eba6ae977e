/* A process's tracking begins at the tracker's first use, and again after each fork. */
#pragma once

#include "tracker/storage.h"

enum life_stage {
    STAGE_NEW,
    STAGE_STARTING,
    STAGE_TRACKING,
    STAGE_UNTRACKED
};

/* The kernel zeroes this page in a forked child, even one that runs no fork handlers. */
union life_page {
    _Atomic uint32_t stage;
    _Alignas(PAGE_BYTES) char page[PAGE_BYTES];
};
extern INTERNAL union life_page life_page;

struct life {
    uint32_t ledger_number; /* 1, and one more in each generation of forked children */
    uint32_t depth;
    bool uses_shadow; /* malloc started out exact */
    _Atomic uint32_t unloads;
};
extern INTERNAL struct life life;

/* What the preload knows of the host's malloc. It sets this before it uses the tracker. */
struct hooked_malloc {
    bool present, hidden, foreign;
    uintptr_t allocator_address;
    const char *own_blocks; /* which the filter must never rule out */
    size_t own_size;
};
extern INTERNAL struct hooked_malloc hooked_malloc;

/* Starts tracking if it has not been tried. True if the process is tracked. */
bool life_start(void);

/* Returns the new heap's index, -EEXIST or -ENOSPC. */
int life_add_heap(const char *name, enum heap_backing backing, enum heap_mode mode,
                  uint64_t interval);

ALWAYS_INLINE bool is_tracking(void)
{
    return load_plain(&life_page.stage) == STAGE_TRACKING;
}
