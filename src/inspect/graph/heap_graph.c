#include "inspect/graph/heap_graph.h"

#include "base/large_array.h"
#include "inspect/graph/lookahead.h"

#include <string.h>
#include <unistd.h>

static int check_complete(struct ledger_reader *reader, uint32_t heap, struct error *error)
{
    struct ledger_heap_summary summary;
    if (!ledger_heap_summary(reader, heap, &summary))
        return error_set(error, ENOENT, "the heap is not tracked, so it cannot be scanned");
    if (heap == HEAP_MALLOC && ledger_identity(reader)->malloc_hidden)
        return error_set(error, ENOTSUP,
                         "the program has its own malloc built in, so its heap cannot be scanned");
    if (summary.estimated || summary.sampling.mode == HEAP_SAMPLED)
        return error_set(error, ENOTSUP,
                         "a scan needs every block, but the %s heap has been sampled; start the "
                         "program again without sampling",
                         summary.name);
    if (summary.incomplete)
        return error_set(error, ENOTSUP,
                         "a scan needs every block, but some of the %s heap's went unrecorded "
                         "because tracking was off or ran out of room",
                         summary.name);
    /* The program's mappings are roots, and must be told from the allocator's. */
    bool has_mappings = heap == HEAP_MALLOC && ledger_heap_summary(reader, HEAP_MMAP, &summary);
    return has_mappings ? check_complete(reader, HEAP_MMAP, error) : 0;
}

static int add_blocks(void *table, const struct ledger_block *blocks, size_t count)
{
    return block_table_add(table, blocks, count);
}

static int explain(int result, struct error *error)
{
    if (result == -E2BIG)
        return error_set(error, E2BIG, "a scan takes at most %u blocks", MAX_BLOCKS);
    if (result == -EILSEQ)
        return error_set(error, EILSEQ, "the process has overwritten the record of its blocks");
    return result == -ENOMEM ? error_no_memory(error) : result;
}

int heap_graph_read_blocks(struct heap_graph *graph, struct ledger_reader *reader,
                           struct error *error)
{
    int result = check_complete(reader, graph->heap, error);
    if (result == 0)
        result = ledger_each_block(reader, graph->heap, add_blocks, &graph->blocks, error);
    if (result == 0)
        result = block_table_finish(&graph->blocks);
    if (result == 0 && !vec_reserve(&graph->first_reference, graph->blocks.count + 1))
        result = -ENOMEM;
    return explain(result, error);
}

/* Most heaps have about one reference to each block. */
static int make_room(struct heap_graph *graph, uint64_t blocks)
{
    int result = block_table_expect(&graph->blocks, blocks);
    if (result < 0)
        return result;
    if (!vec_reserve(&graph->first_reference, graph->blocks.capacity) ||
        !vec_reserve(&graph->references, 2 * blocks + 1))
        return -ENOMEM;
    prefault(graph->first_reference.items, blocks * sizeof(uint32_t));
    prefault(graph->references.items, blocks * sizeof(uint32_t));
    return 0;
}

int heap_graph_new(struct ledger_reader *reader, uint32_t heap, struct heap_graph **out,
                   struct error *error)
{
    int result = check_complete(reader, heap, error);
    if (result < 0)
        return result;
    struct heap_graph *graph = malloc(sizeof *graph);
    if (!graph)
        return error_no_memory(error);
    *graph = (struct heap_graph){.heap = heap, .contents_fd = -1};

    struct ledger_heap_summary summary = {0};
    ledger_heap_summary(reader, heap, &summary);
    uint64_t possible =
        ledger_resident_bytes(reader) / sizeof(uint32_t); /* it may be overwritten */
    result = explain(make_room(graph, MIN(summary.live_objects, possible)), error);
    if (result < 0) {
        heap_graph_free(graph);
        return result;
    }
    *out = graph;
    return 0;
}

void heap_graph_free(struct heap_graph *graph)
{
    if (!graph)
        return;
    block_table_free(&graph->blocks);
    vec_free(&graph->first_reference);
    vec_free(&graph->references);
    VEC_EACH (root, &graph->roots)
        free(root->name);
    vec_free(&graph->roots);
    free(graph->lookahead);
    vec_free(&graph->root_targets);
    if (graph->contents_fd >= 0)
        close(graph->contents_fd);
    free(graph);
}

static int compare_roots(const void *left, const void *right)
{
    const struct root *a = left, *b = right;
    return ORDER(a->kind, b->kind) ?: ORDER(a->tid, b->tid) ?: strcmp(a->name, b->name);
}

bool heap_graph_add_root(struct heap_graph *graph, enum root_kind kind, uint32_t tid,
                         const char *name, uint32_t block)
{
    struct root root = {kind, tid, (char *)name, .first_target = graph->root_targets.count};
    if (!graph->roots.count || compare_roots(&root, vec_last(&graph->roots)) != 0) {
        root.name = strdup(name);
        if (!root.name || !vec_push(&graph->roots, root)) {
            free(root.name);
            return false;
        }
    }
    if (graph->root_targets.count == MAX_BLOCKS || !vec_push(&graph->root_targets, block))
        return false;
    vec_last(&graph->roots)->target_count++;
    return true;
}

static bool merge_roots(struct heap_graph *graph)
{
    block_list merged = {large_array(graph->root_targets.count, sizeof(uint32_t)),
                         .capacity = graph->root_targets.count};
    if (!merged.items)
        return false;
    vec_sort(&graph->roots, compare_roots);

    struct root *roots = graph->roots.items;
    size_t kept = 0;
    for (size_t i = 0; i < graph->roots.count; i++) {
        struct targets targets = root_targets(graph, &roots[i]);
        if (kept && compare_roots(&roots[i], &roots[kept - 1]) == 0) {
            roots[kept - 1].target_count += targets.count;
            free(roots[i].name);
        } else {
            roots[kept] = roots[i];
            roots[kept++].first_target = merged.count;
        }
        memcpy(merged.items + merged.count, targets.blocks, targets.count * sizeof(uint32_t));
        merged.count += targets.count;
    }
    graph->roots.count = kept;
    vec_free(&graph->root_targets);
    graph->root_targets = merged;
    return true;
}

bool heap_graph_finish(struct heap_graph *graph)
{
    lookahead_prepare(graph);
    return merge_roots(graph);
}

void root_put_label(struct buffer *out, const struct root *root)
{
    static const char *const kinds[ROOT_KINDS] = {
        [ROOT_GLOBAL] = "global",       [ROOT_STACK] = "stack",
        [ROOT_REGISTERS] = "registers", [ROOT_THREAD_LOCAL] = "thread-local storage",
        [ROOT_MAPPING] = "mapping",     [ROOT_INHERITED] = "inherited heap",
        [ROOT_HANDLE] = "handle",       [ROOT_INTERNAL] = "runtime",
    };
    if (root->tid)
        buffer_printf(out, "%s of thread %u", kinds[root->kind], root->tid);
    else
        buffer_printf(out, "%s%s%s", kinds[root->kind], *root->name ? " " : "", root->name);
}
