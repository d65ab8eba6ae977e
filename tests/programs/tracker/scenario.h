/* A program made of named scenarios: its first argument picks one. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A function that stays in the stack, under its own name. */
#define SITE __attribute__((noinline, noipa, optimize("no-optimize-sibling-calls")))

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

struct scenario {
    const char *name;
    void (*play)(void);
};

static __attribute__((unused)) char **scenario_arguments;

/* Lets a block escape, so that neither the compiler nor the linter knows its fate. */
static inline void *keep(void *block)
{
    __asm__ volatile("" : "+r"(block) : : "memory");
    return block;
}

#define SCENARIOS(...)                                                                             \
    int main(int argc, char **argv)                                                                \
    {                                                                                              \
        const struct scenario scenarios[] = {__VA_ARGS__};                                         \
        scenario_arguments = argv + 2;                                                             \
        for (size_t index = 0; argc > 1 && index < sizeof scenarios / sizeof *scenarios; index++)  \
            if (strcmp(scenarios[index].name, argv[1]) == 0)                                       \
                return scenarios[index].play(), 0;                                                 \
        return 2;                                                                                  \
    }

#define NAMED(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }
