/* Binary search for a place, where bsearch finds only a match. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline size_t count_keys_up_to(const void *items, size_t count, size_t item_size,
                                      size_t key_offset, uint64_t limit)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (*(const uint64_t *)((const char *)items + middle * item_size + key_offset) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* How many items of a vector, sorted by the uint64_t member `key`, have one of at most `limit`. */
#define vec_count_up_to(vec, key, limit)                                                           \
    count_keys_up_to((vec)->items, (vec)->count, sizeof *(vec)->items,                             \
                     offsetof(__typeof__(*(vec)->items), key), limit)
