/* Fits a heap's stacks into a page.
 *
 * The heaviest nodes of the heap's tree are kept, a node's weight being the shares of the heap
 * that the stacks under it have in their largest measure. Stacks that end in other nodes are added
 * up twice: under the innermost caller that was kept, for the top-down graph, and by site, for the
 * bottom-up graph and the table. So every figure that the page shows is still right. */
#pragma once

#include "web/page_writer.h"

/* Sets "nodes", "stacks", "stackCount" and "shortened" in `object`, in about `budget` bytes of
 * their own and of the writer's tables. Returns how many that was. */
size_t page_put_stacks(struct page_writer *writer, const struct profile_heap *heap, size_t budget,
                       json_t *object);
