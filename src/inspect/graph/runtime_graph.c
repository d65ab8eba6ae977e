#include "inspect/graph/runtime_graph.h"

#include "inspect/graph/block_contents.h"
#include "inspect/runtime.h"

struct reference {
    uint32_t from, to;
};

struct builder {
    pid_t pid;
    struct ledger_reader *reader;
    bool contents;
    struct heap_graph *graph;
    VEC(struct reference) references; /* in the order they came */
    struct error error;
    bool failed; /* here, and not in the runtime */
};

static int note_failure(struct builder *builder, int result)
{
    builder->failed = result < 0;
    return result;
}

static int read_blocks(void *context)
{
    struct builder *builder = context;
    int result = heap_graph_read_blocks(builder->graph, builder->reader, &builder->error);
    if (result == 0 && builder->contents) {
        struct remote_memory memory;
        result = remote_memory_open(builder->pid, &memory, &builder->error);
        if (result == 0)
            result = heap_graph_copy_contents(builder->graph, &memory, &builder->error);
        remote_memory_close(&memory);
    }
    return note_failure(builder, result);
}

static int add_roots(void *context, enum runtime_root_kind kind, const char *name,
                     const uint64_t *addresses, size_t count)
{
    static const enum root_kind kinds[RUNTIME_ROOT_KINDS] = {
        [RUNTIME_ROOT_GLOBAL] = ROOT_GLOBAL,
        [RUNTIME_ROOT_STACK] = ROOT_STACK,
        [RUNTIME_ROOT_HANDLE] = ROOT_HANDLE,
        [RUNTIME_ROOT_INTERNAL] = ROOT_INTERNAL,
    };
    struct builder *builder = context;
    for (size_t i = 0; i < count; i++) {
        uint32_t block = block_at(&builder->graph->blocks, addresses[i]);
        if (block != NO_BLOCK && !heap_graph_add_root(builder->graph, kinds[kind], 0, name, block))
            return note_failure(builder, error_no_memory(&builder->error));
    }
    return 0;
}

static int add_references(void *context, uint64_t from, const uint64_t *addresses, size_t count)
{
    struct builder *builder = context;
    const struct block_table *blocks = &builder->graph->blocks;
    if (builder->references.count + count > MAX_REFERENCES)
        return note_failure(builder,
                            error_set(&builder->error, E2BIG, "a scan takes at most %u references",
                                      MAX_REFERENCES));
    struct reference reference = {.from = block_at(blocks, from)};
    for (size_t i = 0; reference.from != NO_BLOCK && i < count; i++) {
        reference.to = block_at(blocks, addresses[i]);
        if (reference.to != NO_BLOCK && !vec_push(&builder->references, reference))
            return note_failure(builder, error_no_memory(&builder->error));
    }
    return 0;
}

/* A counting sort by the block that they come from. */
static bool sort_references(struct builder *builder)
{
    struct heap_graph *graph = builder->graph;
    if (!vec_reserve(&graph->references, builder->references.count))
        return false;
    graph->references.count = builder->references.count;
    uint32_t *first = graph->first_reference.items;
    memset(first, 0, (graph->blocks.count + 1) * sizeof *first);
    VEC_EACH (reference, &builder->references)
        first[reference->from]++;
    for (size_t block = 0; block < graph->blocks.count; block++)
        first[block + 1] += first[block];
    for (size_t i = builder->references.count; i--;) {
        struct reference reference = builder->references.items[i];
        graph->references.items[--first[reference.from]] = reference.to;
    }
    return true;
}

int runtime_graph_capture(pid_t pid, struct ledger_reader *reader, uint32_t heap,
                          const struct capture_request *request, struct heap_graph **out,
                          struct error *error)
{
    struct builder builder = {pid, reader, .contents = request->contents};
    struct runtime_visitor visitor = {&builder, read_blocks, add_roots, add_references};
    uint64_t pause = 0;
    int result = heap_graph_new(reader, heap, &builder.graph, error);
    if (result == 0)
        result = runtime_visit(reader, heap, &visitor, &pause, error);
    if (builder.failed)
        error_describe(error, "%s", builder.error.text);
    if (result == 0 && !(sort_references(&builder) && heap_graph_finish(builder.graph)))
        result = error_no_memory(error);
    vec_free(&builder.references);

    if (result != 0) {
        heap_graph_free(builder.graph);
        return result;
    }
    builder.graph->pause = pause;
    *out = builder.graph;
    return 0;
}
