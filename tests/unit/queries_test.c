/* The builders and queries of a profile, against simple models and worked examples. */
#include "profiles.h"

#include "base/text.h"
#include "profile/callers.h"
#include "profile/diff.h"
#include "profile/merge.h"
#include "profile/notes.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ROUNDS = 60
};

struct example {
    const char *stack;
    uint64_t live;
};

/* Ends at an example with no stack. The caller frees the view's profile. */
static struct view view_of(const struct example *examples)
{
    struct profile *profile = profile_new();
    struct profile_process *process = profile_add_process(profile);
    struct profile_heap *heap = profile_add_heap(profile, process);
    for (; examples->stack; examples++) {
        struct profile_site site = {stack_from(profile, examples->stack), 0, {examples->live}};
        assert_true(vec_push(&heap->sites, site));
    }
    return (struct view){profile, process, heap};
}

static void test_equal_nodes_get_one_index(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    unsigned seed = 1;
    for (int round = 0; round < 5000; round++) {
        struct profile_node node = {(stack_id)rand_r(&seed) % MIN(profile->nodes.count, 300),
                                    1 + (uint32_t)rand_r(&seed) % 8};
        stack_id expected = 1;
        while (expected < profile->nodes.count &&
               memcmp(&profile->nodes.items[expected], &node, sizeof node) != 0)
            expected++;
        if (expected == profile->nodes.count && round % 3 == 0) /* as a decoder would */
            assert_true(vec_push(&profile->nodes, node));
        assert_int_equal(profile_node(profile, node.parent, node.frame), expected);
    }
    profile_free(profile);
}

static void test_strings_are_shared_and_valid(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    string_id repaired = profile_string(profile, "a\xff");
    assert_string_equal(profile_text(profile, repaired), "a\xEF\xBF\xBD");
    assert_int_equal(profile_string_sized(profile, "a\0", 2), repaired);
    assert_int_equal(profile_string_sized(profile, "abc", 2), profile_string(profile, "ab"));
    assert_int_equal(profile_string(profile, ""), 0);
    profile_free(profile);
}

static void test_sites_are_named_outside_wrappers(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"main/load/xstrdup/xmalloc", "load"},
        {"main/load/std::vector<int>::resize/std::allocator<int>::allocate/operator new", "load"},
        {"main/std::sort/compare/operator new[]", "compare"},
        {"main/<T as alloc::string::ToString>::to_string/alloc::raw_vec::finish_grow", "main"},
        {"main/<shop::Order as core::clone::Clone>::clone",
         "<shop::Order as core::clone::Clone>::clone"},
        {"main/test_malloc", "test_malloc"},
        {"main/xmalloc_stats", "xmalloc_stats"},
        {"step/sqlite3Malloc/?", "step"},
        {"xcalloc/xmalloc", "xmalloc"},
        {"[truncated]/xmalloc", "xmalloc"},
        {"_start/__libc_start_main/strdup", "strdup"},
        {"", "[no stack]"},
    };
    struct profile *profile = profile_new();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct place place = stack_site(profile, stack_from(profile, cases[i][0]));
        struct buffer name = {0};
        place_put_name(&name, profile, &place);
        assert_string_equal(text_of(&name), cases[i][1]);
        buffer_free(&name);
    }
    assert_int_equal(stack_site(profile, stack_from(profile, "main/std::sort/?")).line.function, 0);
    profile_free(profile);
}

static void test_a_ranking_loses_nothing_and_a_limit_keeps_its_head(void **state)
{
    (void)state;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct profile *profile = random_profile(round);
        struct view view;
        assert_int_equal(profile_select(profile, (struct selection){0}, &view, NULL), 0);
        struct rank_options options = {.measure = round % MEASURES,
                                       .by_stack = round / MEASURES % 2};
        site_ranking whole = {0}, head = {0};
        assert_int_equal(rank_sites(&view, &options, &whole), 0);
        options.limit = 1 + round % 5;
        assert_int_equal(rank_sites(&view, &options, &head), 0);

        uint64_t sums[MEASURES] = {0};
        for (size_t row = 0; row < whole.count; row++) {
            add_measures(sums, head.items[row].values);
            assert_true(!row || whole.items[row].values[options.measure] <=
                                    whole.items[row - 1].values[options.measure]);
            assert_true(row >= options.limit || head.items[row].stack == whole.items[row].stack);
        }
        assert_memory_equal(sums, view.heap->totals, sizeof sums);
        vec_free(&whole);
        vec_free(&head);
        profile_free(profile);
    }
}

static void test_the_caller_tree(void **state)
{
    (void)state;
    struct view view = view_of((struct example[]){{"main/orders/rows/xmalloc", 100},
                                                  {"main/users/rows/xmalloc", 300},
                                                  {"main/rare/rows", 1},
                                                  {"main/cache", 200},
                                                  {0}});
    caller_tree tree = {0};
    assert_int_equal(list_callers(&view, &(struct rank_options){0}, 0, &tree), 0);
    struct buffer text = {0};
    VEC_EACH (row, &tree)
        buffer_printf(&text, "%u%s%s=%" PRIu64 " ", row->depth, row->sole ? "!" : ".",
                      profile_text(view.profile, row->place.line.function), row->value);
    assert_string_equal(text_of(&text), "0.rows=401 1.users=300 2!main=300 1.orders=100 2!main=100 "
                                        "0.cache=200 1!main=200 ");
    buffer_free(&text);
    vec_free(&tree);
    profile_free((struct profile *)view.profile);
}

static void test_a_diff_follows_functions_across_builds(void **state)
{
    (void)state;
    struct diff diff = {
        .views = {
            view_of((struct example[]){
                {"cache:10", 9000}, {"cache:11", 100}, {"same.isra.0:5", 7}, {"gone", 50}, {0}}),
            view_of((struct example[]){
                {"fresh", 20}, {"cache:31", 9000}, {"cache:32", 600}, {"same:8", 7}, {0}})}};
    assert_int_equal(diff_compute(&diff, NULL), 0);
    struct buffer text = {0};
    VEC_EACH (row, &diff.rows) {
        enum diff_side side = diff_row_side(row);
        place_put_label(&text, diff.views[side].profile, &row->sides[side].place);
        buffer_printf(&text, " %+" PRId64 ", ", row->change);
    }
    assert_string_equal(text_of(&text),
                        "cache (shop.c:32) +500, gone (shop.c) -50, fresh (shop.c) +20, ");
    buffer_free(&text);
    vec_free(&diff.rows);
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++)
        profile_free((struct profile *)diff.views[side].profile);
}

struct census {
    uint64_t processes, running, allocations, leaked_bytes, highest_peak;
};

static struct census census_of(const struct profile *profile)
{
    struct census census = {0};
    VEC_EACH (process, &profile->processes) {
        const struct profile_heap *heap = process->heaps.items;
        uint64_t sums[MEASURES] = {0};
        VEC_EACH (site, &heap->sites)
            add_measures(sums, site->values);
        assert_memory_equal(sums, heap->totals, sizeof sums);
        census.processes += process->merged + 1;
        census.running += process->state == PROCESS_RUNNING && !process->merged;
        census.allocations += heap->totals[MEASURE_COUNT];
        census.leaked_bytes += heap_leak_total(heap).bytes;
        census.highest_peak = MAX(census.highest_peak, process_peak(process));
    }
    return census;
}

static void test_merging_bounds_the_entries_and_keeps_the_sums(void **state)
{
    (void)state;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct profile *profile = random_profile(round);
        struct census before = census_of(profile);
        for (size_t keep = 4; keep--;) {
            assert_int_equal(profile_merge_ended(profile, keep), 0);
            struct census after = census_of(profile);
            assert_memory_equal(&after, &before, sizeof before);
            assert_true(profile->processes.count <= before.running + keep + 2); /* cc and ld */
        }
        profile_free(profile);
    }
}

static void test_every_loss_has_words(void **state)
{
    (void)state;
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        assert_true(loss_wordings[loss].key && loss_wordings[loss].text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_equal_nodes_get_one_index),
        cmocka_unit_test(test_strings_are_shared_and_valid),
        cmocka_unit_test(test_sites_are_named_outside_wrappers),
        cmocka_unit_test(test_a_ranking_loses_nothing_and_a_limit_keeps_its_head),
        cmocka_unit_test(test_the_caller_tree),
        cmocka_unit_test(test_a_diff_follows_functions_across_builds),
        cmocka_unit_test(test_merging_bounds_the_entries_and_keeps_the_sums),
        cmocka_unit_test(test_every_loss_has_words),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
