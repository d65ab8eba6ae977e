/* Profiles for tests, and a way to compare them that ignores how their tables are numbered. */
#pragma once

#include "profile/profile.h"

/* Has a different value in every field that format 1 began with. tests/data/format-1.pb.gz is this
 * profile as it was saved then, so it must never change. */
struct profile *pinned_profile(void);

/* Several processes with a few names, whose heaps have sites that add up to their totals. */
struct profile *random_profile(unsigned seed);

/* Adds a stack from names such as "main/load/xmalloc", outermost first. "load:12" gives a line,
 * and "?" is a frame with no name. */
stack_id stack_from(struct profile *profile, const char *names);

/* Every field of every process, with strings and stacks spelled out. The caller frees it. */
char *spell_out(const struct profile *profile);
