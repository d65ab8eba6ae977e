/* The top rows are roots. The blocks of one site that one row dominates make a row under it, unless
 * that row or one shortly above it has the same site: then they join that row, which is how a list
 * or a tree, even of several kinds of node, comes to take one line for each kind. */
#include "inspect/graph/retainer_rows.h"

#include "base/large_array.h"
#include "base/map.h"
#include "base/parallel.h"
#include "inspect/graph/dominators.h"
#include "inspect/graph/root_paths.h"
#include "profile/retainers.h"

enum {
    FOLDING_REACH = 16, /* rows */
    PREFETCH_DISTANCE = 16,
};

/* Rows are known by number, from 1. Until the rows are final, `label` holds the number of a root or
 * a group, and `path` the number of the row's block that is nearest to a root. */

struct placement {
    uint32_t row;
    uint32_t chain; /* how many of its dominators are in that row, itself included */
    uint32_t above; /* the rank of its nearest dominator in another row */
};

struct summary {
    const struct block_sites *sites;
    struct dominators tree;
    struct path_step *steps;
    struct placement *placements; /* by rank */
    struct map rows;              /* by parent row and label */
    uint64_t latest_key;          /* neighbours in rank mostly look for the same row */
    uint32_t latest_row;
};

static struct profile_retainer *row_numbered(const struct summary *summary, uint32_t number)
{
    return &summary->sites->heap->retainers.items[number - 1];
}

static uint32_t row_to_join(const struct summary *summary, uint32_t row, uint32_t group)
{
    for (size_t reach = 0; row && reach < FOLDING_REACH; reach++) {
        const struct profile_retainer *above = row_numbered(summary, row);
        if (above->parent && above->label == group)
            return row;
        row = above->parent;
    }
    return 0;
}

/* Returns 0 if memory ran out. */
static uint32_t row_under(struct summary *summary, uint32_t parent, uint32_t label)
{
    uint64_t key = map_pair(parent, label);
    if (summary->latest_row && key == summary->latest_key)
        return summary->latest_row;
    uint32_t *row = map_slot(&summary->rows, key);
    if (!row)
        return 0;
    if (!*row)
        *row = row_to_join(summary, parent, label);
    struct profile_heap *heap = summary->sites->heap;
    if (!*row && vec_push(&heap->retainers, (struct profile_retainer){parent, label, .path = 0}))
        *row = heap->retainers.count;
    summary->latest_key = key;
    return summary->latest_row = *row;
}

/* Each root has two labels: for what it alone holds, and for what it is merely nearest to. */
static uint32_t root_label(uint32_t root, bool shared)
{
    return root * 2 + shared;
}

static struct placement place_under(const struct summary *summary, uint32_t dominator, uint32_t row)
{
    const struct placement *placements = summary->placements;
    if (placements[dominator].row == row)
        return (struct placement){row, placements[dominator].chain + 1,
                                  placements[dominator].above};

    uint32_t chain = 0;
    if (row < placements[dominator].row) {
        uint32_t rank = dominator;
        for (size_t reach = 0; reach < FOLDING_REACH && placements[rank].row != row; reach++)
            rank = placements[rank].above;
        chain = placements[rank].row == row ? placements[rank].chain : 0;
    }
    return (struct placement){row, chain + 1, dominator};
}

static bool place_block(struct summary *summary, uint32_t rank, uint32_t block)
{
    uint32_t dominator = summary->tree.dominators[rank];
    uint32_t parent = summary->placements[dominator].row;
    if (!dominator)
        parent = row_under(summary, 0, root_label(summary->steps[block].root, true));
    uint32_t number = parent ? row_under(summary, parent, block_group(summary->sites, block)) : 0;
    if (!number)
        return false;
    summary->placements[rank] = place_under(summary, dominator, number);

    struct profile_retainer *row = row_numbered(summary, number);
    if (!row->objects++ || summary->steps[block].length < summary->steps[row->path].length)
        row->path = block;
    row->bytes += block_size(&summary->sites->graph->blocks, block);
    row->chain_length = MAX(row->chain_length, summary->placements[rank].chain);
    return true;
}

static bool place_vertices(struct summary *summary)
{
    size_t blocks = summary->sites->graph->blocks.count;
    summary->placements = large_array(summary->tree.count, sizeof *summary->placements);
    bool placed = summary->placements;
    for (size_t rank = 1; placed && rank < summary->tree.count; rank++) {
        uint32_t vertex = summary->tree.vertices[rank];
        size_t later =
            summary->tree.vertices[MIN(rank + PREFETCH_DISTANCE, summary->tree.count - 1)];
        if (later < blocks) {
            __builtin_prefetch(&summary->steps[later]);
            __builtin_prefetch(&summary->sites->graph->blocks.items[later]);
        }
        if (vertex < blocks) {
            placed = place_block(summary, rank, vertex);
        } else {
            summary->placements[rank].row =
                row_under(summary, 0, root_label(vertex - blocks, false));
            placed = summary->placements[rank].row;
        }
    }
    return placed;
}

static void total_rows(const struct summary *summary)
{
    const struct block_sites *sites = summary->sites;
    for (size_t number = sites->heap->retainers.count; number; number--) {
        struct profile_retainer *row = row_numbered(summary, number);
        row->retained_objects += row->objects;
        row->retained_bytes += row->bytes;
        if (!row->parent)
            continue;
        struct profile_site site = site_numbered(sites, block_site(sites, row->path));
        row->stack = site.stack;
        row->type = site.type;
        row_numbered(summary, row->parent)->retained_objects += row->retained_objects;
        row_numbered(summary, row->parent)->retained_bytes += row->retained_bytes;
    }
}

static bool word_rows(const struct summary *summary)
{
    const struct block_sites *sites = summary->sites;
    struct buffer text = {0};
    VEC_EACH (row, &sites->heap->retainers) {
        text.size = 0;
        if (row->parent) {
            root_path_put(&text, sites, summary->steps, row->path);
        } else {
            root_put_label(&text, &sites->graph->roots.items[row->label / 2]);
            buffer_printf(&text, "%s", row->label % 2 ? ", shared with other roots" : "");
        }
        string_id words =
            text.failed ? 0 : profile_string_sized(sites->profile, (char *)text.data, text.size);
        row->label = row->parent ? 0 : words;
        row->path = row->parent ? words : 0;
    }
    bool worded = !text.failed;
    buffer_free(&text);
    return worded;
}

struct walk {
    struct summary *summary;
    bool for_paths;
    bool done;
};

static void *walk_graph(void *context)
{
    struct walk *walk = context;
    struct summary *summary = walk->summary;
    walk->done = walk->for_paths ? (summary->steps = root_paths_find(summary->sites)) != NULL
                                 : dominators_find(summary->sites->graph, &summary->tree);
    return NULL;
}

static bool find_paths_and_dominators(struct summary *summary)
{
    struct walk walks[] = {{summary, .for_paths = true}, {summary, .for_paths = false}};
    work_in_parallel(walk_graph, walks, COUNT_OF(walks), sizeof *walks);
    return walks[0].done && walks[1].done;
}

bool retainers_report(const struct block_sites *sites, const char *site)
{
    struct summary summary = {.sites = sites};
    bool done = find_paths_and_dominators(&summary) && place_vertices(&summary);
    if (done)
        total_rows(&summary);
    done = done && (!site || retainers_narrow(sites->profile, sites->heap, site)) &&
           retainers_keep_largest(sites->heap, MAX_RETAINERS) && word_rows(&summary);
    if (!done)
        vec_free(&sites->heap->retainers);

    dominators_free(&summary.tree);
    free(summary.steps);
    free(summary.placements);
    map_free(&summary.rows);
    return done;
}
