/* Cuts a heap's retainers down to what a reader asked for. False means that memory ran out. */
#pragma once

#include "profile/profile.h"

enum {
    MAX_RETAINERS = 20000
};

/* Keeps the rows whose site or type contains `text`, in any case, with what they retain and the
 * rows that lead to them. Those then count only what is kept. */
bool retainers_narrow(const struct profile *profile, struct profile_heap *heap, const char *text);

/* Keeps the `limit` rows that retain most, largest first, and none that retains nothing. */
bool retainers_keep_largest(struct profile_heap *heap, size_t limit);
