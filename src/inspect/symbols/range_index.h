/* Finds what covers an address: a symbol, a compilation unit, a function. */
#pragma once

#include "base/vec.h"

#include <stdint.h>

struct address_range {
    uint64_t start, end;
    uint64_t value;
};

/* Zero-initialise it, add the ranges, then sort it. */
typedef VEC(struct address_range) range_index;

/* Leaves out empty ranges, and those of code that the linker discarded and so put at 0 or 1. */
static inline void range_index_add(range_index *index, uint64_t start, uint64_t end, uint64_t value)
{
    if (start > 1 && start < end)
        (void)vec_push(index, (struct address_range){start, end, value});
}

void range_index_sort(range_index *index);

/* The range that holds `address`, or NULL. Of those that start together, it is the last. */
const struct address_range *range_index_find(const range_index *index, uint64_t address);
