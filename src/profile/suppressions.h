/* Leaks to overlook, from files of LeakSanitizer's `leak:PATTERN` lines. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* Zero-initialise it. */
struct suppressions {
    VEC(char *) patterns;
};

/* Adds a file's patterns. A failure names the file and the line. */
int suppressions_read(struct suppressions *suppressions, const char *path, struct error *error);
void suppressions_free(struct suppressions *suppressions);

/* Takes out of heap->leaks those with a matching function, source file or module anywhere in their
 * stack, and those that they hold, and counts them as suppressed. Name the frames first.
 * If memory runs out, profile->failed is set. */
void suppressions_apply(const struct suppressions *suppressions, struct profile *profile,
                        struct profile_heap *heap);
