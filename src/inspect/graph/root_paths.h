/* The shortest path from a root to each reachable block. */
#pragma once

#include "inspect/graph/block_sites.h"

struct path_step {
    uint32_t length; /* in blocks, this one included; 0 if it is unreachable */
    uint32_t root;
    uint32_t earlier; /* the nearest block on the path from another site, or NO_BLOCK */
};

/* Returns a step for each block, to be freed, or NULL. The sites must be grouped. */
struct path_step *root_paths_find(const struct block_sites *sites);

/* Appends "global cache -> table_new -> entry_new x1,200 -> copy_key". The middle of a long path is
 * left out. */
void root_path_put(struct buffer *out, const struct block_sites *sites,
                   const struct path_step *steps, uint32_t block);
