/* Allocates known amounts from known places. With an argument, it then keeps growing by one block
 * for each line of input, and answers each. GROWTH stands for a change between two builds. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef GROWTH
#define GROWTH 1
#endif

#define KEPT __attribute__((noinline))

static void *volatile sink;

KEPT static void *xmalloc(size_t size)
{
    void *block = malloc(size);
    if (!block)
        abort();
    return block;
}

KEPT static void keep_rows(int count)
{
    for (int i = 0; i < count; i++)
        sink = xmalloc(1000);
}

KEPT static void load_users(void)
{
    keep_rows(300);
    sink = NULL;
}

KEPT static void load_orders(void)
{
    keep_rows(100);
    sink = NULL;
}

KEPT static void spike(void)
{
    sink = malloc(5000000);
    void *block = sink;
    sink = malloc(8);
    free(block);
    free(sink);
}

KEPT static void churn(void)
{
    for (int i = 0; i < 2000; i++)
        free(sink = malloc(24));
}

#if GROWTH > 1
#line 500
#endif
KEPT static void cache(void)
{
    sink = malloc(50000);
    sink = malloc(7000 * GROWTH);
}

KEPT static void grow(void)
{
    sink = malloc(4096);
}

static void *idle(void *unused)
{
    pthread_setname_np(pthread_self(), "idle\033[31m");
    sink = malloc(77);
    if (write(STDOUT_FILENO, "ready\n", 6) == 6)
        pause();
    return unused;
}

int main(int argc, char **argv)
{
    (void)argv;
    load_users();
    load_orders();
    cache();
    spike();
    churn();
    pthread_t thread;
    if (argc < 2 || pthread_create(&thread, NULL, idle, NULL) != 0)
        return 0;
    for (char byte; read(STDIN_FILENO, &byte, 1) == 1;) {
        grow();
        churn();
        if (write(STDOUT_FILENO, "done\n", 5) != 5)
            return 1;
    }
    return 0;
}
