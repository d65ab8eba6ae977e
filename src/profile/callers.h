/* The tree of callers: each site, under it the places that called it, and so on outward. */
#pragma once

#include "profile/rank.h"

struct caller_row {
    struct place place;
    uint64_t value;
    uint32_t depth; /* 0 for a site */
    bool sole;      /* the only caller of the row before it */
};
typedef VEC(struct caller_row) caller_tree;

/* Lists the tree depth first, larger branches first. It has at most options->limit sites and
 * `depth` levels, where 0 is no limit, and no caller that has less than 1% of the whole.
 * Returns 0 or -ENOMEM. Release it with vec_free. */
int list_callers(const struct view *view, const struct rank_options *options, size_t depth,
                 caller_tree *tree);
