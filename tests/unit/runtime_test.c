/* Both ends of the runtime area in one process: a thread plays the runtime. */
#include "api/area.h"
#include "api/heap.h"

#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

/* One root or reference. A root has its kind in `from`. */
struct item {
    uint64_t from, to;
    char name[ROOT_NAME_SIZE];
};
typedef VEC(struct item) item_list;

static struct heapwire_heap *heap;
static struct ledger_reader *reader;
static pthread_t runtime_thread;
static _Atomic bool finished, visit_returned;
static _Atomic int collections;
static void (*_Atomic visit_now)(struct heapwire_visitor *visitor);
static _Atomic unsigned seed;
static item_list sent, received;
static _Atomic int begun;
static size_t receive_limit;

static void note(item_list *list, uint64_t from, const char *name, uint64_t to)
{
    struct item item = {.from = from, .to = to};
    snprintf(item.name, sizeof item.name, "%s", name);
    if (to && !vec_push(list, item))
        abort();
}

static void visit_at_random(struct heapwire_visitor *visitor)
{
    static const void *blocks[3 * CHUNK_WORDS];
    char name[200]; /* reused, so the visitor cannot tell names by their address */
    unsigned state = seed;
    for (int calls = rand_r(&state) % 2000; calls > 0; calls--) {
        bool single = rand_r(&state) % 2, roots = rand_r(&state) % 2;
        size_t count = single ? 1 : rand_r(&state) % (rand_r(&state) % 500 ? 8 : COUNT_OF(blocks));
        uint64_t from = rand_r(&state) % RUNTIME_ROOT_KINDS + (roots ? 0 : 100);
        size_t length = roots ? rand_r(&state) % (rand_r(&state) % 2 ? 2 : sizeof name) : 0;
        memset(name, 'a' + rand_r(&state) % 2, length);
        name[length] = '\0';
        for (size_t i = 0; i < count; i++) {
            blocks[i] = (const void *)(uintptr_t)(rand_r(&state) % 10);
            note(&sent, from, name, (uintptr_t)blocks[i]);
        }
        if (roots && single)
            heapwire_visit_root(visitor, from, length ? name : NULL, blocks[0]);
        else if (roots)
            heapwire_visit_roots(visitor, from, name, blocks, count);
        else if (single)
            heapwire_visit_reference(visitor, (const void *)from, blocks[0]);
        else
            heapwire_visit_references(visitor, (const void *)from, blocks, count);
    }
}

static void visit_nothing(struct heapwire_visitor *visitor)
{
    (void)visitor;
}

static _Atomic int begun_at_first_root;

static void visit_many(struct heapwire_visitor *visitor)
{
    heapwire_visit_root(visitor, HEAPWIRE_ROOT_GLOBAL, "first", &heap);
    begun_at_first_root = begun;
    for (size_t i = 0; i < 4 * STREAM_CHUNKS * CHUNK_WORDS; i++)
        heapwire_visit_reference(visitor, &heap, &reader);
}

/* Damages what has been written of the chunk that follows the empty one. */
static void visit_and_scribble(struct heapwire_visitor *visitor)
{
    for (uintptr_t i = 1; i < 50; i++) {
        heapwire_visit_root(visitor, HEAPWIRE_ROOT_STACK, "a name", (const void *)i);
        heapwire_visit_reference(visitor, (const void *)i, (const void *)i);
    }
    unsigned state = seed;
    uint8_t *bytes = (uint8_t *)area_current()->streams[heap_index(heap)]->chunks[1].words;
    for (int i = 0; i < 4; i++)
        bytes[rand_r(&state) % 2000] = rand_r(&state);
}

static void on_visit(void *unused, struct heapwire_visitor *visitor)
{
    (void)unused;
    visit_now(visitor);
    visit_returned = true;
}

static void on_collect(void *unused)
{
    (void)unused;
    collections++;
}

static void *offer_safe_points(void *unused)
{
    while (!finished) {
        heapwire_safe_point(heap);
        sched_yield();
    }
    return unused;
}

static int on_begin(void *unused)
{
    (void)unused;
    begun++;
    return 0;
}

static int receive(uint64_t from, const char *name, const uint64_t *addresses, size_t count)
{
    for (size_t i = 0; i < count; i++)
        note(&received, from, name, addresses[i]);
    return received.count > receive_limit ? -ECANCELED : 0;
}

static int on_roots(void *unused, enum runtime_root_kind kind, const char *name,
                    const uint64_t *addresses, size_t count)
{
    (void)unused;
    assert_in_range(kind, 0, RUNTIME_ROOT_KINDS - 1);
    return receive(kind, name, addresses, count);
}

static int on_references(void *unused, uint64_t from, const uint64_t *addresses, size_t count)
{
    (void)unused;
    return receive(from, "", addresses, count);
}

static int visit(void (*how)(struct heapwire_visitor *), size_t limit)
{
    static const struct runtime_visitor visitor = {
        .begin = on_begin, .roots = on_roots, .references = on_references};
    visit_now = how;
    receive_limit = limit;
    sent.count = received.count = 0;
    begun = 0;
    uint64_t pause;
    return runtime_visit(reader, heap_index(heap), &visitor, &pause, NULL);
}

static void test_every_item_arrives_in_order(void **state)
{
    (void)state;
    for (seed = 1; seed <= 40; seed++) {
        assert_int_equal(visit(visit_at_random, SIZE_MAX), 0);
        assert_int_equal(begun, 1);
        assert_int_equal(received.count, sent.count);
        assert_memory_equal(received.items, sent.items, sent.count * sizeof *sent.items);
    }
}

static void test_an_empty_visit_still_begins(void **state)
{
    (void)state;
    assert_int_equal(visit(visit_nothing, SIZE_MAX), 0);
    assert_int_equal(begun, 1);
    assert_int_equal(received.count, 0);
}

static void test_the_blocks_are_read_before_the_first_call_returns(void **state)
{
    (void)state;
    assert_int_equal(visit(visit_many, SIZE_MAX), 0);
    assert_int_equal(begun_at_first_root, 1);
}

static void test_a_server_that_gives_up_frees_the_runtime(void **state)
{
    (void)state;
    assert_int_equal(visit(visit_many, 10), -ECANCELED);
    assert_int_equal(visit(visit_nothing, SIZE_MAX), 0);
}

static int stall(void *unused)
{
    (void)unused;
    while (!visit_returned)
        usleep(10000);
    return 0;
}

static void test_a_server_that_stalls_does_not_hold_the_runtime_for_ever(void **state)
{
    (void)state;
    const struct runtime_visitor stalling = {.begin = stall};
    uint64_t pause;
    visit_now = visit_many;
    visit_returned = false;
    assert_int_equal(runtime_visit(reader, heap_index(heap), &stalling, &pause, NULL), -ETIMEDOUT);
    assert_int_equal(visit(visit_nothing, SIZE_MAX), 0);
}

static void test_a_damaged_stream_is_refused_or_harmless(void **state)
{
    (void)state;
    int refused = 0;
    for (seed = 1; seed <= 300; seed++) {
        int status = visit(visit_and_scribble, SIZE_MAX);
        assert_true(status == 0 || status == -EBADMSG);
        refused += status != 0;
    }
    assert_true(refused > 0);
}

static void *collect_often(void *failures)
{
    for (int i = 0; i < 50; i++)
        *(int *)failures += runtime_collect(reader, NULL) != 0;
    return NULL;
}

static void test_each_request_gets_one_collection(void **state)
{
    (void)state;
    pthread_t other;
    int failures[2] = {0};
    assert_int_equal(pthread_create(&other, NULL, collect_often, &failures[0]), 0);
    collect_often(&failures[1]);
    pthread_join(other, NULL);
    assert_int_equal(failures[0] + failures[1], 0);
    assert_int_equal(collections, 100);
}

static void test_a_scribbled_area_is_read_within_bounds(void **state)
{
    (void)state;
    finished = true;
    pthread_join(runtime_thread, NULL);
    memset(area_current()->shared, 0xF8, sizeof(struct runtime_area));
    struct profile *profile = profile_new();
    struct profile_process *process = profile_add_process(profile);
    runtime_read_collectors(reader, profile, process);
    assert_int_equal(process->collectors.count, MAX_COLLECTORS);
    assert_int_equal(visit(visit_nothing, SIZE_MAX), -ENOTSUP);
    profile_free(profile);
}

static int start_runtime(void **state)
{
    (void)state;
    const struct heapwire_heap_options options = {.collect = on_collect, .visit = on_visit};
    struct process *self;
    if (heapwire_heap_new("test", &options, &heap) || library_process(&self))
        return -1;
    reader = self->reader;
    return pthread_create(&runtime_thread, NULL, offer_safe_points, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_item_arrives_in_order),
        cmocka_unit_test(test_an_empty_visit_still_begins),
        cmocka_unit_test(test_the_blocks_are_read_before_the_first_call_returns),
        cmocka_unit_test(test_a_server_that_gives_up_frees_the_runtime),
        cmocka_unit_test(test_a_server_that_stalls_does_not_hold_the_runtime_for_ever),
        cmocka_unit_test(test_a_damaged_stream_is_refused_or_harmless),
        cmocka_unit_test(test_each_request_gets_one_collection),
        cmocka_unit_test(test_a_scribbled_area_is_read_within_bounds), /* must be last */
    };
    return cmocka_run_group_tests(tests, start_runtime, NULL);
}
