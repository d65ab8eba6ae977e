/* Tells in one load that a block being freed was certainly not recorded.
 * Each byte stands for many addresses and counts down from FILTER_CLEAR as blocks among them are
 * recorded. Zero is final, so a filter that nobody has cleared lets nothing through. */
#pragma once

#include "tracker/common.h"

#include <stdbool.h>

enum {
    FILTER_BYTES = 1 << 16,
    FILTER_SHIFT = 8,
    FILTER_CLEAR = 0xff
};

extern INTERNAL _Atomic uint8_t malloc_filter[FILTER_BYTES];

/* Neighbouring blocks share a cache line of the filter. */
ALWAYS_INLINE uint16_t filter_index(const void *block)
{
    return (uint16_t)((uintptr_t)block >> FILTER_SHIFT);
}

ALWAYS_INLINE bool filter_rules_out(const _Atomic uint8_t *filter, const void *block)
{
    return load_plain(&filter[filter_index(block)]) == FILTER_CLEAR;
}

static inline void filter_pin(_Atomic uint8_t *filter, const void *block)
{
    filter[filter_index(block)] = 0;
}

static inline void filter_count(_Atomic uint8_t *filter, const void *block, int blocks)
{
    _Atomic uint8_t *byte = &filter[filter_index(block)];
    uint8_t old = load_relaxed(byte);
    while (old && !atomic_compare_exchange_weak(byte, &old, (uint8_t)(old - blocks)))
        continue;
}
