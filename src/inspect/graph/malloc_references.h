/* Finds the words in malloc's blocks that point into other blocks. */
#pragma once

#include "inspect/graph/heap_graph.h"
#include "inspect/remote_memory.h"

/* Fills in the graph's references, on several threads if the heap is large. Returns 0, -E2BIG past
 * MAX_REFERENCES, or another negative errno. */
int malloc_references_find(struct heap_graph *graph, const struct remote_memory *memory,
                           bool foreign_allocator);
