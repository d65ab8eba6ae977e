/* Obeys lines of "keep COUNT SIZE", "drop COUNT SIZE" and "free 0 0", and allocates nothing else.
 */
#include <stdio.h>
#include <stdlib.h>

static void *kept[1 << 20];
static size_t kept_count;

static __attribute__((noipa)) void work(char action, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        void *block = malloc(size);
        if (action == 'k')
            kept[kept_count++] = block;
        else
            free(block);
    }
    while (action == 'f' && kept_count)
        free(kept[--kept_count]);
}

int main(void)
{
    static char input[BUFSIZ], output[BUFSIZ];
    setvbuf(stdin, input, _IOLBF, sizeof input);
    setvbuf(stdout, output, _IOLBF, sizeof output);
    puts("ready");
    char action[8];
    size_t count, size;
    while (scanf("%7s %zu %zu", action, &count, &size) == 3) {
        work(*action, count, size);
        puts("done");
    }
    return 0;
}
