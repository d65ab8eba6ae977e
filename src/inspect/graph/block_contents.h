/* Reads the memory in which a heap's blocks lie. */
#pragma once

#include "inspect/graph/heap_graph.h"
#include "inspect/remote_memory.h"

/* Visits the memory of the blocks from `first` up to `past`, with `margin` bytes around each.
 * Blocks that lie close together come in one piece, with whatever is between them.
 * No piece ends inside a word. */
int read_block_pieces(struct piece_reader *reader, const struct block_table *blocks, uint32_t first,
                      uint32_t past, uint64_t margin);

/* Sets graph->contents_fd. The copy goes to a nameless file on disk, so that the process can run on
 * while a client takes the dump at its own pace. */
int heap_graph_copy_contents(struct heap_graph *graph, const struct remote_memory *memory,
                             struct error *error);
