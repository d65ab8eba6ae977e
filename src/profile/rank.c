#include "profile/rank.h"

#include "base/map.h"

/* Places with a name are the same site wherever the compiler put copies of them. */
struct site_key {
    struct profile_line line;
    uint32_t unnamed_frame;
    stack_id whole_stack;
    string_id type;
};

struct gathering {
    const struct rank_options *options;
    site_ranking *ranking;
    VEC(uint64_t) heaviest; /* for each row, what its `stack` contributes */
    struct map rows;
    struct site_key wanted;
};

static struct site_key key_of(const struct ranked_site *site, bool by_stack)
{
    return (struct site_key){.line = site->place.line,
                             .unnamed_frame = site->place.line.function ? 0 : site->place.frame,
                             .whole_stack = by_stack ? site->stack : 0,
                             .type = site->type};
}

static bool row_matches(const void *context, uint32_t row)
{
    const struct gathering *gathering = context;
    struct site_key key = key_of(&gathering->ranking->items[row - 1], gathering->options->by_stack);
    return memcmp(&key, &gathering->wanted, sizeof key) == 0;
}

static bool add_site(struct gathering *gathering, const struct profile_site *site,
                     struct place place)
{
    struct ranked_site fresh = {.place = place, .type = site->type, .stack = site->stack};
    gathering->wanted = key_of(&fresh, gathering->options->by_stack);
    uint64_t hash = hash_bytes(&gathering->wanted, sizeof gathering->wanted, 0);
    uint32_t *slot = map_slot_matching(&gathering->rows, hash, row_matches, gathering);
    if (!slot)
        return false;
    if (!*slot) {
        if (!vec_push(gathering->ranking, fresh) || !vec_push(&gathering->heaviest, 0))
            return false;
        *slot = (uint32_t)gathering->ranking->count;
    }

    struct ranked_site *row = &gathering->ranking->items[*slot - 1];
    uint64_t *heaviest = &gathering->heaviest.items[*slot - 1];
    row->stacks++;
    add_measures(row->values, site->values);
    if (site->values[gathering->options->measure] > *heaviest) {
        *heaviest = site->values[gathering->options->measure];
        row->stack = site->stack;
    }
    return true;
}

int gather_sites(const struct view *view, const struct rank_options *options, site_ranking *ranking)
{
    const struct profile *profile = view->profile;
    struct gathering gathering = {.options = options, .ranking = ranking};
    uint32_t *memo = calloc(profile->frames.count, sizeof *memo);
    bool *wanted = options->filter ? stacks_containing(profile, options->filter) : NULL;
    bool fine = memo && (wanted || !options->filter);

    for (size_t i = 0; fine && i < view->heap->sites.count; i++) {
        const struct profile_site *site = &view->heap->sites.items[i];
        if (site_passes(profile, site, wanted, options->filter))
            fine = add_site(&gathering, site, stack_site_memo(profile, site->stack, memo));
    }
    free(memo);
    free(wanted);
    vec_free(&gathering.heaviest);
    map_free(&gathering.rows);
    return fine ? 0 : -ENOMEM;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct ranked_site *a = left, *b = right;
    enum measure measure = *(const enum measure *)context;
    if (a->values[measure] != b->values[measure])
        return ORDER(b->values[measure], a->values[measure]);
    if (a->values[MEASURE_TOTAL] != b->values[MEASURE_TOTAL])
        return ORDER(b->values[MEASURE_TOTAL], a->values[MEASURE_TOTAL]);
    return ORDER(map_pair(a->stack, a->type), map_pair(b->stack, b->type));
}

/* Moves the best `limit` rows to the front in one pass: sorting 200,000 rows to show 20 would take
 * longer than all the rest. Returns how many at the front are candidates. */
static size_t shortlist(site_ranking *ranking, size_t limit, enum measure measure)
{
    struct ranked_site *rows = ranking->items;
    size_t kept = 2 * limit;
    for (size_t i = kept; i < ranking->count; i++) {
        if (kept == 2 * limit) {
            qsort_r(rows, kept, sizeof *rows, compare_rows, &measure);
            kept = limit;
        }
        if (compare_rows(&rows[i], &rows[limit - 1], &measure) < 0) {
            struct ranked_site displaced = rows[kept];
            rows[kept++] = rows[i];
            rows[i] = displaced;
        }
    }
    return kept;
}

int rank_sites(const struct view *view, const struct rank_options *options, site_ranking *ranking)
{
    int result = gather_sites(view, options, ranking);
    if (result < 0 || !ranking->count)
        return result;
    enum measure measure = options->measure;
    size_t count = options->limit && options->limit < ranking->count / 2
                       ? shortlist(ranking, options->limit, measure)
                       : ranking->count;
    qsort_r(ranking->items, count, sizeof *ranking->items, compare_rows, &measure);
    return 0;
}
