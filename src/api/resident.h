/* Measures how much of some ranges of this process's memory is resident. */
#pragma once

#include "api/heapwire.h"

struct resident_size {
    uint64_t bytes;    /* whole pages, each counted once */
    size_t bad_ranges; /* those left out, because they wrap around or are not all mapped */
};

/* Returns 0 or a negative errno. */
int resident_measure(const struct heapwire_range *ranges, size_t count, struct resident_size *out);
