/* extremes pairs|deep|huge COUNT: allocation with nothing else around it. */
#include <stdlib.h>
#include <string.h>

enum {
    DEPTH = 5000,
    HUGE_BYTES = 64 << 20
};

static volatile int sink;

static __attribute__((noinline)) void descend(int depth)
{
    void *block = malloc(32);
    if (depth)
        descend(depth - 1);
    free(block);
    sink++;
}

int main(int argc, char **argv)
{
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (count > 0 && strcmp(argv[1], "pairs") == 0) {
        while (count--)
            free(malloc(32));
    } else if (count > 0 && strcmp(argv[1], "deep") == 0) {
        while (count--)
            descend(DEPTH);
    } else {
        for (; count > 0; count--)
            free(memset(malloc(HUGE_BYTES + count * 4096), 1, 1 << 16));
    }
}
