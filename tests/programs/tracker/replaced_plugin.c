/* Records a block from inside each plugin in turn, with libheapwire alone. */
#include "scenario.h"

#include <dlfcn.h>
#include <heapwire.h>

static struct heapwire_heap *pool;
static char *next_block = (char *)4096;

static SITE void from_pool(void)
{
    heapwire_allocated(pool, next_block, 16);
    next_block += 16;
}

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

SCENARIOS(NAMED(in_turn))
