/* Allocations before main and after it. It is linked to a plugin, for that one's constructor. */
#include "scenario.h"

#include <pthread.h>
#include <unistd.h>

static void *early_block;

static SITE void before_everything(void)
{
    free(keep(NULL));
    early_block = calloc(10, 100);
}

__attribute__((used, section(".preinit_array"))) static void (*preinit)(void) = before_everything;

/* Like a shell, it has its own environment, which is of no use before main. */
char *getenv(const char *name)
{
    (void)name;
    return NULL;
}

static SITE void *never_stops(void *unused)
{
    for (;;)
        free(keep(malloc(64)));
    return unused;
}

static void at_exit(void)
{
    free(early_block);
}

static void by_exit(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, never_stops, NULL);
    atexit(at_exit);
}

static void by_quick_exit(void)
{
    by_exit();
    _exit(3);
}

static void by_abort(void)
{
    by_exit();
    abort();
}

SCENARIOS(NAMED(by_exit), NAMED(by_quick_exit), NAMED(by_abort))
