#include "web/page_stacks.h"

#include "base/map.h"

enum stack_kind { /* as in stacks.js */
    WHOLE,
    CALLERS_ONLY,
    SITE_ONLY,
};

enum {
    OMITTED_FRAME = 0,
    /* What these usually take in the page. A sum of omitted stacks needs a node as well. */
    NODE_BYTES = 4,
    STACK_BYTES = 22,
    SUM_BYTES = 30,
};

struct figures {
    uint64_t values[PAGE_MEASURES];
};

struct node {
    stack_id source;
    uint32_t parent;
    uint32_t stacks; /* how many end here */
    uint32_t omitted_children;
    bool kept;
    uint32_t index; /* in the page: its own if it is kept, else its innermost kept caller's */
};

struct stack {
    uint32_t node;
    uint32_t site;
    uint32_t wrappers;
    struct figures figures;
};

struct site {
    uint32_t frame, line;
    string_id type;
    bool kept;
    struct figures omitted;
};

typedef VEC(float) weight_list;

/* The heap's own part of the profile's tree. Node 0 is the root; a parent precedes its children. */
struct tree {
    struct page_writer *writer;
    float shares[PAGE_MEASURES]; /* of the heap, for one unit of each measure */
    VEC(struct node) nodes;
    VEC(struct stack) stacks;
    VEC(struct site) sites;
    weight_list node_weights, site_weights;
    struct map sites_by_key;
    VEC(stack_id) path;

    struct buffer packed_nodes, packed_stacks;
    uint32_t packed_count;
};

static void add_figures(struct figures *sum, const struct figures *figures)
{
    for (size_t i = 0; i < PAGE_MEASURES; i++)
        sum->values[i] += figures->values[i];
}

static bool add_node(struct tree *tree, stack_id stack, uint32_t *node)
{
    const struct profile_node *sources = tree->writer->profile->nodes.items;
    uint32_t *marks = tree->writer->node_marks;
    for (tree->path.count = 0; stack && !marks[stack]; stack = sources[stack].parent)
        if (!vec_push(&tree->path, stack))
            return false;
    for (*node = marks[stack]; tree->path.count; *node = marks[stack] = tree->nodes.count - 1) {
        stack = tree->path.items[--tree->path.count];
        tree->nodes.items[*node].omitted_children++;
        if (!vec_push(&tree->node_weights, 0) ||
            !vec_push(&tree->nodes, (struct node){.source = stack, .parent = *node}))
            return false;
    }
    return true;
}

struct site_search {
    const struct tree *tree;
    struct site site;
};

static bool site_matches(const void *wanted, uint32_t number)
{
    const struct site_search *search = wanted;
    const struct site *site = &search->tree->sites.items[number - 1];
    return site->frame == search->site.frame && site->line == search->site.line &&
           site->type == search->site.type;
}

static bool add_site(struct tree *tree, struct site site, uint32_t *index)
{
    uint64_t hash = map_pair(site.frame, site.type) ^ (uint64_t)site.line << 24;
    uint32_t *number = map_slot_matching(&tree->sites_by_key, hash, site_matches,
                                         &(struct site_search){tree, site});
    if (!number ||
        (!*number && !(vec_push(&tree->site_weights, 0) && vec_push(&tree->sites, site))))
        return false;
    *number = *number ? *number : tree->sites.count;
    *index = *number - 1;
    return true;
}

static bool add_stack(struct tree *tree, stack_id source, string_id type, struct figures figures)
{
    float weight = 0;
    for (size_t i = 0; i < PAGE_MEASURES; i++)
        weight = MAX(weight, (float)figures.values[i] * tree->shares[i]);
    if (weight == 0)
        return true;

    const struct profile *profile = tree->writer->profile;
    struct stack_walk found = walk_from_site(profile, source, tree->writer->site_memo);
    struct site site = {.frame = profile->nodes.items[found.stack].frame, found.line, type};
    struct stack stack = {.wrappers = found.line, .figures = figures};
    struct place place;
    for (struct stack_walk walk = {profile, source, 0}; walk.stack != found.stack; stack.wrappers++)
        stack_next(&walk, &place);
    if (!add_node(tree, source, &stack.node) || !add_site(tree, site, &stack.site))
        return false;
    tree->nodes.items[stack.node].stacks++;
    tree->node_weights.items[stack.node] += weight;
    tree->site_weights.items[stack.site] += weight;
    return vec_push(&tree->stacks, stack);
}

static bool add_heap(struct tree *tree, const struct profile_heap *heap)
{
    struct figures totals = {0};
    memcpy(totals.values, heap->totals, sizeof heap->totals);
    totals.values[PAGE_LEAKED] = heap_leak_total(heap).bytes;
    for (size_t i = 0; i < PAGE_MEASURES; i++)
        tree->shares[i] = 1 / (float)MAX(totals.values[i], 1);

    bool added = vec_push(&tree->node_weights, 0) && vec_push(&tree->nodes, (struct node){0});
    VEC_EACH (site, &heap->sites) {
        struct figures figures = {0};
        memcpy(figures.values, site->values, sizeof site->values);
        added = added && add_stack(tree, site->stack, site->type, figures);
    }
    VEC_EACH (leak, &heap->leaks) {
        struct figures figures = {.values[PAGE_LEAKED] = leak->direct_bytes + leak->indirect_bytes};
        added = added && add_stack(tree, leak->stack, leak->type, figures);
    }
    for (size_t i = tree->nodes.count; i-- > 1;) {
        const struct node *node = &tree->nodes.items[i];
        tree->node_weights.items[node->parent] += tree->node_weights.items[i];
        tree->writer->node_marks[node->source] = 0;
    }
    return added;
}

enum {
    WEIGHT_RANKS = 1 << 12
};

/* A positive float's leading bits rise with it. These tell weights apart that differ by 6%. */
static uint32_t weight_rank(float weight)
{
    uint32_t bits;
    memcpy(&bits, &weight, sizeof bits);
    return WEIGHT_RANKS - 1 - (bits >> 19 & (WEIGHT_RANKS - 1));
}

/* Returns the indexes, heaviest first. Ties keep their order, so parents stay before children. */
static uint32_t *order_by_weight(const weight_list *weights)
{
    uint32_t starts[WEIGHT_RANKS + 1] = {0};
    uint32_t *order = calloc(weights->count + 1, sizeof *order);
    VEC_EACH (weight, weights)
        starts[weight_rank(*weight) + 1]++;
    for (size_t rank = 0; rank < WEIGHT_RANKS; rank++)
        starts[rank + 1] += starts[rank];
    for (uint32_t i = 0; order && i < weights->count; i++)
        order[starts[weight_rank(weights->items[i])]++] = i;
    return order;
}

static uint32_t frame_of(const struct tree *tree, const struct node *node)
{
    return page_frame(tree->writer, tree->writer->profile->nodes.items[node->source].frame);
}

/* Sites come first, with up to half of the budget, because they say what to fix. */
static bool choose(struct tree *tree, size_t budget)
{
    struct page_writer *writer = tree->writer;
    uint32_t *sites = order_by_weight(&tree->site_weights);
    uint32_t *nodes = order_by_weight(&tree->node_weights);
    bool ordered = sites && nodes;
    size_t spent = 0, start = writer->table_bytes;
    for (size_t i = 0; ordered && i < tree->sites.count; i++) {
        if (spent + writer->table_bytes - start > budget / 2)
            break;
        struct site *site = &tree->sites.items[sites[i]];
        site->kept = true;
        page_frame(writer, site->frame);
        page_string(writer, site->type);
        spent += SUM_BYTES;
    }
    for (size_t i = 0; ordered && i < tree->nodes.count; i++) {
        if (spent + writer->table_bytes - start > budget)
            break;
        struct node *node = &tree->nodes.items[nodes[i]];
        node->kept = true;
        frame_of(tree, node);
        spent += NODE_BYTES + (size_t)node->stacks * STACK_BYTES;
        spent += node->omitted_children ? SUM_BYTES : 0;
        if (node->source && --tree->nodes.items[node->parent].omitted_children == 0)
            spent -= SUM_BYTES;
    }
    free(sites);
    free(nodes);
    return ordered;
}

static uint32_t pack_node(struct tree *tree, uint32_t parent, uint32_t frame)
{
    page_pack(&tree->packed_nodes, ++tree->packed_count - parent);
    page_pack(&tree->packed_nodes, frame);
    return tree->packed_count;
}

static void pack_stack(struct tree *tree, enum stack_kind kind, uint32_t node, uint32_t wrappers,
                       string_id type, const struct figures *figures)
{
    const uint32_t head[] = {kind, node, wrappers, page_string(tree->writer, type)};
    for (size_t i = 0; i < COUNT_OF(head); i++)
        page_pack(&tree->packed_stacks, head[i]);
    for (size_t i = 0; i < PAGE_MEASURES; i++)
        page_pack(&tree->packed_stacks, figures->values[i]);
}

/* The omitted stacks, added up by the page's node that they lie under. */
struct caller_sums {
    uint32_t *numbers; /* for each node, an index into `sums` plus one */
    VEC(struct figures) sums;
};

static bool add_under(struct caller_sums *callers, uint32_t node, const struct figures *figures)
{
    uint32_t *number = &callers->numbers[node];
    if (*number && callers->sums.items) {
        add_figures(&callers->sums.items[*number - 1], figures);
        return true;
    }
    *number = callers->sums.count + 1;
    return vec_push(&callers->sums, *figures);
}

/* Returns how many stacks are not whole. Their figures are left in the sites' `omitted`. */
static size_t pack_callers(struct tree *tree)
{
    uint32_t last = tree->packed_count;
    struct caller_sums callers = {.numbers = calloc(last + 1, sizeof *callers.numbers)};
    size_t shortened = 0;
    bool complete = callers.numbers;
    VEC_EACH (stack, &tree->stacks) {
        const struct node *node = &tree->nodes.items[stack->node];
        struct site *site = &tree->sites.items[stack->site];
        if (node->kept && (site->kept || !site->type)) {
            pack_stack(tree, WHOLE, node->index, stack->wrappers, site->type, &stack->figures);
        } else {
            complete = complete && add_under(&callers, node->index, &stack->figures);
            add_figures(&site->omitted, &stack->figures);
            shortened++;
        }
    }
    for (uint32_t node = 0; complete && callers.sums.count && node <= last; node++)
        if (callers.numbers[node])
            pack_stack(tree, CALLERS_ONLY, pack_node(tree, node, OMITTED_FRAME), 0, 0,
                       &callers.sums.items[callers.numbers[node] - 1]);
    tree->writer->failed |= !complete;
    free(callers.numbers);
    vec_free(&callers.sums);
    return shortened;
}

static void pack_sites(struct tree *tree)
{
    const struct figures nothing = {0};
    struct figures rest = {0};
    uint32_t marker = pack_node(tree, 0, OMITTED_FRAME);
    VEC_EACH (site, &tree->sites) {
        if (!site->kept)
            add_figures(&rest, &site->omitted);
        else if (memcmp(&site->omitted, &nothing, sizeof nothing) != 0)
            pack_stack(tree, SITE_ONLY,
                       pack_node(tree, marker, page_frame(tree->writer, site->frame)), site->line,
                       site->type, &site->omitted);
    }
    pack_stack(tree, SITE_ONLY, marker, 0, 0, &rest);
}

static size_t pack_tree(struct tree *tree)
{
    struct node *nodes = tree->nodes.items;
    for (struct node *node = nodes + 1; node < nodes + tree->nodes.count; node++) {
        node->index = nodes[node->parent].index;
        if (node->kept)
            node->index = pack_node(tree, node->index, frame_of(tree, node));
    }
    size_t shortened = pack_callers(tree);
    if (shortened)
        pack_sites(tree);
    return shortened;
}

size_t page_put_stacks(struct page_writer *writer, const struct profile_heap *heap, size_t budget,
                       json_t *object)
{
    struct tree tree = {.writer = writer};
    size_t start = writer->table_bytes, shortened = 0;
    if (add_heap(&tree, heap) && choose(&tree, budget))
        shortened = pack_tree(&tree);
    else
        writer->failed = true;
    size_t size = tree.packed_nodes.size + tree.packed_stacks.size + writer->table_bytes - start;

    page_set(writer, object, "nodes", page_packed(&tree.packed_nodes));
    page_set(writer, object, "stacks", page_packed(&tree.packed_stacks));
    page_set(writer, object, "stackCount", json_integer((json_int_t)tree.stacks.count));
    page_set(writer, object, "shortened", json_integer((json_int_t)shortened));
    vec_free(&tree.nodes);
    vec_free(&tree.stacks);
    vec_free(&tree.sites);
    vec_free(&tree.node_weights);
    vec_free(&tree.site_weights);
    vec_free(&tree.path);
    map_free(&tree.sites_by_key);
    return size;
}
