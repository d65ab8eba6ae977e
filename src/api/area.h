/* The runtime area of this process's ledger. A forked child has a new ledger, so it gets a new
 * area at its first use, with the same heaps and collectors and none of their figures. */
#pragma once

#include "api/library.h"

struct area {
    struct runtime_area *shared;
    struct visit_stream *streams[MAX_HEAPS];
};

/* NULL if the ledger has no room for it. Do not hold the library's lock. */
const struct area *area_current(void);

/* Hold the lock for these. */

/* Offers the callbacks in the heap's options to servers. */
void area_add_heap(uint32_t index);
/* Returns the collector's index, or a negative errno. */
int area_add_collector(const char *name);
