/* stacks COUNT [stay]: allocates from COUNT different stacks, 40 frames deep, through 256
 * functions. With "stay" it then says so, and waits for the end of its input. */
#include <stdlib.h>
#include <unistd.h>

typedef void step(unsigned long route, int depth);

static step *const steps[256];
static void *volatile sink;

static inline __attribute__((always_inline)) void descend(unsigned long route, int depth,
                                                          size_t size)
{
    if (depth > 0) {
        /* Stacks agree in their outer frames and part ways further in, as real ones do. */
        unsigned long turn = route >> (depth - 1) / 2;
        steps[(turn * 167 + (unsigned long)depth * 13) % 256](route, depth - 1);
    } else {
        sink = malloc(size + 1 + route % 64);
        if (route % 3)
            free(sink);
    }
    __asm__ volatile(""); /* no tail call */
}

// clang-format off
#define DEFINE(n) static void step_##n(unsigned long route, int depth) { descend(route, depth, n); }
#define NAME(n) step_##n,
#define FOUR(each, n) each(n##0) each(n##1) each(n##2) each(n##3)
#define SIXTEEN(each, n) FOUR(each, n##0) FOUR(each, n##1) FOUR(each, n##2) FOUR(each, n##3)
#define SIXTY_FOUR(each, n) SIXTEEN(each, n##0) SIXTEEN(each, n##1) SIXTEEN(each, n##2) SIXTEEN(each, n##3)
#define ALL(each) SIXTY_FOUR(each, 00) SIXTY_FOUR(each, 01) SIXTY_FOUR(each, 02) SIXTY_FOUR(each, 03)

ALL(DEFINE)
static step *const steps[256] = {ALL(NAME)};
// clang-format on

int main(int argc, char **argv)
{
    unsigned long count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    for (unsigned long route = 0; route < count; route++)
        steps[0](route, 36);
    char byte;
    return argc > 2 && (write(STDOUT_FILENO, "ready\n", 6) < 0 || read(STDIN_FILENO, &byte, 1) < 0);
}
