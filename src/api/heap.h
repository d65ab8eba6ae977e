/* A heap's handle is the address of its control words, so that the test for a heap that is
 * switched off needs one load. What else the library knows of a heap is kept by its index. */
#pragma once

#include "api/library.h"

_Static_assert(offsetof(struct heap_control, in_use) == 0, "heapwire_heap_active reads this");

struct heap_state {
    struct heapwire_heap_options options;
    _Atomic uint32_t changes_told; /* to the `switched` callback */
    _Atomic bool named;            /* made by heapwire_heap_new; set last */
};

extern struct heap_state heap_states[MAX_HEAPS];

static inline const struct heap_control *heap_control(const struct heapwire_heap *heap)
{
    return (const struct heap_control *)heap;
}

static inline uint32_t heap_index(const struct heapwire_heap *heap)
{
    return heap_control(heap)->heap % MAX_HEAPS;
}
