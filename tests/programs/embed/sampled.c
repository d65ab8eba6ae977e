/* sampled ALLOCATOR INTERVAL SCENARIO: allocates in known amounts, for the sampler to estimate.
 * The allocator is malloc, which `heapwire run --sample` samples; "calls", a named heap that is
 * told of every block; or "bump", one that hears only from the slow path. */
#include "embed.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    BUFFER_SIZE = 32768,
    LARGE_OBJECT = 8192,
};

static struct heapwire_heap *heap;
static const char *allocator;
static uint64_t interval;

static _Atomic uintptr_t frontier = 1 << 20;
static _Thread_local uintptr_t counted, next, limit, buffer_end;

static void close_buffer(void)
{
    heapwire_bumped(heap, next - counted);
    counted = limit = next;
}

static inline __attribute__((always_inline)) void *bump(size_t size)
{
    if (size < LARGE_OBJECT && size <= limit - next)
        return (void *)((next += size) - size);
    close_buffer();
    if (size < LARGE_OBJECT && size > buffer_end - next) {
        next = atomic_fetch_add(&frontier, BUFFER_SIZE);
        buffer_end = next + BUFFER_SIZE;
    }
    uintptr_t block =
        size < LARGE_OBJECT ? (next += size) - size : atomic_fetch_add(&frontier, size);
    heapwire_allocated(heap, (void *)block, size);
    size_t until_sample = heapwire_bytes_until_sample(heap);
    counted = next;
    limit = until_sample < buffer_end - next ? next + until_sample : buffer_end;
    return (void *)block;
}

/* The innermost function that the source shows is `churn`, and its caller tells the sites apart. */
static NOINLINE void churn(size_t size)
{
    if (*allocator == 'm') {
        free(malloc(size));
    } else if (*allocator == 'b') {
        heapwire_freed(heap, bump(size));
    } else {
        void *block = (void *)atomic_fetch_add(&frontier, size);
        heapwire_allocated(heap, block, size);
        heapwire_freed(heap, block);
    }
}

static void print_statistics(void)
{
    struct heapwire_statistics figures = statistics(heap);
    printf("%lu %lu %f %f\n", figures.samples, figures.samples_freed, figures.mean_interval,
           figures.mean_stack_depth);
}

static void arrays(void)
{
    print_statistics();
    for (int i = 0; i < 100000; i++)
        churn(interval / 111 * sizeof(int));
    print_statistics();
    EQUAL(heapwire_heap_reset_statistics(heap), 0);
    print_statistics();
}

static NOINLINE void mixed_site(void)
{
    for (int round = 0; round < 20; round++) {
        churn(4 << 20);
        for (int i = 0; i < (4 << 20) / 16; i++)
            churn(16);
    }
}

static NOINLINE void first_site(void)
{
    churn(interval / 8 * 7);
    __asm__ volatile("");
}

static NOINLINE void second_site(void)
{
    churn(interval / 8);
    __asm__ volatile("");
}

/* Each round takes exactly one interval, so a fixed gap would land on one site for ever. */
static void lockstep(void)
{
    for (int round = 0; round < 40000; round++) {
        first_site();
        second_site();
    }
}

static NOINLINE void *thread_site(void *unused)
{
    for (int i = 0; i < 16; i++)
        churn(interval / 64);
    close_buffer();
    return unused;
}

static void short_threads(void)
{
    for (int i = 0; i < 4000; i++) {
        pthread_t thread;
        EQUAL(pthread_create(&thread, NULL, thread_site, NULL), 0);
        pthread_join(thread, NULL);
    }
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {SCENARIO(arrays), SCENARIO(mixed_site), SCENARIO(lockstep),
                                         SCENARIO(short_threads)};
    static char output[BUFSIZ];
    if (argc != 4)
        return 2;
    setvbuf(stdout, output, _IOFBF, sizeof output);
    allocator = argv[1];
    interval = strtoull(argv[2], NULL, 10);
    if (strcmp(allocator, "malloc") == 0) {
        EQUAL(heapwire_heap_find("malloc", &heap), 0);
        EQUAL(heapwire_heap_reset_statistics(heap), 0); /* the start-up may have had a sample */
    } else {
        heap = NEW_HEAP(allocator, .sample_interval = interval);
    }
    return run_scenario(scenarios, COUNT_OF(scenarios), argv[3]);
}
