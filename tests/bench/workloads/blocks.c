/* Usage: blocks tree|list|shuffled COUNT. Builds that many reachable blocks and prints its pid,
 * then waits for the end of its input. Under LeakSanitizer, each line of input makes it check for
 * leaks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct node {
    struct node *left, *right;
    long key;
};

static struct node *volatile root;

int __lsan_do_recoverable_leak_check(void) __attribute__((weak));

static struct node *new_tree(long count)
{
    if (!count)
        return NULL;
    struct node *node = malloc(sizeof *node), **child = &node->left;
    node->key = count--;
    /* One call for both sides, so that there is a stack for each depth and not for each node. */
    for (volatile int side = 0; side < 2; side++, child = &node->right)
        *child = new_tree((count + side) / 2);
    return node;
}

static struct node *new_list(long count)
{
    struct node *head = NULL;
    while (count--) {
        struct node *node = malloc(sizeof *node);
        *node = (struct node){.left = head, .key = count};
        head = node;
    }
    return head;
}

/* A list whose order has nothing to do with its addresses, as after a long run. */
static struct node *new_shuffled(long count)
{
    struct node **nodes = calloc(count, sizeof(struct node *)), *head = NULL;
    for (long i = 0; i < count; i++) {
        long other = random() % (i + 1);
        nodes[i] = nodes[other];
        nodes[other] = malloc(sizeof *head);
    }
    while (count--) {
        *nodes[count] = (struct node){.left = head, .key = count};
        head = nodes[count];
    }
    free(nodes);
    return head;
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[2], NULL, 10);
    root = strcmp(argv[1], "tree") == 0   ? new_tree(count)
           : strcmp(argv[1], "list") == 0 ? new_list(count)
                                          : new_shuffled(count);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    for (char line[16]; fgets(line, sizeof line, stdin);) {
        if (__lsan_do_recoverable_leak_check)
            dprintf(STDOUT_FILENO, "%d\n", __lsan_do_recoverable_leak_check());
    }
    _exit(0);
}
