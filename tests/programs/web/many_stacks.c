/* many_stacks [wait] COUNT: keeps one block from each of that many stacks, and frees one more.
 * The stacks share their outer frames, are 12 to 27 deep, and end in 256 sites.
 * With "wait", it then prints a line and waits for the end of its input. */
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    STEP_BITS = 4,
    SITE_BITS = 8,
};

typedef void step(uint64_t path, unsigned depth);
static void descend(uint64_t path, unsigned depth);
static uint64_t number;
void *volatile kept;

/* The assembly keeps the functions from being merged, and their calls from becoming jumps. */
#define STEP(name)                                                                                 \
    static __attribute__((noinline)) void visit_node_##name(uint64_t path, unsigned depth)         \
    {                                                                                              \
        descend(path, depth);                                                                      \
        __asm__ volatile("# " #name);                                                              \
    }
#define SITE(name)                                                                                 \
    static __attribute__((noinline)) void make_record_##name(uint64_t size, unsigned rounds)       \
    {                                                                                              \
        for (int i = 0; i < (int)rounds; i++) {                                                    \
            if (i)                                                                                 \
                free(kept);                                                                        \
            kept = malloc(size);                                                                   \
            __asm__ volatile("# " #name);                                                          \
        }                                                                                          \
    }
#define STEP_ENTRY(name) visit_node_##name,
#define SITE_ENTRY(name) make_record_##name,

// clang-format off
#define SIXTEEN(each, p) \
    each(p##0) each(p##1) each(p##2) each(p##3) each(p##4) each(p##5) each(p##6) each(p##7) \
    each(p##8) each(p##9) each(p##a) each(p##b) each(p##c) each(p##d) each(p##e) each(p##f)
#define ALL_SITES(each) \
    SIXTEEN(each, 0) SIXTEEN(each, 1) SIXTEEN(each, 2) SIXTEEN(each, 3) \
    SIXTEEN(each, 4) SIXTEEN(each, 5) SIXTEEN(each, 6) SIXTEEN(each, 7) \
    SIXTEEN(each, 8) SIXTEEN(each, 9) SIXTEEN(each, a) SIXTEEN(each, b) \
    SIXTEEN(each, c) SIXTEEN(each, d) SIXTEEN(each, e) SIXTEEN(each, f)

SIXTEEN(STEP, _)
ALL_SITES(SITE)
static step *const steps[] = {SIXTEEN(STEP_ENTRY, _)};
static step *const sites[] = {ALL_SITES(SITE_ENTRY)};
// clang-format on

static inline __attribute__((always_inline)) void descend(uint64_t path, unsigned depth)
{
    uint64_t mixed = number * 0x9E3779B97F4A7C15U;
    if (depth > 10)
        steps[depth % 16](path, depth - 1);
    else if (depth > 4)
        steps[path % 16](path >> STEP_BITS, depth - 1);
    else if (depth)
        steps[(mixed >> 4 * depth) % 16](path, depth - 1);
    else
        sites[mixed >> (64 - SITE_BITS)](16 + (mixed >> 40) % 64 * ((mixed >> 32) % 16), 2);
}

int main(int argc, char **argv)
{
    for (uint64_t count = strtoull(argv[argc - 1], NULL, 10); number < count; number++)
        descend(number, 11 + number % 16);
    char letter;
    return argc > 2 && (write(STDOUT_FILENO, "\n", 1) < 0 || read(STDIN_FILENO, &letter, 1) < 0);
}
