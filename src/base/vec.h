/* Growable arrays that report running out of memory, because some of them live in a host.
 * Zero-initialise one; growing it moves its items. The macros evaluate `vec` more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Makes room for `total` items in all. False if memory ran out. */
#define vec_reserve(vec, total)                                                                    \
    ((total) <= (vec)->capacity ||                                                                 \
     vec_grow(&(vec)->items, &(vec)->capacity, total, sizeof *(vec)->items))

/* Appends a value, such as a compound literal. False if memory ran out. */
#define vec_push(vec, ...)                                                                         \
    (vec_reserve(vec, (vec)->count + 1) &&                                                         \
     ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

#define vec_last(vec) (&(vec)->items[(vec)->count - 1])

#define vec_free(vec)                                                                              \
    (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

/* Declares `item` as a pointer to each item in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): `item` is a declarator
#define VEC_EACH(item, vec)                                                                        \
    for (__typeof__(&*(vec)->items) item = (vec)->items;                                           \
         item && item < (vec)->items + (vec)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

/* -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

bool vec_grow(void *items_pointer, size_t *capacity, size_t total, size_t item_size);
