/* A heap's blocks, the references between them and its roots, copied at one moment.
 * A runtime's visitor or a conservative scan builds it; leaks, retainers and heap dumps read it. */
#pragma once

#include "inspect/graph/block_table.h"
#include "protocol/bytes.h"

enum root_kind {
    ROOT_GLOBAL,
    ROOT_STACK,
    ROOT_REGISTERS,
    ROOT_THREAD_LOCAL,
    ROOT_MAPPING,   /* memory that the program mapped for itself */
    ROOT_INHERITED, /* the heap that a forked child got from its parent */
    ROOT_HANDLE,    /* held by the kernel, or by native code on behalf of a runtime */
    ROOT_INTERNAL,  /* held by a runtime itself */
    ROOT_KINDS,
};

#define MAX_REFERENCES (UINT32_C(3) << 30)

typedef VEC(uint32_t) block_list;

struct root {
    enum root_kind kind;
    uint32_t tid;                      /* of the thread that it belongs to, or 0 */
    char *name;                        /* may be empty */
    size_t first_target, target_count; /* into heap_graph.root_targets */
};

struct heap_graph {
    uint32_t heap; /* its index in the ledger */
    struct block_table blocks;
    /* Block n refers to the blocks from references[first_reference[n]] up to where those of
     * block n + 1 begin. A block may be listed twice. */
    VEC(uint32_t) first_reference;
    block_list references;
    VEC(struct root) roots;
    block_list root_targets;
    struct lookahead *lookahead; /* by block; may be NULL */
    uint64_t pause;              /* how long the process was held up */
    int contents_fd; /* a file of the blocks' bytes, end to end; -1 unless they were asked for */
};

/* What a capture has to gather besides the references. */
struct capture_request {
    bool names;    /* of the global variables that are roots */
    bool contents; /* only for the process's owner */
};

/* Makes an empty graph with room for the heap as it is now, so that the process is not kept waiting
 * for that. Fails with the reason if the ledger does not hold every block. */
int heap_graph_new(struct ledger_reader *reader, uint32_t heap, struct heap_graph **out,
                   struct error *error);
void heap_graph_free(struct heap_graph *graph);

/* Call it once the heap holds still. The caller then adds the references and the roots. */
int heap_graph_read_blocks(struct heap_graph *graph, struct ledger_reader *reader,
                           struct error *error);

/* Says that a root refers to a block. False if memory ran out. */
bool heap_graph_add_root(struct heap_graph *graph, enum root_kind kind, uint32_t tid,
                         const char *name, uint32_t block);

/* Call it last, once the process runs again. It makes one root of those that are alike, and orders
 * them by kind. False if memory ran out. */
bool heap_graph_finish(struct heap_graph *graph);

struct targets {
    const uint32_t *blocks;
    size_t count;
};

static inline struct targets block_targets(const struct heap_graph *graph, uint32_t block)
{
    uint32_t first = graph->first_reference.items[block];
    return (struct targets){graph->references.items + first,
                            graph->first_reference.items[block + 1] - first};
}

static inline struct targets root_targets(const struct heap_graph *graph, const struct root *root)
{
    return (struct targets){graph->root_targets.items + root->first_target, root->target_count};
}

static inline bool root_is_of_thread(const struct root *root)
{
    return root->kind == ROOT_STACK || root->kind == ROOT_REGISTERS ||
           (root->kind == ROOT_THREAD_LOCAL && root->tid);
}

/* Appends "global cache" or "stack of thread 12". */
void root_put_label(struct buffer *out, const struct root *root);
