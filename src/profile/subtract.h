/* The change in a run's sites over a span of time, as Go's pprof endpoints give it. */
#pragma once

#include "profile/profile.h"

/* Takes the sites of an earlier profile of the same run from those of `profile`, and drops the
 * ones that did not change. A fall wraps around, which is how pprof writes a negative number, so
 * the result is fit only for that format's standard fields. Returns 0 or -ENOMEM. */
int profile_subtract(struct profile *profile, const struct profile *earlier, uint64_t span);
