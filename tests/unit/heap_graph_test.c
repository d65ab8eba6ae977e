/* Checks the lookup, the leak search and the dominator tree against naive models, on seeded random
 * heaps. */
#include "inspect/graph/dominators.h"
#include "inspect/graph/leaks.h"
#include "inspect/graph/lookahead.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    MOST_BLOCKS = 40,
    MOST_ROOTS = 3,
    MOST_VERTICES = MOST_BLOCKS + MOST_ROOTS + 1,
    ROUNDS = 3000,
};

static uint64_t below(uint64_t limit)
{
    return ((uint64_t)lrand48() << 31 | (uint64_t)lrand48()) % limit;
}

static uint32_t block_by_search(const struct ledger_block *blocks, size_t count, uint64_t address)
{
    for (size_t i = count; i--;) {
        uint64_t offset = address - blocks[i].address;
        if (offset == 0 || offset < blocks[i].size || (offset == 8 && blocks[i].size == 8))
            return i;
    }
    return NO_BLOCK;
}

static void check_lookup(uint64_t alignment)
{
    struct ledger_block blocks[MOST_BLOCKS];
    size_t count = 1 + below(MOST_BLOCKS);
    uint64_t address = 8 + below(UINT64_C(1) << 40);
    struct block_table table = {0};
    for (size_t i = 0; i < count; i++) {
        /* Sizes and gaps of every magnitude, so that they cross cards, tiles and regions. */
        address = roundup(address + below(UINT64_C(1) << below(33)), alignment);
        blocks[i] = (struct ledger_block){address, .size = below(UINT64_C(1) << below(34))};
        address += MAX(blocks[i].size, 1);
        assert_int_equal(block_table_add(&table, &blocks[i], 1), 0);
    }
    assert_int_equal(block_table_finish(&table), 0);

    for (size_t i = 0; i < count; i++) {
        uint64_t start = blocks[i].address, end = start + blocks[i].size;
        uint64_t probes[] = {start - 1, start, start + 1,      start + below(blocks[i].size + 1),
                             end - 1,   end,   below(address), address + 9};
        assert_int_equal(block_size(&table, i), blocks[i].size);
        for (size_t probe = 0; probe < COUNT_OF(probes); probe++)
            assert_int_equal(block_at(&table, probes[probe]),
                             block_by_search(blocks, count, probes[probe]));
    }
    block_table_free(&table);
}

static void test_lookup_agrees_with_a_linear_search(void **state)
{
    (void)state;
    srand48(1);
    for (int round = 0; round < ROUNDS / 10; round++)
        check_lookup(round % 4 ? 8 : 1);
}

static void test_blocks_out_of_order_are_refused(void **state)
{
    (void)state;
    struct block_table table = {0};
    struct ledger_block blocks[] = {{.address = 64}, {.address = 64}};
    assert_int_equal(block_table_add(&table, blocks, 2), -EILSEQ);
    block_table_free(&table);
}

struct model {
    struct heap_graph *graph;
    size_t blocks, top;
    bool refers[MOST_VERTICES][MOST_VERTICES];
    uint32_t owners[MOST_BLOCKS];
};

static void make_model(struct model *model)
{
    *model = (struct model){calloc(1, sizeof *model->graph), .blocks = 1 + below(MOST_BLOCKS)};
    struct heap_graph *graph = model->graph;
    size_t blocks = model->blocks, most_targets = 2 + below(4), count = 0;
    *graph = (struct heap_graph){.blocks.count = blocks, .contents_fd = -1};
    graph->first_reference.items = calloc(blocks + 1, sizeof(uint32_t));
    graph->references.items = calloc(blocks * most_targets, sizeof(uint32_t));
    for (size_t block = 0; block < blocks; block++) {
        for (size_t left = below(most_targets); left; left--) {
            graph->references.items[count] = below(blocks);
            model->refers[block][graph->references.items[count++]] = true;
        }
        graph->first_reference.items[block + 1] = count;
    }

    for (size_t left = below(6); left; left--)
        assert_true(heap_graph_add_root(graph, ROOT_STACK, below(MOST_ROOTS), "", below(blocks)));
    assert_true(heap_graph_finish(graph));
    assert_in_range(graph->roots.count, 0, MOST_ROOTS);
    model->top = blocks + graph->roots.count;
    for (size_t root = 0; root < graph->roots.count; root++) {
        struct targets targets = root_targets(graph, &graph->roots.items[root]);
        model->refers[model->top][blocks + root] = true;
        for (size_t i = 0; i < targets.count; i++)
            model->refers[blocks + root][targets.blocks[i]] = true;
    }
}

/* The set of vertices that `from` reaches without passing through those in `seen`, and those. */
static uint64_t reach(const struct model *model, size_t from, uint64_t seen)
{
    if (seen >> from & 1)
        return seen;
    seen |= UINT64_C(1) << from;
    for (size_t to = 0; to < model->top; to++)
        seen = model->refers[from][to] ? reach(model, to, seen) : seen;
    return seen;
}

static void test_a_vertex_dominates_what_its_removal_cuts_off(void **state)
{
    (void)state;
    srand48(2);
    for (int round = 0; round < ROUNDS; round++) {
        struct model model;
        struct dominators tree;
        make_model(&model);
        assert_true(dominators_find(model.graph, &tree));

        uint64_t dominated[MOST_VERTICES] = {0}, reachable = reach(&model, model.top, 0);
        for (size_t rank = tree.count; --rank;) {
            uint64_t self = UINT64_C(1) << tree.vertices[rank];
            assert_int_equal(dominated[rank], reachable & ~reach(&model, model.top, self));
            assert_true(tree.dominators[rank] < rank);
            dominated[tree.dominators[rank]] |= dominated[rank] | self;
        }
        assert_int_equal(dominated[0] | UINT64_C(1) << model.top, reachable);
        dominators_free(&tree);
        heap_graph_free(model.graph);
    }
}

static bool note_owner(void *context, uint32_t block, uint32_t owner)
{
    struct model *model = context;
    assert_int_equal(model->owners[block], NO_BLOCK);
    model->owners[block] = owner;
    return true;
}

static void test_each_leak_has_an_owner_that_no_other_direct_leak_reaches(void **state)
{
    (void)state;
    srand48(3);
    for (int round = 0; round < ROUNDS; round++) {
        struct model model;
        make_model(&model);
        memset(model.owners, 0xFF, sizeof model.owners);
        assert_true(leaks_visit(model.graph, note_owner, &model));

        uint64_t reachable = reach(&model, model.top, 0);
        for (size_t block = 0; block < model.blocks; block++) {
            uint32_t owner = model.owners[block];
            assert_int_equal(owner == NO_BLOCK, reachable >> block & 1);
            if (owner == NO_BLOCK)
                continue;
            uint64_t held = reach(&model, owner, reachable);
            assert_true(held >> block & 1);
            for (size_t other = 0; other < model.blocks; other++)
                assert_true(model.owners[other] != other ||
                            (held >> other & 1) == (other == owner));
        }
        heap_graph_free(model.graph);
    }
}

/* One ring, in which each block refers to the one `stride` further on. */
static struct heap_graph *new_ring(uint32_t count, uint32_t stride)
{
    struct heap_graph *graph = malloc(sizeof *graph);
    *graph = (struct heap_graph){.blocks.count = count, .contents_fd = -1};
    graph->first_reference.items = calloc(count + 1, sizeof(uint32_t));
    graph->references.items = calloc(count, sizeof(uint32_t));
    for (uint32_t block = 0; block < count; block++) {
        graph->references.items[block] = (block + stride) % count;
        graph->first_reference.items[block + 1] = block + 1;
    }
    assert_true(heap_graph_finish(graph));
    return graph;
}

static void test_only_a_scattered_list_gets_hints_and_they_lie_ahead(void **state)
{
    (void)state;
    const uint32_t count = 1 << 19, stride = 12345;
    struct heap_graph *orderly = new_ring(count, 1), *scattered = new_ring(count, stride);
    assert_null(orderly->lookahead);
    for (uint32_t block = 0; block < count; block++)
        assert_int_equal(look_ahead(scattered, block), (block + 8 * stride) % count);
    heap_graph_free(orderly);
    heap_graph_free(scattered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_a_scattered_list_gets_hints_and_they_lie_ahead),
        cmocka_unit_test(test_lookup_agrees_with_a_linear_search),
        cmocka_unit_test(test_blocks_out_of_order_are_refused),
        cmocka_unit_test(test_a_vertex_dominates_what_its_removal_cuts_off),
        cmocka_unit_test(test_each_leak_has_an_owner_that_no_other_direct_leak_reaches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
