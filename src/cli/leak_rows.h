/* A heap's leaks by stack, most urgent first. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* The leaks of one stack and type, whatever holds them. */
struct leak_row {
    struct profile_leak leak;
    uint64_t held_bytes; /* of the indirect leaks that this row's direct ones hold */
};
typedef VEC(struct leak_row) leak_rows;

/* Release them with vec_free. */
leak_rows leak_rows_of(const struct profile_heap *heap);
/* Only the four figures are set. */
struct profile_leak leaks_summed(const struct profile_heap *heap);

/* Prints a paragraph for each of the first `limit` rows, and returns how many rows there are. */
size_t print_leaks(FILE *out, const struct profile *profile, const struct profile_heap *heap,
                   size_t limit);
