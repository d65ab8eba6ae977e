#include "inspect/graph/leaks.h"

#include "base/large_array.h"
#include "base/map.h"
#include "inspect/graph/lookahead.h"

enum {
    QUEUE_LENGTH = 16
};

enum mark {
    UNSEEN,
    LOST,
    SETTLED, /* reachable, or already reported */
};

struct marker {
    const struct heap_graph *graph;
    uint8_t *marks;
    uint32_t *pending;
    leak_visitor *visit;
    void *context;
};

/* Changes the mark of `start`, and of all that it reaches through blocks with the same mark.
 * Depth first is how most data was built, and so how it lies in memory. Where it is scattered,
 * a short queue after the stack gives the processor time to fetch each block's references. */
static inline bool flood(const struct marker *marker, uint32_t start, enum mark from, enum mark to)
{
    const struct heap_graph graph = *marker->graph; /* a copy, which no store to a mark can alias */
    const uint32_t *first_reference = graph.first_reference.items;
    const uint32_t *references = graph.references.items;
    uint8_t *marks = marker->marks;
    uint32_t *bottom = marker->pending, *top = bottom;
    uint32_t queue[QUEUE_LENGTH];
    size_t taken = 0, queued = 0;
    marks[start] = to;
    for (uint32_t block = start;;) {
        if (from == LOST && !marker->visit(marker->context, block, start))
            return false;
        __builtin_prefetch(&marks[look_ahead(&graph, block)]);
        uint32_t next = NO_BLOCK;
        for (uint32_t first = first_reference[block], i = first_reference[block + 1];
             i-- > first;) {
            uint32_t target = references[i];
            if (marks[target] != from)
                continue;
            marks[target] = to;
            __builtin_prefetch(&first_reference[target]);
            if (next != NO_BLOCK)
                *top++ = next;
            next = target;
        }
        if (next != NO_BLOCK && top == bottom && taken == queued) {
            block = next; /* along a list, there is nothing else to do meanwhile */
            continue;
        }
        if (next != NO_BLOCK)
            *top++ = next;
        while (top > bottom && queued - taken < QUEUE_LENGTH)
            queue[queued++ % QUEUE_LENGTH] = *--top;
        if (taken == queued)
            return true;
        if (queued - taken > QUEUE_LENGTH / 2)
            __builtin_prefetch(
                &references[first_reference[queue[(taken + QUEUE_LENGTH / 2) % QUEUE_LENGTH]]]);
        block = queue[taken++ % QUEUE_LENGTH];
    }
}

/* No flood reaches the start of a later one. So, going through the starts from the last, one that
 * is still unclaimed is reached by no other leak, unless by one in its own cycle. */
static bool visit_unseen(const struct marker *marker)
{
    block_list starts = {0};
    bool done = true;
    uint8_t *end = marker->marks + marker->graph->blocks.count;
    for (uint8_t *at = marker->marks; done && (at = memchr(at, UNSEEN, end - at));) {
        uint32_t block = at - marker->marks;
        done = vec_push(&starts, block) && flood(marker, block, UNSEEN, LOST);
    }
    while (done && starts.count) {
        uint32_t block = starts.items[--starts.count];
        done = marker->marks[block] != LOST || flood(marker, block, LOST, SETTLED);
    }
    vec_free(&starts);
    return done;
}

bool leaks_visit(const struct heap_graph *graph, leak_visitor *visit, void *context)
{
    struct marker marker = {graph, large_array(graph->blocks.count, sizeof(uint8_t)),
                            calloc(graph->blocks.count + 1, sizeof(uint32_t)), visit, context};
    bool done = marker.marks && marker.pending;
    if (done) {
        VEC_EACH (block, &graph->root_targets) {
            if (marker.marks[*block] == UNSEEN)
                flood(&marker, *block, UNSEEN, SETTLED);
        }
        done = visit_unseen(&marker);
    }
    free(marker.marks);
    free(marker.pending);
    return done;
}

struct tally {
    const struct block_sites *sites;
    struct map rows; /* by site and the owner's stack */
};

static bool count_leak(void *context, uint32_t block, uint32_t owner)
{
    struct tally *tally = context;
    const struct block_sites *sites = tally->sites;
    uint32_t index = block_site(sites, block);
    stack_id owner_stack = site_numbered(sites, block_site(sites, owner)).stack;
    uint32_t *row = map_slot(&tally->rows, map_pair(index, owner_stack));
    if (!row)
        return false;
    if (!*row) {
        struct profile_site site = site_numbered(sites, index);
        struct profile_leak leak = {.stack = site.stack, .type = site.type, .owner = owner_stack};
        if (!vec_push(&sites->heap->leaks, leak))
            return false;
        *row = sites->heap->leaks.count;
    }

    struct profile_leak *leak = &sites->heap->leaks.items[*row - 1];
    uint64_t size = block_size(&sites->graph->blocks, block);
    if (block == owner) {
        leak->direct_objects++;
        leak->direct_bytes += size;
    } else {
        leak->indirect_objects++;
        leak->indirect_bytes += size;
    }
    return true;
}

bool leaks_report(const struct block_sites *sites)
{
    struct tally tally = {.sites = sites};
    bool done = leaks_visit(sites->graph, count_leak, &tally);
    map_free(&tally.rows);
    sites->heap->scanned = done;
    return done;
}
