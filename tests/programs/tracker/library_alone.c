/* Hosts of libheapwire alone. */
#include "scenario.h"

#include <dlfcn.h>
#include <heapwire.h>
#include <malloc.h>
#include <pthread.h>

static struct heapwire_heap *pool;
static char *next_block = (char *)4096;

static SITE void from_pool(void)
{
    heapwire_allocated(pool, next_block, 16);
    next_block += 16;
}

/* Records a block from inside each plugin. */
static SITE void in_turn(void)
{
    CHECK(heapwire_heap_new("pool", NULL, &pool) == 0);
    for (char **path = scenario_arguments; *path; path++) {
        void *plugin = dlopen(*path, RTLD_NOW);
        CHECK(plugin);
        ((void (*)(void (*)(void)))dlsym(plugin, "plugin_call"))(from_pool);
        dlclose(plugin);
    }
    CHECK(heapwire_save("saved.pb.gz") == 0);
}

static void *record_without_calloc(void *unused)
{
    free(keep(malloc(1)));
    size_t before = mallinfo2().uordblks;
    from_pool();
    CHECK(mallinfo2().uordblks == before);
    return unused;
}

static void many_keys(void)
{
    pthread_key_t key;
    pthread_t thread;
    for (int count = 0; count < 100; count++)
        pthread_key_create(&key, NULL);
    CHECK(heapwire_heap_new("pool", NULL, &pool) == 0);
    pthread_create(&thread, NULL, record_without_calloc, NULL);
    pthread_join(thread, NULL);
}

SCENARIOS(NAMED(in_turn), NAMED(many_keys))
