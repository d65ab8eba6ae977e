/* Along a list that is scattered over the heap, a walk waits for memory at every block, because it
 * learns of each only from the one before. These hints say which block comes some steps later, so
 * that it can be fetched meanwhile. They change no result. */
#pragma once

#include "inspect/graph/heap_graph.h"

struct lookahead {
    uint32_t block;
    uint32_t first_reference;
};

/* Gives the graph its hints if it has such lists, and if there is memory for them. */
void lookahead_prepare(struct heap_graph *graph);

/* Call it on reaching `block`. Returns the later block, for the walk to fetch its own data. */
static inline uint32_t look_ahead(const struct heap_graph *graph, uint32_t block)
{
    if (!graph->lookahead)
        return block;
    struct lookahead later = graph->lookahead[block];
    __builtin_prefetch(&graph->lookahead[later.block]);
    __builtin_prefetch(&graph->first_reference.items[later.block]);
    __builtin_prefetch(&graph->references.items[later.first_reference]);
    return later.block;
}
