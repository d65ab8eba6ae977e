/* A ranking of sites as a table. */
#pragma once

#include "cli/describe.h"
#include "profile/rank.h"

struct site_table {
    const struct view *view;
    const site_ranking *ranking;
    enum measure measure;
    size_t rows;
    int indent;
    bool stacks;            /* under each row */
    size_t depth;           /* of those; 0: all */
    const int64_t *changes; /* for each row, or NULL */
};

/* How many rows are not zero in the measure. */
size_t ranking_extent(const site_ranking *ranking, enum measure measure);

void print_sites(FILE *out, const struct site_table *sites);
/* Says what to do if a large site has no file and line. */
void print_symbols_hint(FILE *out, const struct site_table *sites);

/* As site_label. A site with no name also gets its nearest named caller in this stack. */
const char *site_label_via(const struct profile *profile, stack_id stack, string_id type);
