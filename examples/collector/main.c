/* A program on the collector of gc.c. It fills a cache, then makes garbage until a line of input.
 *
 *     cc -g -O2 main.c gc.c -o collector $(pkg-config --cflags --libs heapwire)
 *     ./collector                 # or ./collector 4096, to sample
 *     heapwire why collector      # meanwhile, in another terminal; also info, top and allocs
 */
#include "gc.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum global {
    CACHE,
    SETTINGS,
};
const char *const gc_global_names[GC_GLOBALS] = {[CACHE] = "cache", [SETTINGS] = "settings"};

static int entry_type, text_type;

static void fail(const char *reason)
{
    fprintf(stderr, "collector: %s\n", reason);
    exit(1);
}

static struct object *checked(struct object *object)
{
    if (!object)
        fail("the heap is full");
    return object;
}

static void remember(void)
{
    gc_stack[0] = checked(gc_new(text_type, 0, 1008));
    struct object *entry = checked(gc_new(entry_type, 2, 0));
    entry->fields[0] = gc_stack[0];
    entry->fields[1] = gc_globals[CACHE];
    gc_globals[CACHE] = entry;
    gc_stack[0] = NULL;
}

static void make_garbage(void)
{
    for (int i = 0; i < 100; i++)
        checked(gc_new(text_type, 0, 240));
}

static bool input_came(int milliseconds)
{
    return poll(&(struct pollfd){.fd = 0, .events = POLLIN}, 1, milliseconds) != 0;
}

int main(int argc, char **argv)
{
    struct heapwire_server *server;
    int status = gc_start(argc > 1 ? strtoull(argv[1], NULL, 10) : 0);
    if (status != 0)
        fail(strerror(-status));
    if (heapwire_server_new(NULL, &server) != 0)
        fail(heapwire_error());
    entry_type = heapwire_type("Entry");
    text_type = heapwire_type("Text");

    gc_globals[SETTINGS] = checked(gc_new(text_type, 0, 48));
    for (int i = 0; i < 2000; i++) {
        remember();
        make_garbage();
    }
    puts("ready");
    fflush(stdout);

    while (!input_came(10)) {
        make_garbage();
        heapwire_safe_point(gc_heap);
    }

    gc_collect();
    struct heapwire_statistics statistics;
    if (heapwire_heap_statistics(gc_heap, &statistics) == 0)
        printf("%s%" PRIu64 " bytes are live\n", statistics.estimated ? "about " : "",
               statistics.live_bytes);
    heapwire_server_free(server);
    return 0;
}
