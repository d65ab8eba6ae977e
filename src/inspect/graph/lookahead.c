/* Each block starts with its successor, and takes its hint's hint a few times over. Unlike those of
 * a walk, the reads of one such round do not wait for each other. */
#include "inspect/graph/lookahead.h"

#include "base/large_array.h"
#include "base/parallel.h"

enum {
    DOUBLINGS = 3,
    BLOCKS_IN_CACHE = 1 << 18,
    NEAR_BLOCKS = 1 << 10,
    SAMPLES = 64,
    SAMPLE_STEPS = 64,
    TARGETS_TRIED = 4,
};

/* The first target that leads any further, or else the block itself. */
static inline uint32_t successor(const struct heap_graph *graph, uint32_t block)
{
    struct targets targets = block_targets(graph, block);
    for (size_t i = 0; i < MIN(targets.count, TARGETS_TRIED); i++) {
        if (i + 1 == targets.count || block_targets(graph, targets.blocks[i]).count)
            return targets.blocks[i];
    }
    return block;
}

static bool starts_scattered_list(const struct heap_graph *graph, uint32_t block)
{
    size_t far_steps = 0;
    for (uint32_t step = 0, previous = block; step < SAMPLE_STEPS; step++) {
        uint32_t next = successor(graph, block);
        far_steps += next != previous && MAX(next, block) - MIN(next, block) > NEAR_BLOCKS;
        previous = block;
        block = next;
    }
    return far_steps > SAMPLE_STEPS * 3 / 4;
}

static bool is_worth_it(const struct heap_graph *graph)
{
    size_t count = graph->blocks.count, lists = 0;
    for (size_t i = 0; count > BLOCKS_IN_CACHE && i < SAMPLES; i++)
        lists += starts_scattered_list(graph, count / SAMPLES * i + i);
    return lists >= SAMPLES / 4;
}

struct share {
    const struct heap_graph *graph;
    uint32_t first, past;
    const uint32_t *from;
    uint32_t *to;
};

static void *find_successors(void *context)
{
    const struct share share = *(struct share *)context;
    for (uint32_t block = share.first; block < share.past; block++)
        share.to[block] = successor(share.graph, block);
    return NULL;
}

static void *double_distance(void *context)
{
    const struct share share = *(struct share *)context;
    for (uint32_t block = share.first; block < share.past; block++)
        share.to[block] = share.from[share.from[block]];
    return NULL;
}

static void *fill_hints(void *context)
{
    const struct share share = *(struct share *)context;
    struct lookahead *hints = share.graph->lookahead;
    const uint32_t *first_reference = share.graph->first_reference.items;
    for (uint32_t block = share.first; block < share.past; block++)
        hints[block] = (struct lookahead){share.from[block], first_reference[share.from[block]]};
    return NULL;
}

static void run_round(void *(*work)(void *), struct share whole)
{
    struct share shares[MAX_SHARES];
    size_t blocks = whole.graph->blocks.count, count = count_shares(blocks * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++) {
        shares[i] = whole;
        shares[i].first = blocks * i / count;
        shares[i].past = blocks * (i + 1) / count;
    }
    work_in_parallel(work, shares, count, sizeof *shares);
}

void lookahead_prepare(struct heap_graph *graph)
{
    if (!is_worth_it(graph))
        return;
    size_t count = graph->blocks.count;
    uint32_t *steps = large_array(count, sizeof *steps);
    graph->lookahead = steps ? large_array(count, sizeof *graph->lookahead) : NULL;
    if (graph->lookahead) {
        /* The hints' memory serves as the second array until they are filled in. */
        uint32_t *arrays[] = {steps, (uint32_t *)graph->lookahead};
        run_round(find_successors, (struct share){graph, .to = arrays[DOUBLINGS % 2]});
        for (size_t left = DOUBLINGS; left; left--)
            run_round(double_distance,
                      (struct share){graph, .from = arrays[left % 2], .to = arrays[1 - left % 2]});
        run_round(fill_hints, (struct share){graph, .from = steps});
    }
    free(steps);
}
