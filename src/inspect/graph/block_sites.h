/* Says where each block of a graph was allocated, in the terms of a profile. */
#pragma once

#include "inspect/graph/heap_graph.h"
#include "profile/stack.h"

/* The stacks that a reader takes for one site: the same type, from the same place in the code.
 * A recursive function makes the nodes of one tree from thousands of stacks. */
struct site_group {
    stack_id stack; /* one of them */
    string_id type;
    struct place place;
};

struct block_sites {
    const struct heap_graph *graph;
    struct profile *profile;
    struct profile_heap *heap;
    ledger_origins origins;
    /* Filled in by block_sites_group. */
    uint32_t *group_of_site;
    VEC(struct site_group) groups;
};

/* Does what ledger_read does, sites included. Free `sites` on failure too. */
int block_sites_read(struct ledger_reader *reader, const struct heap_graph *graph, unsigned parts,
                     struct profile *profile, struct profile_process *entry,
                     struct block_sites *sites, struct error *error);
/* Name the frames first. False if memory ran out. */
bool block_sites_group(struct block_sites *sites);
void block_sites_free(struct block_sites *sites);

/* An index into heap->sites, or their count if the block's record is damaged. */
static inline uint32_t block_site(const struct block_sites *sites, uint32_t block)
{
    uint32_t site = ledger_site_of(&sites->origins, sites->graph->blocks.items[block].origin);
    return MIN(site, sites->heap->sites.count);
}

static inline uint32_t block_group(const struct block_sites *sites, uint32_t block)
{
    return sites->group_of_site[block_site(sites, block)];
}

static inline struct profile_site site_numbered(const struct block_sites *sites, uint32_t site)
{
    return site < sites->heap->sites.count ? sites->heap->sites.items[site]
                                           : (struct profile_site){0};
}
