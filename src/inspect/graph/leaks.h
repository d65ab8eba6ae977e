/* Finds the blocks that no root reaches. A leak is indirect if another leak refers to it; of a
 * cycle that nothing else refers to, one block is the direct leak. */
#pragma once

#include "inspect/graph/block_sites.h"

/* Hears of a direct leak, whose `owner` is itself, and then of each that it holds.
 * False means that memory ran out, here and below. */
typedef bool leak_visitor(void *context, uint32_t block, uint32_t owner);
bool leaks_visit(const struct heap_graph *graph, leak_visitor *visit, void *context);

/* Fills in sites->heap->leaks. */
bool leaks_report(const struct block_sites *sites);
