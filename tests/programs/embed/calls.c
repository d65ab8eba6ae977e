/* calls SCENARIO: checks the library's calls from inside, and prints nothing if they hold. */
#include "embed.h"

#include <errno.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    PAGE = 4096
};

static void exact_figures(void)
{
    struct heapwire_heap *pool, *other, *found;
    EQUAL(heapwire_heap_new("pool", NULL, &pool), 0);
    EQUAL(heapwire_heap_new("other", NULL, &other), 0);
    CHECK(heapwire_heap_id(pool) > 0 && heapwire_heap_id(pool) != heapwire_heap_id(other));
    EQUAL(heapwire_heap_find("other", &found), 0);
    CHECK(found == other);

    errno = 1234;
    for (size_t i = 0; i < 1000; i++)
        heapwire_allocated(pool, address(i), 100);
    for (size_t i = 0; i < 400; i++)
        heapwire_freed(pool, address(i));
    heapwire_allocated(other, address(999), 5ULL << 30); /* heaps may share addresses */
    heapwire_allocated(other, (const char *)address(0) + 1, 0);
    heapwire_allocated(other, (const char *)address(0) + 2, 1);
    EQUAL(errno, 1234);

    struct heapwire_statistics figures = statistics(pool);
    EQUAL(figures.mode, HEAPWIRE_EXACT);
    EQUAL(figures.estimated, false);
    EQUAL(figures.allocations, 1000);
    EQUAL(figures.allocated_bytes, 100000);
    EQUAL(figures.live_objects, 600);
    EQUAL(figures.live_bytes, 60000);
    EQUAL(figures.peak_bytes, 100000);
    EQUAL(statistics(other).live_objects, 3);
    EQUAL(statistics(other).live_bytes, (5ULL << 30) + 1);
}

static int check_typed_block(void *heap, const struct heapwire_block *block)
{
    CHECK(block->address == address(1));
    EQUAL(block->size, 24);
    EQUAL(block->heap_id, heapwire_heap_id(heap));
    EQUAL(strcmp(block->type, "Point"), 0);
    EQUAL(strcmp(block->frames[0].function, "inner"), 0);
    EQUAL(strcmp(block->frames[0].file, "script.x"), 0);
    EQUAL(block->frames[0].line, 7);
    EQUAL(strcmp(block->frames[1].function, "outer"), 0);
    if (block->frame_count > 2)
        CHECK(strstr(block->frames[2].module, "/calls"));
    return (int)block->frame_count;
}

static void types_and_frames(void)
{
    struct heapwire_heap *mixed = NEW_HEAP("mixed", 0);
    struct heapwire_heap *pure = NEW_HEAP("pure", .no_native_frames = true);
    int frames[] = {heapwire_frame("inner", "script.x", 7), heapwire_frame("outer", NULL, 0)};
    EQUAL(heapwire_frame("inner", "script.x", 7), frames[0]);
    CHECK(heapwire_frame("inner", "script.x", 8) != frames[0]);
    EQUAL(heapwire_type("Point"), heapwire_type("Point"));
    struct heapwire_allocation point = {address(1), 24, heapwire_type("Point"), frames, 2};
    CHECK(heapwire_wants(mixed, 24));
    heapwire_record(mixed, &point);
    CHECK(heapwire_wants(pure, 24));
    heapwire_record(pure, &point);
    CHECK(heapwire_heap_read(mixed, check_typed_block, mixed) > 2);
    EQUAL(heapwire_heap_read(pure, check_typed_block, pure), 2);
}

static void bad_arguments(void)
{
    struct heapwire_heap *heap = NEW_HEAP("taken", 0), *failed = heap;
    char name[65] = "";
    memset(name, 'n', 64);
    EQUAL(heapwire_heap_new(NULL, NULL, &failed), -EINVAL);
    CHECK(!failed);
    EQUAL(heapwire_heap_new("", NULL, &failed), -EINVAL);
    EQUAL(heapwire_heap_new("x", NULL, NULL), -EINVAL);
    EQUAL(heapwire_heap_new(name, NULL, &failed), -ENAMETOOLONG);
    EQUAL(heapwire_heap_new("malloc", NULL, &failed), -EEXIST);
    EQUAL(heapwire_heap_new("taken", NULL, &failed), -EEXIST);
    CHECK(strstr(heapwire_error(), "taken"));
    EQUAL(heapwire_heap_new("x", &(struct heapwire_heap_options){.backing = 9}, &failed), -EINVAL);
    EQUAL(heapwire_heap_new("x", &(struct heapwire_heap_options){.reserved[7] = 1}, &failed),
          -EINVAL);
    EQUAL(heapwire_heap_find("absent", &failed), -ENOENT);
    EQUAL(heapwire_heap_set_mode(heap, HEAPWIRE_SAMPLED, 0), -EINVAL);
    EQUAL(heapwire_heap_set_mode(heap, 3, 1), -EINVAL);
    EQUAL(statistics(heap).mode, HEAPWIRE_EXACT);
    EQUAL(heapwire_type(NULL), -EINVAL);
    EQUAL(heapwire_frame(NULL, "file", 1), -EINVAL);
    EQUAL(heapwire_list_set_capacity(3, 1), -EINVAL);
    EQUAL(heapwire_list_set_capacity(HEAPWIRE_RECENT_GARBAGE, SIZE_MAX), -ERANGE);
    EQUAL(heapwire_list_read(HEAPWIRE_RECENT_GARBAGE, NULL, NULL), -EINVAL);
    EQUAL(heapwire_save("no/such/folder.pb.gz"), -ENOENT);
    struct heapwire_server *server;
    EQUAL(heapwire_server_new("99999", &server), -EINVAL);
    CHECK(!server);

    struct heapwire_collector *collector;
    int heaps = 1, collectors = 0;
    while (snprintf(name, sizeof name, "%d", heaps) && !heapwire_heap_new(name, NULL, &failed))
        heaps++;
    EQUAL(heaps, 30);
    EQUAL(heapwire_heap_new("more", NULL, &failed), -ENOSPC);
    while (snprintf(name, sizeof name, "%d", collectors) &&
           !heapwire_collector_new(name, &collector))
        collectors++;
    EQUAL(collectors, 32);
    EQUAL(heapwire_collector_new("0", &collector), -EEXIST);
}

/* None of these has been preceded by a call that starts the library. */
static void null_handles(void)
{
    struct heapwire_statistics figures;
    heapwire_allocated(NULL, address(0), 1);
    heapwire_allocated_as(NULL, address(0), 1, 0);
    heapwire_freed(NULL, address(0));
    CHECK(!heapwire_wants(NULL, 1));
    heapwire_record(NULL, NULL);
    heapwire_record_sample(NULL, NULL);
    CHECK(heapwire_bytes_until_sample(NULL) == SIZE_MAX);
    heapwire_bumped(NULL, 1);
    heapwire_safe_point(NULL);
    heapwire_sweep(NULL, NULL, NULL);
    heapwire_collection_started(NULL);
    heapwire_collection_paused(NULL, 1);
    heapwire_collection_ended(NULL);
    heapwire_visit_root(NULL, 0, NULL, NULL);
    heapwire_visit_roots(NULL, 0, NULL, NULL, 1);
    heapwire_visit_reference(NULL, NULL, NULL);
    heapwire_visit_references(NULL, NULL, NULL, 1);
    heapwire_server_free(NULL);
    EQUAL(heapwire_collection_measure(NULL, NULL, 0, NULL), -EINVAL);
    EQUAL(heapwire_heap_id(NULL), -EINVAL);
    EQUAL(heapwire_heap_set_mode(NULL, HEAPWIRE_OFF, 0), -EINVAL);
    EQUAL(heapwire_heap_statistics(NULL, &figures), -EINVAL);
    EQUAL(heapwire_heap_reset_statistics(NULL), -EINVAL);
    EQUAL(heapwire_heap_read(NULL, NULL, NULL), -EINVAL);
    EQUAL(heapwire_save(NULL), -EINVAL);
    EQUAL(heapwire_server_port(NULL), -EINVAL);
    EQUAL(heapwire_server_new(NULL, NULL), -EINVAL);
}

/* Two unknown frees, one missed free and two bad ranges, for the test to find in the profile. */
static void bad_blocks(void)
{
    struct heapwire_heap *heap = NEW_HEAP("pool", 0);
    heapwire_allocated(heap, NULL, 10);
    heapwire_freed(heap, NULL);
    heapwire_freed(heap, address(1));
    heapwire_allocated(heap, address(2), 10);
    heapwire_freed(heap, address(2));
    heapwire_freed(heap, address(2));
    heapwire_allocated(heap, address(3), 10);
    heapwire_allocated_as(heap, address(3), 30, -EINVAL);
    EQUAL(statistics(heap).live_bytes, 30);

    struct heapwire_collector *collector;
    EQUAL(heapwire_collector_new("collector", &collector), 0);
    char *pages = mmap(NULL, 3 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(pages, 1, 3 * PAGE);
    munmap(pages + PAGE, PAGE);
    const struct heapwire_range ranges[] = {{pages, 2 * PAGE}, {pages, SIZE_MAX}, {pages, PAGE}};
    uint64_t resident;
    EQUAL(heapwire_collection_measure(collector, ranges, 3, &resident), -EINVAL);
    heapwire_collection_ended(collector);
    heapwire_collection_started(collector);
    EQUAL(heapwire_collection_measure(collector, ranges, 3, &resident), 0);
    EQUAL(resident, PAGE);
    heapwire_collection_ended(collector);
    EQUAL(heapwire_save("saved.pb.gz"), 0);
}

/* Peaks of 100, 200 and 600 pages, and pauses of 1, 2 and 9 ms. */
static void resident_sizes(void)
{
    NEW_HEAP("pool", 0);
    struct heapwire_collector *measured, *concurrent;
    EQUAL(heapwire_collector_new("measured", &measured), 0);
    EQUAL(heapwire_collector_new("concurrent", &concurrent), 0);
    size_t size = 10000 * PAGE;
    char *space = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(space, size, MADV_NOHUGEPAGE);
    const struct heapwire_range ranges[] = {
        {space + size / 2 + 1, size / 2 - 2}, {space, 0}, {space + 5, size / 2 + PAGE}, {space, 1}};
    static const size_t peaks[] = {100, 200, 600};
    for (size_t i = 0; i < COUNT_OF(peaks); i++) {
        uint64_t resident;
        heapwire_collection_started(measured);
        for (size_t page = 0; page < peaks[i]; page++)
            space[page * 16 * PAGE] = 1;
        EQUAL(heapwire_collection_measure(measured, ranges, COUNT_OF(ranges), &resident), 0);
        EQUAL(resident, peaks[i] * PAGE);
        madvise(space, size, MADV_DONTNEED);
        EQUAL(heapwire_collection_measure(measured, ranges, COUNT_OF(ranges), &resident), 0);
        EQUAL(resident, 0);
        heapwire_collection_ended(measured);
    }
    heapwire_collection_started(concurrent);
    heapwire_collection_paused(concurrent, 1000000);
    heapwire_collection_paused(concurrent, 9000000);
    heapwire_collection_paused(concurrent, 2000000);
    heapwire_collection_ended(concurrent);
    EQUAL(heapwire_save("saved.pb.gz"), 0);
}

/* Block n has the size 1000 + n % 7 and lies at address(n + shift). Odd ones die. */
static const void *slide_even(void *shift, const void *block)
{
    size_t number = ((const char *)block - (const char *)address(0)) / 0x1000 - *(size_t *)shift;
    return number % 2 ? NULL : (const char *)block + 2 * 0x1000;
}

struct census {
    size_t shift, even, odd;
};

static int count_block(void *context, const struct heapwire_block *block)
{
    struct census *census = context;
    size_t number = ((const char *)block->address - (const char *)address(0)) / 0x1000;
    number -= census->shift;
    EQUAL(block->size, 1000 + number % 7);
    EQUAL(strcmp(block->type, "Moving"), 0);
    ++*(number % 2 ? &census->odd : &census->even);
    return 0;
}

/* Each survivor slides to where the next one lay. */
static void check_moves(struct heapwire_heap *heap)
{
    for (size_t i = 0; i < 20000; i++)
        heapwire_allocated_as(heap, address(i), 1000 + i % 7, heapwire_type("Moving"));
    struct census before = {0};
    EQUAL(heapwire_heap_read(heap, count_block, &before), 0);
    CHECK(before.even > 1000 && before.odd > 1000);
    uint64_t allocated = statistics(heap).allocated_bytes;
    size_t shift = 0;
    while (shift < 10) {
        heapwire_sweep(heap, slide_even, &shift);
        struct census after = {.shift = shift += 2};
        EQUAL(heapwire_heap_read(heap, count_block, &after), 0);
        EQUAL(after.even, before.even);
        EQUAL(after.odd, 0);
    }
    EQUAL(statistics(heap).allocated_bytes, allocated);
    if (statistics(heap).mode == HEAPWIRE_SAMPLED)
        EQUAL(statistics(heap).samples_freed, before.odd);
    for (size_t i = 0; i < 20000; i += 2)
        heapwire_freed(heap, address(i + shift));
    EQUAL(statistics(heap).live_bytes, 0);
    EQUAL(statistics(heap).live_objects, 0);
}

static void moves(void)
{
    check_moves(NEW_HEAP("exact", 0));
    check_moves(NEW_HEAP("sampled", .sample_interval = 4000));
}

struct sizes {
    int heap_id;
    size_t count, items[1000];
};

static int keep_size(void *context, const struct heapwire_block *block)
{
    struct sizes *sizes = context;
    CHECK(sizes->count < COUNT_OF(sizes->items) && block->frame_count > 0);
    if (block->heap_id == sizes->heap_id)
        sizes->items[sizes->count++] = block->size;
    return 0;
}

static struct sizes read_list(enum heapwire_list list, struct heapwire_heap *heap)
{
    struct sizes sizes = {.heap_id = heapwire_heap_id(heap)};
    EQUAL(heapwire_list_read(list, keep_size, &sizes), 0);
    return sizes;
}

static void garbage_lists(void)
{
    struct heapwire_heap *heap = NEW_HEAP("pool", 0);
    heapwire_allocated(heap, address(0), 1);
    heapwire_freed(heap, address(0));
    EQUAL(read_list(HEAPWIRE_RECENT_GARBAGE, heap).count, 0);

    EQUAL(heapwire_list_set_capacity(HEAPWIRE_RECENT_GARBAGE, 10), 0);
    EQUAL(heapwire_list_set_capacity(HEAPWIRE_FREQUENT_GARBAGE, 1000), 0);
    for (size_t size = 1; size <= 100000; size++) {
        heapwire_allocated(heap, address(0), size);
        heapwire_freed(heap, address(0));
    }
    struct sizes recent = read_list(HEAPWIRE_RECENT_GARBAGE, heap);
    EQUAL(recent.count, 10);
    for (size_t i = 0; i < recent.count; i++)
        EQUAL(recent.items[i], 100000 - i);

    struct sizes frequent = read_list(HEAPWIRE_FREQUENT_GARBAGE, heap);
    int quarters[4] = {0};
    EQUAL(frequent.count, 1000);
    for (size_t i = 0; i < frequent.count; i++)
        quarters[(frequent.items[i] - 1) / 25000]++;
    for (size_t i = 0; i < 4; i++)
        CHECK(abs(quarters[i] - 250) < 80);

    EQUAL(heapwire_list_set_capacity(HEAPWIRE_FREQUENT_GARBAGE, 0), 0);
    EQUAL(read_list(HEAPWIRE_FREQUENT_GARBAGE, heap).count, 0);
}

struct switches {
    int count;
    enum heapwire_mode mode;
    uint64_t interval;
};

static void on_switch(void *context, enum heapwire_mode mode, uint64_t interval)
{
    struct switches *seen = context;
    *seen = (struct switches){seen->count + 1, mode, interval};
}

static void switching(void)
{
    struct switches seen = {0};
    struct heapwire_heap *heap =
        NEW_HEAP("pool", .off = true, .context = &seen, .switched = on_switch);
    CHECK(!heapwire_heap_active(heap) && heapwire_bytes_until_sample(heap) == SIZE_MAX);
    heapwire_allocated(heap, address(0), 10);
    heapwire_safe_point(heap);
    EQUAL(seen.count, 0);
    EQUAL(statistics(heap).allocations, 0);

    EQUAL(heapwire_heap_set_mode(heap, HEAPWIRE_EXACT, 0), 0);
    EQUAL(seen.count, 0);
    heapwire_safe_point(heap);
    heapwire_safe_point(heap);
    CHECK(seen.count == 1 && seen.mode == HEAPWIRE_EXACT);
    EQUAL(heapwire_bytes_until_sample(heap), 0);
    heapwire_allocated(heap, address(1), 10);

    EQUAL(heapwire_heap_set_mode(heap, HEAPWIRE_SAMPLED, 1ULL << 40), 0);
    heapwire_safe_point(heap);
    CHECK(seen.count == 2 && seen.mode == HEAPWIRE_SAMPLED && seen.interval == 1ULL << 40);
    size_t gap = heapwire_bytes_until_sample(heap);
    heapwire_bumped(heap, 100);
    CHECK(!heapwire_wants(heap, 50));
    EQUAL(heapwire_bytes_until_sample(heap), gap - 150);

    EQUAL(heapwire_list_set_capacity(HEAPWIRE_RECENT_ALLOCATIONS, 10), 0);
    heapwire_safe_point(heap);
    EQUAL(seen.count, 3);
    EQUAL(heapwire_bytes_until_sample(heap), 0);
    heapwire_allocated(heap, address(2), 77);
    EQUAL(read_list(HEAPWIRE_RECENT_ALLOCATIONS, heap).items[0], 77);
    EQUAL(heapwire_list_set_capacity(HEAPWIRE_RECENT_ALLOCATIONS, 0), 0);

    EQUAL(heapwire_heap_set_mode(heap, HEAPWIRE_OFF, 0), 0);
    EQUAL(statistics(heap).live_bytes, 10);
    heapwire_freed(heap, address(1));
    EQUAL(statistics(heap).live_bytes, 0);
    CHECK(!heapwire_heap_active(heap));
}

/* A block as large as the interval stands for 1 / (1 - 1/e) blocks. */
static void own_sampler(void)
{
    struct heapwire_heap *heap = NEW_HEAP("pool", .sample_interval = 100000);
    heapwire_record_sample(heap, &(struct heapwire_allocation){address(0), 100000});
    EQUAL(statistics(heap).samples, 1);
    EQUAL(statistics(heap).live_bytes / 100, 1581);
    heapwire_freed(heap, address(0));
    EQUAL(statistics(heap).live_bytes, 0);
    EQUAL(statistics(heap).samples_freed, 1);
}

static struct heapwire_heap *shared_heap;

static void *churn(void *first)
{
    for (size_t i = 0; i < 50000; i++) {
        heapwire_allocated_as(shared_heap, address((size_t)first + i), 8, heapwire_type("Shared"));
        if (i % 2)
            heapwire_freed(shared_heap, address((size_t)first + i - 1));
    }
    return NULL;
}

static void threads(void)
{
    shared_heap = NEW_HEAP("pool", 0);
    pthread_t workers[4];
    for (size_t i = 0; i < 4; i++)
        EQUAL(pthread_create(&workers[i], NULL, churn, (void *)(i * 50000)), 0);
    for (size_t i = 0; i < 4; i++) {
        statistics(shared_heap);
        pthread_join(workers[i], NULL);
    }
    EQUAL(statistics(shared_heap).allocations, 200000);
    EQUAL(statistics(shared_heap).live_bytes, 800000);
}

static void forking(void)
{
    struct heapwire_heap *heap = NEW_HEAP("pool", 0);
    struct heapwire_collector *collector;
    EQUAL(heapwire_collector_new("collector", &collector), 0);
    int frames[] = {heapwire_frame("inner", "script.x", 7), heapwire_frame("outer", NULL, 0)};
    struct heapwire_allocation point = {address(1), 24, heapwire_type("Point"), frames, 2};
    heapwire_allocated(heap, address(0), 1000);
    heapwire_collection_paused(collector, 1);
    EQUAL(statistics(heap).live_bytes, 1000);
    if (fork() == 0) {
        EQUAL(statistics(heap).live_bytes, 0);
        heapwire_freed(heap, address(0));
        CHECK(heapwire_wants(heap, 24));
        heapwire_record(heap, &point);
        EQUAL(statistics(heap).live_bytes, 24);
        CHECK(heapwire_heap_read(heap, check_typed_block, heap) > 2);
        heapwire_collection_paused(collector, 2);
        EQUAL(heapwire_save("child.pb.gz"), 0);
        exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    EQUAL(statistics(heap).live_bytes, 1000);
    EQUAL(heapwire_save("saved.pb.gz"), 0);
}

/* libevent, left to itself, prints and exits when descriptors run out. */
static void few_descriptors(void)
{
    NEW_HEAP("pool", 0);
    struct heapwire_server *server = NULL;
    int lowest_free = dup(0);
    close(lowest_free);
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    for (limit.rlim_cur = lowest_free; !server; limit.rlim_cur++) {
        EQUAL(setrlimit(RLIMIT_NOFILE, &limit), 0);
        int status = heapwire_server_new("0", &server);
        CHECK(status == -EMFILE || (status == 0 && server));
    }
    heapwire_server_free(server);
    for (int fd = lowest_free; fd < (int)limit.rlim_cur; fd++)
        EQUAL(close(fd), -1);
}

static void closed_streams(void)
{
    close_range(0, STDERR_FILENO, 0);
    struct heapwire_server *server;
    EQUAL(heapwire_server_new("0", &server), 0);
    const struct sockaddr_in own = {.sin_family = AF_INET,
                                    .sin_port = htons(heapwire_server_port(server)),
                                    .sin_addr = {htonl(INADDR_LOOPBACK)}};
    EQUAL(socket(AF_INET, SOCK_STREAM, 0), 0);
    char greeting[] = "JDWP-Handshake";
    EQUAL(connect(0, (const struct sockaddr *)&own, sizeof own), 0);
    EQUAL(send(0, greeting, sizeof greeting - 1, 0), sizeof greeting - 1);
    EQUAL(recv(0, greeting, 1, 0), 1);
    EQUAL(close(STDOUT_FILENO), -1);
    EQUAL(close(STDERR_FILENO), -1);
    heapwire_server_free(server);
}

static void last_thread_leaves(void)
{
    struct heapwire_server *server;
    EQUAL(heapwire_server_new("0", &server), 0);
    pthread_exit(NULL);
}

int main(int argc, char **argv)
{
    const struct scenario scenarios[] = {
        SCENARIO(exact_figures),   SCENARIO(types_and_frames), SCENARIO(bad_arguments),
        SCENARIO(null_handles),    SCENARIO(bad_blocks),       SCENARIO(resident_sizes),
        SCENARIO(moves),           SCENARIO(garbage_lists),    SCENARIO(switching),
        SCENARIO(own_sampler),     SCENARIO(threads),          SCENARIO(forking),
        SCENARIO(few_descriptors), SCENARIO(closed_streams),   SCENARIO(last_thread_leaves),
    };
    return argc == 2 ? run_scenario(scenarios, COUNT_OF(scenarios), argv[1]) : 2;
}
