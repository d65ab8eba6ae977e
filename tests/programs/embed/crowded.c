/* Uses the library from many threads at once, and is served meanwhile, until its input ends. */
#include "embed.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>

enum {
    ALLOCATORS = 3,
    BLOCKS = 500, /* of each allocator */
    BLOCK_SIZE = 64,
};

static struct heapwire_heap *pool;
static struct heapwire_collector *collector;
static pthread_rwlock_t world = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static atomic_bool ending;

static const void *stay(void *unused, const void *block)
{
    (void)unused;
    return block;
}

static void on_collect(void *unused)
{
    (void)unused;
    pthread_rwlock_wrlock(&world);
    heapwire_collection_started(collector);
    heapwire_sweep(pool, stay, NULL);
    heapwire_collection_ended(collector);
    pthread_rwlock_unlock(&world);
}

static void on_visit(void *unused, struct heapwire_visitor *visitor)
{
    (void)unused;
    pthread_rwlock_wrlock(&world);
    for (size_t i = 0; i < (size_t)ALLOCATORS * BLOCKS; i++)
        heapwire_visit_root(visitor, HEAPWIRE_ROOT_GLOBAL, "all", address(i));
    pthread_rwlock_unlock(&world);
}

static void *allocate(void *first_block)
{
    size_t first = (size_t)first_block;
    do {
        pthread_rwlock_rdlock(&world);
        for (size_t i = first; i < first + BLOCKS; i++)
            heapwire_allocated_as(pool, address(i), BLOCK_SIZE, heapwire_type("Block"));
        pthread_rwlock_unlock(&world);
        heapwire_safe_point(pool);
        poll(NULL, 0, 1);
        pthread_rwlock_rdlock(&world);
        for (size_t i = first; i < first + BLOCKS; i++)
            heapwire_freed(pool, address(i));
        pthread_rwlock_unlock(&world);
    } while (!ending);
    return NULL;
}

static int check_block(void *unused, const struct heapwire_block *block)
{
    (void)unused;
    return block->heap_id != heapwire_heap_id(pool);
}

int main(void)
{
    struct heapwire_server *server;
    struct heapwire_statistics statistics;
    pthread_t threads[ALLOCATORS];
    pool = NEW_HEAP("pool", .collect = on_collect, .visit = on_visit);
    EQUAL(heapwire_collector_new("sweeper", &collector), 0);
    EQUAL(heapwire_list_set_capacity(HEAPWIRE_RECENT_GARBAGE, 100), 0);
    EQUAL(heapwire_server_new(NULL, &server), 0);
    for (size_t i = 0; i < ALLOCATORS; i++)
        EQUAL(pthread_create(&threads[i], NULL, allocate, (void *)(i * BLOCKS)), 0);
    puts("ready");
    fflush(stdout);

    while (!poll(&(struct pollfd){.events = POLLIN}, 1, 20)) {
        EQUAL(heapwire_heap_statistics(pool, &statistics), 0);
        EQUAL(heapwire_heap_read(pool, check_block, NULL), 0);
        EQUAL(heapwire_list_read(HEAPWIRE_RECENT_GARBAGE, check_block, NULL), 0);
        EQUAL(heapwire_save("saved.pb.gz"), 0);
    }
    heapwire_server_free(server);
    ending = true;
    for (size_t i = 0; i < ALLOCATORS; i++)
        pthread_join(threads[i], NULL);
    EQUAL(heapwire_heap_statistics(pool, &statistics), 0);
    EQUAL(statistics.live_bytes, 0);
    EQUAL(statistics.allocations % BLOCKS, 0);
    return 0;
}
