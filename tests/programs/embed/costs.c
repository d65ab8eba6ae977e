/* costs MODE: prints the nanoseconds that each call takes on an exact, sampled or off heap.
 * costs visit batched|single: serves a heap until its input ends, and prints each visit's
 * nanoseconds for a root. */
#include "embed.h"

#include <poll.h>
#include <time.h>

enum {
    CALLS = 2000000,
    LIVE_BLOCKS = 1 << 14,
    ROOTS = 1 << 22,
    ROOTS_IN_FRAME = 32,
};

static struct heapwire_heap *heap;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

#define TIME(name, count, ...)                                                                     \
    do {                                                                                           \
        size_t calls = (count);                                                                    \
        double start = now();                                                                      \
        for (size_t i = 0; i < calls; i++) {                                                       \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        printf("%s\t%f\n", name, (now() - start) / (double)calls);                                 \
    } while (0)

static const void *slot(size_t number)
{
    return (const char *)address(0) + number % LIVE_BLOCKS * 64;
}

static const void *stay(void *unused, const void *block)
{
    (void)unused;
    return block;
}

static void ignore(void *unused)
{
}

static void ignore_switch(void *unused, enum heapwire_mode mode, uint64_t interval)
{
}

static void time_blocks(void)
{
    int frames[8];
    for (int i = 0; i < 8; i++)
        frames[i] = heapwire_frame("function", "script", i);
    struct heapwire_allocation described = {NULL, 64, heapwire_type("Object"), frames, 8};
    for (size_t i = 0; i < LIVE_BLOCKS; i++)
        heapwire_allocated(heap, slot(i), 64);

    TIME("freed + allocated", CALLS, {
        heapwire_freed(heap, slot(i));
        heapwire_allocated(heap, slot(i), 64);
    });
    TIME("the same behind heap_active", CALLS, {
        if (heapwire_heap_active(heap))
            heapwire_freed(heap, slot(i));
        if (heapwire_heap_active(heap))
            heapwire_allocated(heap, slot(i), 64);
    });
    TIME("freed + wants + record, 8 frames", CALLS, {
        heapwire_freed(heap, described.block = slot(i));
        if (heapwire_wants(heap, 64))
            heapwire_record(heap, &described);
    });
    TIME("bytes_until_sample + bumped", CALLS,
         heapwire_bumped(heap, heapwire_bytes_until_sample(heap) > 0));
}

static void time_the_rest(void)
{
    struct heapwire_collector *collector;
    EQUAL(heapwire_collector_new("collector", &collector), 0);
    const struct heapwire_range range = {calloc(1, 1 << 30), 1 << 30};
    TIME("safe_point", CALLS, heapwire_safe_point(heap));
    TIME("frame, known", CALLS / 10, heapwire_frame("function", "script", 1));
    TIME("sweep, 1 MiB of 64-byte blocks", 50, heapwire_sweep(heap, stay, NULL));
    TIME("collection_started + ended", 10000, {
        heapwire_collection_started(collector);
        heapwire_collection_ended(collector);
    });
    heapwire_collection_started(collector);
    TIME("collection_measure, 1 GiB", 20, heapwire_collection_measure(collector, &range, 1, NULL));
    TIME("heap_statistics", 10000, statistics(heap));
    TIME("save", 10, heapwire_save("/dev/null"));
    free((void *)range.start);
}

static void visit(void *way, struct heapwire_visitor *visitor)
{
    const void *frame[ROOTS_IN_FRAME];
    for (size_t i = 0; i < ROOTS_IN_FRAME; i++)
        frame[i] = slot(i);
    if (strcmp(way, "batched") == 0)
        TIME("frame", ROOTS / ROOTS_IN_FRAME,
             heapwire_visit_roots(visitor, HEAPWIRE_ROOT_STACK, "main", frame, ROOTS_IN_FRAME));
    else
        TIME("frame", ROOTS / ROOTS_IN_FRAME, {
            for (size_t root = 0; root < ROOTS_IN_FRAME; root++)
                heapwire_visit_root(visitor, HEAPWIRE_ROOT_STACK, "main", frame[root]);
        });
    fflush(stdout);
}

static void serve_visits(char *way)
{
    heap = NEW_HEAP("heap", .context = way, .visit = visit);
    for (size_t i = 0; i < LIVE_BLOCKS; i++)
        heapwire_allocated(heap, slot(i), 64);
    struct heapwire_server *server;
    EQUAL(heapwire_server_new(NULL, &server), 0);
    puts("ready");
    fflush(stdout);
    while (poll(&(struct pollfd){.events = POLLIN}, 1, 1) == 0)
        heapwire_safe_point(heap);
    heapwire_server_free(server);
}

int main(int argc, char **argv)
{
    if (argc == 3) {
        serve_visits(argv[2]);
    } else if (argc == 2) {
        heap = NEW_HEAP("heap", .off = strcmp(argv[1], "off") == 0,
                        .sample_interval = strcmp(argv[1], "exact") ? HEAPWIRE_DEFAULT_INTERVAL : 0,
                        .collect = ignore, .switched = ignore_switch);
        time_blocks();
        time_the_rest();
    }
    return argc < 2 ? 2 : 0;
}
