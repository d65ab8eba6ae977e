/* What the programs that test libheapwire share. */
#pragma once

#include <heapwire.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NOINLINE __attribute__((noipa))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define EQUAL(actual, expected) check_equal(actual, expected, #actual, __LINE__)
#define CHECK(condition) EQUAL(!!(condition), 1)

static inline void check_equal(long long actual, long long expected, const char *text, int line)
{
    if (actual == expected)
        return;
    fprintf(stderr, "line %d: %s is %lld, not %lld (%s)\n", line, text, actual, expected,
            heapwire_error());
    exit(1);
}

/* heapwire never looks inside a block, so any address will do. */
static inline const void *address(size_t number)
{
    return (const void *)(0x100000 + number * 0x1000);
}

static inline struct heapwire_heap *new_heap(const char *name, struct heapwire_heap_options options)
{
    struct heapwire_heap *heap;
    EQUAL(heapwire_heap_new(name, &options, &heap), 0);
    return heap;
}

#define NEW_HEAP(name, ...) new_heap(name, (struct heapwire_heap_options){__VA_ARGS__})

static inline struct heapwire_statistics statistics(struct heapwire_heap *heap)
{
    struct heapwire_statistics result;
    EQUAL(heapwire_heap_statistics(heap, &result), 0);
    return result;
}

struct scenario {
    const char *name;
    void (*run)(void);
};

#define SCENARIO(function) ((struct scenario){.name = #function, .run = (function)})

static inline int run_scenario(const struct scenario *scenarios, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(scenarios[i].name, name) == 0) {
            scenarios[i].run();
            return 0;
        }
    }
    return 2;
}
