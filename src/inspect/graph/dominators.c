/* Lengauer and Tarjan's algorithm with path compression, which is O(m log n) on every graph,
 * without recursion: a list is as deep as it is long. Vertices are known by their depth-first
 * rank. */
#include "inspect/graph/dominators.h"

#include "base/large_array.h"
#include "inspect/graph/lookahead.h"

/* An edge that is not in the depth-first tree. Most heaps have few. */
struct side_edge {
    uint32_t from;
    uint32_t next; /* the number of the next into the same vertex, from 1 */
};

struct vertex {
    uint32_t ancestor; /* its depth-first parent, until its path is compressed */
    uint32_t semidominator;
    uint32_t best; /* has the least semidominator on the path up to `ancestor` */
    union {
        uint32_t first_side_edge; /* until its semidominator is known */
        uint32_t next_waiting;
    };
    uint32_t first_waiting; /* of the vertices that it semidominates and that lack a dominator */
};

struct open_vertex {
    uint32_t rank;
    uint32_t targets_done;
};

struct solver {
    const struct heap_graph *graph;
    struct dominators *tree;
    struct vertex *vertices;
    uint32_t *ranks; /* by vertex; later the path that is being compressed */
    VEC(struct side_edge) side_edges;
};

static struct targets targets_of(const struct heap_graph *graph, uint32_t vertex)
{
    if (vertex < graph->blocks.count)
        return block_targets(graph, vertex);
    return root_targets(graph, &graph->roots.items[vertex - graph->blocks.count]);
}

static uint32_t give_rank(struct solver *solver, uint32_t vertex, uint32_t parent)
{
    uint32_t rank = solver->tree->count++;
    solver->ranks[vertex] = rank;
    solver->tree->vertices[rank] = vertex;
    solver->vertices[rank].ancestor = parent;
    return rank;
}

static bool add_side_edge(struct solver *solver, uint32_t from, uint32_t to)
{
    uint32_t *first = &solver->vertices[to].first_side_edge;
    if (!vec_push(&solver->side_edges, (struct side_edge){from, *first}))
        return false;
    *first = solver->side_edges.count;
    return true;
}

static bool search_from(struct solver *solver, uint32_t root, struct open_vertex *bottom)
{
    struct open_vertex *top = bottom;
    for (*top++ = (struct open_vertex){give_rank(solver, root, 0), 0}; top > bottom;) {
        struct open_vertex *open = top - 1;
        uint32_t from = open->rank;
        struct targets targets = targets_of(solver->graph, solver->tree->vertices[from]);
        if (open->targets_done + 1 >= targets.count)
            top--; /* nothing to come back for, so a list needs no stack */
        if (!targets.count)
            continue;
        uint32_t target = targets.blocks[open->targets_done++];
        if (!solver->ranks[target]) {
            __builtin_prefetch(&solver->ranks[look_ahead(solver->graph, target)]);
            *top++ = (struct open_vertex){give_rank(solver, target, from), 0};
        } else if (!add_side_edge(solver, from, solver->ranks[target])) {
            return false;
        }
    }
    return true;
}

static bool rank_vertices(struct solver *solver, size_t vertex_count)
{
    struct open_vertex *stack = calloc(vertex_count, sizeof *stack);
    bool done = stack;
    give_rank(solver, vertex_count - 1, 0);
    for (size_t root = solver->graph->blocks.count; done && root < vertex_count - 1; root++)
        done = search_from(solver, root, stack);
    free(stack);
    return done;
}

/* The vertex with the least semidominator on the path up from `start`, among the ranks from
 * `linked` on. `start` is one of those. */
static uint32_t least_on_path(struct solver *solver, uint32_t start, uint32_t linked)
{
    struct vertex *vertices = solver->vertices;
    uint32_t *path = solver->ranks;
    size_t length = 0;
    for (uint32_t at = start; vertices[at].ancestor >= linked; at = vertices[at].ancestor)
        path[length++] = at;
    while (length) {
        struct vertex *vertex = &vertices[path[--length]];
        const struct vertex *above = &vertices[vertex->ancestor];
        if (vertices[above->best].semidominator < vertices[vertex->best].semidominator)
            vertex->best = above->best;
        vertex->ancestor = above->ancestor;
    }
    return vertices[start].best;
}

static uint32_t find_semidominator(struct solver *solver, uint32_t rank)
{
    const struct vertex *vertices = solver->vertices;
    uint32_t least = vertices[rank].ancestor;
    for (uint32_t number = vertices[rank].first_side_edge; number;) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a number means that there are edges
        struct side_edge edge = solver->side_edges.items[number - 1];
        uint32_t candidate = edge.from;
        if (edge.from > rank)
            candidate = vertices[least_on_path(solver, edge.from, rank + 1)].semidominator;
        least = MIN(least, candidate);
        number = edge.next;
    }
    return least;
}

/* Gives each vertex that `rank` semidominates its dominator, or a vertex that has the same one. */
static void settle_waiting(struct solver *solver, uint32_t rank)
{
    const struct vertex *vertices = solver->vertices;
    for (uint32_t at = vertices[rank].first_waiting; at; at = vertices[at].next_waiting) {
        uint32_t least = least_on_path(solver, at, rank + 1);
        solver->tree->dominators[at] = vertices[least].semidominator < rank ? least : rank;
    }
}

static void solve(struct solver *solver)
{
    struct vertex *vertices = solver->vertices;
    uint32_t *dominators = solver->tree->dominators;
    for (uint32_t rank = solver->tree->count - 1; rank > 0; rank--) {
        settle_waiting(solver, rank);
        struct vertex *vertex = &vertices[rank];
        vertex->semidominator = find_semidominator(solver, rank);
        vertex->best = rank;
        if (vertex->semidominator == vertex->ancestor) {
            dominators[rank] = vertex->ancestor;
        } else {
            vertex->next_waiting = vertices[vertex->semidominator].first_waiting;
            vertices[vertex->semidominator].first_waiting = rank;
        }
    }
    settle_waiting(solver, 0);
    for (size_t rank = 1; rank < solver->tree->count; rank++) {
        if (dominators[rank] != vertices[rank].semidominator)
            dominators[rank] = dominators[dominators[rank]];
    }
}

bool dominators_find(const struct heap_graph *graph, struct dominators *out)
{
    size_t count = graph->blocks.count + graph->roots.count + 1;
    *out = (struct dominators){.vertices = large_array(count, sizeof(uint32_t)),
                               .dominators = large_array(count, sizeof(uint32_t))};
    struct solver solver = {graph, out, .vertices = large_array(count, sizeof(struct vertex)),
                            .ranks = large_array(count, sizeof(uint32_t))};
    bool done = out->vertices && out->dominators && solver.vertices && solver.ranks &&
                rank_vertices(&solver, count);
    if (done)
        solve(&solver);
    free(solver.vertices);
    free(solver.ranks);
    vec_free(&solver.side_edges);
    return done;
}

void dominators_free(struct dominators *tree)
{
    free(tree->vertices);
    free(tree->dominators);
}
