/* served thread|loop [ADDRESS [NETWORK]]: a runtime with a server, on its own thread or on this
 * program's loop. It obeys lines of input and answers each with a number. */
#include "embed.h"

#include <event2/event.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static struct event_base *base;
static struct heapwire_server_options options;
static struct heapwire_server *server;
static struct heapwire_heap *pool;
static struct heapwire_collector *collector;
static pthread_t main_thread;
static size_t block_count, rooted_count;
static long collections, switches;
static bool at_safe_point, offers_safe_points = true;

static void check_callback(void)
{
    CHECK(at_safe_point && pthread_equal(pthread_self(), main_thread));
}

static const void *locate(void *unused, const void *block)
{
    return block < address(rooted_count) ? block : NULL;
}

static long collect(long unused)
{
    heapwire_collection_started(collector);
    heapwire_sweep(pool, locate, NULL);
    block_count = rooted_count;
    heapwire_collection_ended(collector);
    return ++collections;
}

static void on_collect(void *unused)
{
    check_callback();
    collect(0);
}

/* The rooted blocks form a list. */
static void on_visit(void *unused, struct heapwire_visitor *visitor)
{
    check_callback();
    heapwire_visit_root(visitor, HEAPWIRE_ROOT_GLOBAL, "the_list", address(0));
    for (size_t i = 1; i < rooted_count; i++)
        heapwire_visit_reference(visitor, address(i - 1), address(i));
}

static void on_switch(void *unused, enum heapwire_mode mode, uint64_t interval)
{
    check_callback();
    switches++;
}

static NOINLINE long keep(long count)
{
    for (; count > 0; count--)
        heapwire_allocated_as(pool, address(rooted_count++), 100, heapwire_type("Kept"));
    return (long)(block_count = rooted_count);
}

static NOINLINE long drop(long count)
{
    for (; count > 0; count--)
        heapwire_allocated_as(pool, address(block_count++), 300, heapwire_type("Dropped"));
    return (long)block_count;
}

static long offer_safe_points(long on)
{
    return offers_safe_points = on;
}

static long count_collections(long unused)
{
    return collections;
}

static long count_switches(long unused)
{
    return switches;
}

static long process_id(long unused)
{
    return getpid();
}

static long port(long unused)
{
    return heapwire_server_port(server);
}

static long start(long unused)
{
    struct heapwire_server *made;
    int status = heapwire_server_new_with(&options, &made);
    server = made ? made : server;
    return status;
}

static long stop(long unused)
{
    heapwire_server_free(server);
    server = NULL;
    return 0;
}

/* The child takes over the conversation until it is told to quit. Then the parent answers. */
static long fork_child(long unused)
{
    int status;
    if (fork() == 0)
        return event_reinit(base);
    CHECK(wait(&status) > 0);
    return status;
}

static long quit(long unused)
{
    exit(0);
}

static void on_input(evutil_socket_t fd, short what, void *unused)
{
    static const struct {
        const char *name;
        long (*run)(long argument);
    } commands[] = {
        {"keep", keep},
        {"drop", drop},
        {"collect", collect},
        {"safe-points", offer_safe_points},
        {"collections", count_collections},
        {"switches", count_switches},
        {"pid", process_id},
        {"port", port},
        {"start", start},
        {"stop", stop},
        {"fork", fork_child},
        {"quit", quit},
    };
    char name[32];
    long argument;
    if (scanf("%31s %ld", name, &argument) != 2) {
        event_base_loopbreak(base);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            printf("%ld\n", commands[i].run(argument));
    fflush(stdout);
}

static void on_tick(evutil_socket_t fd, short what, void *unused)
{
    at_safe_point = true;
    if (offers_safe_points)
        heapwire_safe_point(pool);
    at_safe_point = false;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    main_thread = pthread_self();
    base = event_base_new();
    pool = NEW_HEAP("pool", .backing = HEAPWIRE_BACKED_BY_MALLOC, .collect = on_collect,
                    .visit = on_visit, .switched = on_switch);
    heapwire_allocated(NEW_HEAP("arena", 0), address(0), 7777);
    EQUAL(heapwire_collector_new("sweeper", &collector), 0);
    options.event_base = strcmp(argv[1], "loop") == 0 ? base : NULL;
    options.address = argv[2];
    options.allow = argc > 3 ? (const char *const *)argv + 3 : NULL;

    event_add(event_new(base, 0, EV_READ | EV_PERSIST, on_input, NULL), NULL);
    event_add(event_new(base, -1, EV_PERSIST, on_tick, NULL), &(struct timeval){.tv_usec = 5000});
    event_base_dispatch(base);
    return (int)stop(0);
}
