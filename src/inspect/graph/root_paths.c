#include "inspect/graph/root_paths.h"

#include "base/large_array.h"
#include "base/units.h"
#include "inspect/graph/lookahead.h"

enum {
    MAX_SITES_SHOWN = 8
};

/* Roots are in order of kind, so of two equal paths the one from a global wins. */
static size_t start_at_roots(const struct heap_graph *graph, struct path_step *steps,
                             uint32_t *queue)
{
    size_t count = 0;
    for (size_t root = 0; root < graph->roots.count; root++) {
        struct targets targets = root_targets(graph, &graph->roots.items[root]);
        for (size_t i = 0; i < targets.count; i++) {
            if (!steps[targets.blocks[i]].length) {
                steps[targets.blocks[i]] = (struct path_step){1, root, NO_BLOCK};
                queue[count++] = targets.blocks[i];
            }
        }
    }
    return count;
}

struct path_step *root_paths_find(const struct block_sites *sites)
{
    const struct heap_graph *graph = sites->graph;
    struct path_step *steps = large_array(graph->blocks.count, sizeof *steps);
    uint32_t *queue = large_array(graph->blocks.count, sizeof *queue);
    if (!steps || !queue) {
        free(steps);
        free(queue);
        return NULL;
    }

    size_t count = start_at_roots(graph, steps, queue);
    for (size_t next = 0; next < count; next++) {
        uint32_t block = queue[next], group = block_group(sites, block);
        uint32_t later = look_ahead(graph, block);
        __builtin_prefetch(&steps[later]);
        __builtin_prefetch(&graph->blocks.items[later]);
        struct path_step step = steps[block];
        struct targets targets = block_targets(graph, block);
        for (size_t i = 0; i < targets.count; i++) {
            uint32_t target = targets.blocks[i];
            if (steps[target].length)
                continue;
            uint32_t earlier = block_group(sites, target) == group ? step.earlier : block;
            steps[target] = (struct path_step){step.length + 1, step.root, earlier};
            queue[count++] = target;
        }
    }
    free(queue);
    return steps;
}

static void put_run(struct buffer *out, const struct block_sites *sites, uint32_t block,
                    uint32_t length)
{
    const struct site_group *group = &sites->groups.items[block_group(sites, block)];
    buffer_printf(out, " -> %s", profile_text(sites->profile, group->type));
    if (!group->type)
        place_put_name(out, sites->profile, &group->place);
    if (length > 1)
        buffer_printf(out, " x%s", format_count(length).text);
}

void root_path_put(struct buffer *out, const struct block_sites *sites,
                   const struct path_step *steps, uint32_t block)
{
    root_put_label(out, &sites->graph->roots.items[steps[block].root]);
    uint32_t run_ends[MAX_SITES_SHOWN];
    size_t runs = 0;
    for (; block != NO_BLOCK && runs < MAX_SITES_SHOWN; block = steps[block].earlier)
        run_ends[runs++] = block;

    uint32_t done = block == NO_BLOCK ? 0 : steps[block].length;
    if (done)
        buffer_printf(out, " -> (%s more)", format_count(done).text);
    while (runs--) {
        put_run(out, sites, run_ends[runs], steps[run_ends[runs]].length - done);
        done = steps[run_ends[runs]].length;
    }
}
