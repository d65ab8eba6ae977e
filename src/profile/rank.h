/* Adds up a heap's stacks by site, and ranks the sites. */
#pragma once

#include "profile/select.h"
#include "profile/stack.h"

struct ranked_site {
    struct place place;
    string_id type;
    stack_id stack;  /* the one that contributes most */
    uint32_t stacks; /* how many were added up */
    uint64_t values[MEASURES];
};
typedef VEC(struct ranked_site) site_ranking;

struct rank_options {
    enum measure measure;
    bool by_stack;      /* a row for each whole stack, not for each site */
    const char *filter; /* keep only stacks with this text, in any case, in a name, file or type */
    size_t limit;       /* only so many rows at the start need be in order; 0: all */
};

/* Whether the filter keeps a site. `wanted` comes from stacks_containing, or is NULL for none. */
static inline bool site_passes(const struct profile *profile, const struct profile_site *site,
                               const bool *wanted, const char *filter)
{
    return !wanted || wanted[site->stack] || strcasestr(profile_text(profile, site->type), filter);
}

/* Like rank_sites, but in no particular order. */
int gather_sites(const struct view *view, const struct rank_options *options,
                 site_ranking *ranking);

/* Fills an empty ranking, largest first; rows that are zero in the measure come last.
 * Returns 0 or -ENOMEM. Release it with vec_free. */
int rank_sites(const struct view *view, const struct rank_options *options, site_ranking *ranking);
