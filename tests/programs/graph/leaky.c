/* Real leaks, most with their addresses left lying where a careless scan would find them. */
#include "scenario.h"

#include <malloc.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): leaking is the point

struct node {
    struct node *left, *right;
    char padding[24];
};

static void *volatile kept[4];
static __thread void *volatile thread_local_pointer;

APART static struct node *new_node(struct node *left, struct node *right)
{
    struct node *node = calloc(1, sizeof *node);
    node->left = left;
    node->right = right;
    return use(node);
}

APART static struct node *new_tree(int depth)
{
    return depth ? new_node(new_tree(depth - 1), new_tree(depth - 1)) : NULL;
}

static void nothing(void)
{
    kept[0] = (char *)use(calloc(1, 100)) + 50;
    kept[1] = malloc(0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    kept[2] = new_tree(4);
    puts("stdio's buffer is still in use");
}

static void single(void)
{
    use(calloc(1, 100));
}

static void empty(void)
{
    use(malloc(0)); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
}

static void list(void)
{
    struct node *head = NULL;
    for (int i = 0; i < 1000; i++)
        head = new_node(head, NULL);
}

static void tree(void)
{
    use(new_tree(7));
}

static void cycle(void)
{
    struct node *last = new_node(NULL, NULL);
    last->left = new_node(new_node(last, NULL), NULL);
}

static void in_freed_block(void)
{
    void **holder = calloc(64, sizeof *holder);
    holder[20] = calloc(1, 100);
    free(use(holder));
}

/* The arena's pointer to the top chunk lies in the last 8 bytes of this block. */
static void next_to_top(void)
{
    use(calloc(1, 60008));
    use(calloc(1, 24));
}

static void mapped_alone(void)
{
    void **large = calloc(1, 4 << 20);
    large[100000] = calloc(1, 100);
    use(large);
}

static void *work_in_freed_block(void *unused)
{
    in_freed_block();
    return unused;
}

static void in_thread_arena(void)
{
    run_thread(work_in_freed_block);
}

static void *leave_pointers(void *unused)
{
    void *volatile on_stack = calloc(1, 100);
    thread_local_pointer = calloc(1, 200);
    return on_stack ? calloc(1, 300) : unused;
}

static void in_ended_thread(void)
{
    run_thread(leave_pointers);
}

static void *leak_deep_and_wait(void *barrier)
{
    call_deep(single);
    pthread_barrier_wait(barrier);
    pause();
    return NULL;
}

static void below_thread_stack(void)
{
    static pthread_barrier_t barrier;
    pthread_t thread;
    pthread_barrier_init(&barrier, NULL, 2);
    check(pthread_create(&thread, NULL, leak_deep_and_wait, &barrier) == 0);
    pthread_barrier_wait(&barrier);
}

APART static void *make_payload(void)
{
    return use(calloc(1, 1000));
}

APART static void make_holder(void)
{
    new_node(make_payload(), NULL);
    use(NULL);
}

static void two_sites(void)
{
    make_holder();
    use(calloc(1, 7));
    use(NULL);
}

/* The links of a free list, which glibc aims at the last word of the block before. */
static void beside_recycled_blocks(void)
{
    static void *volatile blocks[200];
    for (int i = 0; i < 200; i++)
        blocks[i] = malloc(200);
    for (int i = 0; i < 200; i += 2)
        free(blocks[i]);
    for (int i = 0; i < 200; i++)
        blocks[i] = i % 2 ? NULL : malloc(200);
}

static void never_written(void)
{
    for (int i = 0; i < 1000; i++)
        use(malloc(100));
}

static void free_a_holder(size_t size, size_t slot)
{
    void **holder = malloc(size);
    holder[slot] = malloc(30);
    free(use(holder));
}

static void in_recycled_blocks(void)
{
    free_a_holder(64, 5);
    kept[3] = malloc(64);
    free_a_holder(9000, 1000);
    kept[0] = malloc(9000);
    free_a_holder(9000, 1000);
    kept[1] = realloc(use(malloc(2000)), 9000);
    free_a_holder(9000, 1000);
    kept[2] = aligned_alloc(32, 8192);
}

/* Prints a new byte, one in the slack that realloc must keep, and one that realloc added. */
static void show_new_bytes(void)
{
    free_a_holder(100, 5);
    unsigned char *bytes = use(malloc(100));
    size_t last = malloc_usable_size(bytes) - 1;
    bytes[last] = 7;
    free_a_holder(9000, 1000);
    bytes = use(realloc(bytes, 9000));
    printf("%d %d %d\n", bytes[44], bytes[last], bytes[8004]);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"nothing", nothing},
        {"single", single},
        {"empty", empty},
        {"list", list},
        {"tree", tree},
        {"cycle", cycle},
        {"in_freed_block", in_freed_block},
        {"next_to_top", next_to_top},
        {"mapped_alone", mapped_alone},
        {"in_thread_arena", in_thread_arena},
        {"in_ended_thread", in_ended_thread},
        {"below_thread_stack", below_thread_stack},
        {"beside_recycled_blocks", beside_recycled_blocks},
        {"never_written", never_written},
        {"in_recycled_blocks", in_recycled_blocks},
        {"show_new_bytes", show_new_bytes},
        {"two_sites", two_sites},
    };
    return play_scenario(scenarios, argc, argv);
}
