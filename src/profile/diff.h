/* What grew and shrank between two heaps. Sites are matched by function and type, not by address
 * or line, so the two may come from different builds. */
#pragma once

#include "profile/rank.h"

enum diff_side {
    DIFF_OLD,
    DIFF_NEW,
    DIFF_SIDES
};

struct diff_row {
    /* Each in its own profile. `stacks` is 0 on a side that lacks the site; `place` and `stack`
     * are those of the line that changed most. */
    struct ranked_site sides[DIFF_SIDES];
    int64_t change; /* in the measure */
};

struct diff {
    struct view views[DIFF_SIDES];
    enum measure measure;
    VEC(struct diff_row) rows; /* those that changed, the largest change either way first */
};

/* Fills in the rows, given the rest. Returns 0 or -ENOMEM. Release them with vec_free. */
int diff_compute(struct diff *diff, const char *filter);

/* The side to name a row from. */
static inline enum diff_side diff_row_side(const struct diff_row *row)
{
    return row->sides[DIFF_NEW].stacks ? DIFF_NEW : DIFF_OLD;
}
