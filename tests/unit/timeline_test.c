/* The timeline against the full list of what was added to it. */
#include "base/clock.h"
#include "inspect/timeline.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    ADDED = 100000
};

static void test_each_point_holds_the_highest_figures_of_its_span(void **state)
{
    (void)state;
    static struct profile_point added[ADDED];
    struct timeline timeline = {0};
    unsigned seed = 1;
    uint64_t time = 0;
    for (size_t i = 0; i < ADDED; i++) {
        time += 1 + (uint64_t)rand_r(&seed) % (i % 10000 ? 20 * MILLISECOND : SECOND);
        added[i] = (struct profile_point){time, rand_r(&seed), rand_r(&seed)};
        timeline_add(&timeline, added[i]);
        assert_true(timeline.points.count <= TIMELINE_POINTS);
    }
    assert_true(timeline.points.count >= TIMELINE_POINTS / 2);

    struct profile_process process = {0};
    assert_true(timeline_copy(&timeline, &process));
    size_t next = 0;
    VEC_EACH (point, &process.timeline) {
        uint64_t heap = 0, rss = 0;
        for (; next < ADDED && added[next].time <= point->time; next++) {
            heap = MAX(heap, added[next].heap_bytes);
            rss = MAX(rss, added[next].rss_bytes);
        }
        assert_int_equal(point->heap_bytes, heap);
        assert_int_equal(point->rss_bytes, rss);
    }
    assert_int_equal(next, ADDED);
    vec_free(&process.timeline);
    timeline_free(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_point_holds_the_highest_figures_of_its_span),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
