/* Moves processes between profiles, and keeps a run of very many processes bounded. */
#pragma once

#include "profile/profile.h"

/* Appends a copy of the process, with only the stacks and names that it uses, and returns it.
 * NULL if memory ran out. */
struct profile_process *profile_copy_process(struct profile *to, const struct profile *from,
                                             const struct profile_process *process);

/* Leaves the `keep` ended processes with the highest peaks as they are, and folds the other ended
 * ones into one entry for each executable name. That entry adds up allocations and leaks; the rest,
 * peak and live figures included, is that of its process with the highest peak. Entries move.
 * Returns 0 or -ENOMEM. It takes time in proportion to the sites of the entries that change. */
int profile_merge_ended(struct profile *profile, size_t keep);

/* Adds up the sites that have the same stack and type, and likewise the leaks. */
void heap_combine_rows(struct profile_heap *heap);
