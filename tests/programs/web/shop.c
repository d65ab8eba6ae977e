/* A heap with known figures. After saying "ready", it takes an order for each line of input and
 * answers "done". An argument is the name of its helper thread. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline, noclone))

struct item {
    struct item *next;
    char note[24];
};

struct item *shelves, *orders;
void *volatile passing;
static pthread_barrier_t helper_is_named;

FRAME void push(struct item **list, size_t size)
{
    struct item *item = calloc(1, size);
    *item = (struct item){*list, "the secret recipe"};
    *list = item;
}

FRAME void stock_shelves(void)
{
    for (int i = 0; i < 768; i++)
        push(&shelves, 4096); /* 3 MiB */
}

FRAME void take_order(void)
{
    for (int i = 0; i < 256; i++)
        push(&orders, 4096); /* 1 MiB */
}

FRAME void hold_sale(void)
{
    passing = malloc(4 << 20);
    free(passing);
    passing = NULL;
}

FRAME void greet_customers(void)
{
    for (int i = 0; i < 5000; i++) {
        passing = malloc(48);
        free(passing);
    }
    passing = NULL;
}

FRAME void lose_receipts(void)
{
    for (int i = 0; i < 10; i++)
        passing = malloc(100);
    passing = NULL;
}

static void *help(void *name)
{
    prctl(PR_SET_NAME, name);
    lose_receipts();
    greet_customers();
    pthread_barrier_wait(&helper_is_named);
    for (;;)
        pause();
    return NULL;
}

static void say(const char *line)
{
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        abort();
}

int main(int argc, char **argv)
{
    pthread_t helper;
    pthread_barrier_init(&helper_is_named, NULL, 2);
    pthread_create(&helper, NULL, help, argc > 1 ? argv[1] : "helper");
    pthread_barrier_wait(&helper_is_named);
    stock_shelves();
    take_order();
    hold_sale();
    passing = mmap(NULL, 2 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    say("ready\n");
    for (char letter; read(STDIN_FILENO, &letter, 1) == 1; say("done\n"))
        take_order();
    return 0;
}
