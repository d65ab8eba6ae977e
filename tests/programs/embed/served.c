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
static long argument; /* the number after the command */
static long collections, switches;
static bool at_safe_point, offers_safe_points = true;

static void check_callback(void)
{
    CHECK(at_safe_point && pthread_equal(pthread_self(), main_thread));
}

static const void *locate(void *unused, const void *block)
{
    (void)unused;
    return block < address(rooted_count) ? block : NULL;
}

static long collect(void)
{
    heapwire_collection_started(collector);
    heapwire_sweep(pool, locate, NULL);
    block_count = rooted_count;
    heapwire_collection_ended(collector);
    return ++collections;
}

static void on_collect(void *unused)
{
    (void)unused;
    check_callback();
    collect();
}

/* The rooted blocks form a list. */
static void on_visit(void *unused, struct heapwire_visitor *visitor)
{
    (void)unused;
    check_callback();
    heapwire_visit_root(visitor, HEAPWIRE_ROOT_GLOBAL, "the_list", address(0));
    for (size_t i = 1; i < rooted_count; i++)
        heapwire_visit_reference(visitor, address(i - 1), address(i));
}

static void on_switch(void *unused, enum heapwire_mode mode, uint64_t interval)
{
    (void)unused, (void)mode, (void)interval;
    check_callback();
    switches++;
}

static NOINLINE long keep(void)
{
    for (long i = 0; i < argument; i++)
        heapwire_allocated_as(pool, address(rooted_count++), 100, heapwire_type("Kept"));
    return (long)(block_count = rooted_count);
}

static NOINLINE long drop(void)
{
    for (long i = 0; i < argument; i++)
        heapwire_allocated_as(pool, address(block_count++), 300, heapwire_type("Dropped"));
    return (long)block_count;
}

static long offer_safe_points(void)
{
    return offers_safe_points = argument;
}

static long count_collections(void)
{
    return collections;
}

static long count_switches(void)
{
    return switches;
}

static long process_id(void)
{
    return getpid();
}

static long port(void)
{
    return heapwire_server_port(server);
}

static long start(void)
{
    struct heapwire_server *made;
    int status = heapwire_server_new_with(&options, &made);
    server = made ? made : server;
    return status;
}

static long stop(void)
{
    heapwire_server_free(server);
    server = NULL;
    return 0;
}

/* The child takes over the conversation until it is told to quit. Then the parent answers. */
static long fork_child(void)
{
    int status;
    if (fork() == 0)
        return event_reinit(base);
    CHECK(wait(&status) > 0);
    return status;
}

static long quit(void)
{
    exit(0);
}

static void on_input(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
    static const struct {
        const char *name;
        long (*run)(void);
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
    if (scanf("%31s %ld", name, &argument) != 2) {
        event_base_loopbreak(base);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            printf("%ld\n", commands[i].run());
    fflush(stdout);
}

static void on_tick(evutil_socket_t fd, short what, void *unused)
{
    (void)fd, (void)what, (void)unused;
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
    return (int)stop();
}
