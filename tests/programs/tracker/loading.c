/* Loads the plugins that are named as arguments. */
#include "scenario.h"

#include <dlfcn.h>

typedef void *allocator(size_t size);

static void *load(const char *path, int flags)
{
    CHECK(!dlerror());
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL | flags);
    CHECK(plugin);
    return plugin;
}

/* Prints where each was loaded, less where the first was. */
static void in_turn(void)
{
    char *first = NULL;
    for (char **path = scenario_arguments; *path; path++) {
        void *plugin = load(*path, 0);
        allocator *allocate = (allocator *)dlsym(plugin, "plugin_allocate");
        keep(allocate(4 << 20));
        first = first ? first : (char *)allocate;
        printf("%td\n", (char *)allocate - first);
        dlclose(plugin);
    }
}

static void cxx_plugin(void)
{
    ((void (*)(void))dlsym(load(scenario_arguments[0], 0), scenario_arguments[1]))();
}

static SITE void *host_block(void)
{
    return malloc(500);
}

static void deep_bind(void)
{
    void *plugin = load(scenario_arguments[0], RTLD_DEEPBIND);
    free(((allocator *)dlsym(plugin, "plugin_allocate"))(900));
    void (*plugin_free)(void *) = (void (*)(void *))dlsym(plugin, "plugin_free");
    for (int round = 0; round < 10; round++)
        plugin_free(host_block());
}

SCENARIOS(NAMED(in_turn), NAMED(cxx_plugin), NAMED(deep_bind))
