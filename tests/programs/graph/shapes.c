/* Reachable structures whose retained sizes are known. */
#include "scenario.h"

#include <sys/mman.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): everything stays live

struct entry {
    struct entry *next;
    char *value;
};

struct branch {
    struct branch *left, *right;
    long key;
};

static struct entry **volatile cache;
static struct branch *volatile index_root;
static void **volatile first_user, **volatile second_user, **volatile zigzag, *volatile bulk;

#define SITE(name, size)                                                                           \
    APART static void *name(void)                                                                  \
    {                                                                                              \
        return use(calloc(1, size));                                                               \
    }
SITE(new_table, 800)
SITE(new_entry, sizeof(struct entry))
SITE(new_value, 100)
SITE(new_user, 48)
SITE(new_shared, 3000)
SITE(new_zig, 32)
SITE(new_zag, 64)

APART static struct branch *new_branch(int depth)
{
    if (!depth)
        return NULL;
    struct branch *branch = calloc(1, sizeof *branch);
    branch->left = new_branch(depth - 1);
    branch->right = new_branch(depth - 1);
    return use(branch);
}

APART static void *new_text(size_t size)
{
    char *text = calloc(1, size);
    snprintf(text, size, "secret-%zu", size);
    return use(text);
}

static void structures(void)
{
    cache = new_table();
    for (int i = 0; i < 5000; i++) {
        struct entry *entry = new_entry();
        *entry = (struct entry){cache[i % 100], new_value()};
        cache[i % 100] = entry;
    }
    index_root = new_branch(10);

    first_user = new_user();
    second_user = new_user();
    first_user[0] = second_user[0] = new_shared();
    first_user[1] = new_text(40);
    second_user[1] = new_text(600000);

    for (int i = 0; i < 600; i++) {
        void **link = i % 2 ? new_zig() : new_zag();
        *link = zigzag;
        zigzag = link;
    }
    *(void **)new_user() = new_value(); /* the only leaks */
}

static void huge(void)
{
    bulk = malloc((size_t)5 << 28);
}

static void *touch_stack(void *barrier)
{
    char room[4 << 20];
    memset(use(room), 1, sizeof room);
    pthread_barrier_wait(barrier);
    pause();
    return use(room);
}

/* Resident MiB: 8 + 8 live, 16 freed, 12 mapped and 4 of stack. */
static void resident(void)
{
    static char *volatile blocks[24 << 10];
    for (size_t i = 0; i < 24 << 10; i++)
        blocks[i] = memset(malloc(1024), 1, 1024);
    for (size_t i = 0; i < 24 << 10; i++)
        free(i % 3 == 2 ? NULL : blocks[i]);
    bulk = memset(malloc(1 << 30), 1, 8 << 20);
    use(memset(mmap(NULL, 64 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1,
               12 << 20));

    static pthread_barrier_t barrier;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 << 20);
    pthread_barrier_init(&barrier, NULL, 2);
    check(pthread_create(&thread, &attributes, touch_stack, &barrier) == 0);
    pthread_barrier_wait(&barrier);
}

static void long_list(void)
{
    for (int i = 0; i < 1000000; i++) {
        void **link = new_zig();
        *link = zigzag;
        zigzag = link;
    }
}

// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"structures", structures},
                                                {"huge", huge},
                                                {"resident", resident},
                                                {"long_list", long_list}};
    return play_scenario(scenarios, argc, argv);
}
