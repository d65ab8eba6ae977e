/* The dominator tree of a heap graph: a vertex dominates those that every path from the top must
 * pass it to reach, which are what freeing it would let go.
 *
 * The vertices are the blocks, then the roots, then one top that refers to every root. */
#pragma once

#include "inspect/graph/heap_graph.h"

/* Both arrays are indexed by rank. The top has rank 0, a dominator ranks before what it dominates,
 * and unreachable blocks have no rank. */
struct dominators {
    size_t count;
    uint32_t *vertices;
    uint32_t *dominators; /* the rank of the nearest one */
};

/* False if memory ran out. Free `out` either way. */
bool dominators_find(const struct heap_graph *graph, struct dominators *out);
void dominators_free(struct dominators *tree);
