/* Every stack is walked outward in step with the others that have agreed with it so far. */
#include "profile/callers.h"

#include "base/map.h"

struct walker {
    struct stack_walk walk;
    uint64_t value;
    struct walker *next; /* in its branch */
};

struct branch {
    struct caller_row row;
    struct walker *walkers;
};

struct grower {
    VEC(struct branch) pending; /* the next to be listed is last */
    uint64_t least;
};

static uint64_t place_key(const struct place *place)
{
    return place->line.function ? map_pair(place->line.function, place->line.line) : place->frame;
}

static int compare_branches(const void *left, const void *right)
{
    const struct caller_row *a = left, *b = right;
    return a->value != b->value ? ORDER(a->value, b->value)
                                : ORDER(place_key(&b->place), place_key(&a->place));
}

/* Moves the walkers one place outward, and adds a pending branch for each place that they reach. */
static bool split(struct grower *grower, const struct branch *trunk, uint32_t depth)
{
    size_t first = grower->pending.count;
    struct map branches = {0};
    struct walker *walker = trunk->walkers;
    for (struct walker *next; walker; walker = next) {
        next = walker->next;
        struct place place = {0};
        if (!stack_next(&walker->walk, &place) && depth)
            continue;
        uint32_t *slot = map_slot(&branches, place_key(&place));
        struct branch fresh = {.row = {.place = place, .depth = depth}};
        if (!slot || !vec_reserve(&grower->pending, grower->pending.count + 1))
            break;
        if (!*slot) {
            grower->pending.items[grower->pending.count++] = fresh;
            *slot = (uint32_t)grower->pending.count;
        }
        struct branch *branch = &grower->pending.items[*slot - 1];
        branch->row.value += walker->value;
        branch->row.sole = depth && branch->row.value == trunk->row.value;
        walker->next = branch->walkers;
        branch->walkers = walker;
    }
    map_free(&branches);
    if (grower->pending.count > first)
        qsort(&grower->pending.items[first], grower->pending.count - first, sizeof(struct branch),
              compare_branches);
    return !walker;
}

static bool grow(struct grower *grower, const struct branch *root, size_t sites, size_t depth,
                 caller_tree *tree)
{
    bool fine = split(grower, root, 0);
    for (size_t listed = 0; fine && grower->pending.count;) {
        struct branch branch = grower->pending.items[--grower->pending.count];
        if (!branch.row.depth && sites && listed++ == sites)
            break;
        if (branch.row.depth && branch.row.value < grower->least)
            continue;
        fine = vec_push(tree, branch.row) &&
               (branch.row.depth + 1 == depth || split(grower, &branch, branch.row.depth + 1));
    }
    return fine;
}

int list_callers(const struct view *view, const struct rank_options *options, size_t depth,
                 caller_tree *tree)
{
    const struct profile *profile = view->profile;
    struct walker *walkers = calloc(view->heap->sites.count + 1, sizeof *walkers);
    uint32_t *memo = calloc(profile->frames.count, sizeof *memo);
    bool *wanted = options->filter ? stacks_containing(profile, options->filter) : NULL;
    bool fine = walkers && memo && (wanted || !options->filter);

    struct branch root = {0};
    for (size_t i = 0; fine && i < view->heap->sites.count; i++) {
        const struct profile_site *site = &view->heap->sites.items[i];
        uint64_t value = site->values[options->measure];
        if (!value || !site_passes(profile, site, wanted, options->filter))
            continue;
        walkers[i] =
            (struct walker){walk_from_site(profile, site->stack, memo), value, root.walkers};
        root.walkers = &walkers[i];
        root.row.value += value;
    }
    struct grower grower = {.least = root.row.value / 100};
    fine = fine && grow(&grower, &root, options->limit, depth, tree);
    vec_free(&grower.pending);
    free(walkers);
    free(memo);
    free(wanted);
    return fine ? 0 : -ENOMEM;
}
