#include "profile/diff.h"

#include "base/map.h"
#include "base/text.h"

/* One line of one function on one side. */
struct entry {
    uint64_t key; /* the name and the type, as numbered for both sides */
    enum diff_side side;
    const struct ranked_site *site;
};

typedef VEC(struct entry) entry_list;

/* The lines of one function on one side, in order. */
struct lines {
    const struct entry *first;
    size_t count;
};

/* Which copies of a function a compiler makes, and what it calls them, varies between builds. */
static size_t without_clone_suffix(const char *name)
{
    static const char *const marks[] = {".constprop.", ".isra.", ".part.",  ".lto_priv.",
                                        ".llvm.",      ".cold",  " [clone "};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        length = mark ? MIN(length, (size_t)(mark - name)) : length;
    }
    return length;
}

static bool list_entries(entry_list *entries, enum diff_side side, const struct profile *profile,
                         const site_ranking *sites, struct profile *names)
{
    struct buffer name = {0};
    bool fine = true;
    VEC_EACH (site, sites) {
        name.size = 0;
        place_put_name(&name, profile, &site->place);
        const char *text = text_of(&name);
        uint64_t key = map_pair(profile_string_sized(names, text, without_clone_suffix(text)),
                                profile_string(names, profile_text(profile, site->type)));
        fine = fine && !name.failed && vec_push(entries, (struct entry){key, side, site});
    }
    buffer_free(&name);
    return fine && !names->failed;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->key != b->key ? ORDER(a->key, b->key)
                            : ORDER(map_pair(a->side, a->site->place.line.line),
                                    map_pair(b->side, b->site->place.line.line));
}

static uint32_t line_number(struct lines lines, size_t index)
{
    return lines.first[index].site->place.line.line;
}

/* The line that gained most on `other`. An edit moves lines but keeps their order, so they are
 * paired by position when both sides have as many, and by number otherwise. */
static const struct ranked_site *leading_line(struct lines own, struct lines other,
                                              enum measure measure)
{
    const struct ranked_site *leader = NULL;
    int64_t lead = 0;
    for (size_t i = 0, twin = 0; i < own.count; i++) {
        bool by_position = own.count == other.count;
        while (twin < other.count &&
               (by_position ? twin < i : line_number(other, twin) < line_number(own, i)))
            twin++;
        bool paired =
            by_position || (twin < other.count && line_number(other, twin) == line_number(own, i));
        uint64_t before = paired ? other.first[twin].site->values[measure] : 0;
        int64_t gain = (int64_t)(own.first[i].site->values[measure] - before);
        if (!leader || gain > lead) {
            leader = own.first[i].site;
            lead = gain;
        }
    }
    return leader;
}

static struct ranked_site add_up(struct lines own, struct lines other, enum measure measure)
{
    const struct ranked_site *leader = leading_line(own, other, measure);
    if (!leader)
        return (struct ranked_site){0};
    struct ranked_site sum = {.place = leader->place, .type = leader->type, .stack = leader->stack};
    for (size_t i = 0; i < own.count; i++) {
        sum.stacks += own.first[i].site->stacks;
        add_measures(sum.values, own.first[i].site->values);
    }
    return sum;
}

static bool add_rows(struct diff *diff, const entry_list *entries)
{
    for (size_t next = 0; next < entries->count;) {
        uint64_t key = entries->items[next].key;
        struct lines sides[DIFF_SIDES] = {0};
        for (; next < entries->count && entries->items[next].key == key; next++) {
            struct lines *lines = &sides[entries->items[next].side];
            lines->first = lines->count++ ? lines->first : &entries->items[next];
        }
        struct diff_row row = {.sides = {add_up(sides[DIFF_OLD], sides[DIFF_NEW], diff->measure),
                                         add_up(sides[DIFF_NEW], sides[DIFF_OLD], diff->measure)}};
        row.change = (int64_t)(row.sides[DIFF_NEW].values[diff->measure] -
                               row.sides[DIFF_OLD].values[diff->measure]);
        if (row.change && !vec_push(&diff->rows, row))
            return false;
    }
    return true;
}

static uint64_t magnitude(int64_t change)
{
    return change < 0 ? -(uint64_t)change : (uint64_t)change;
}

static int compare_rows(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    if (magnitude(a->change) != magnitude(b->change))
        return ORDER(magnitude(b->change), magnitude(a->change));
    return a->change != b->change
               ? ORDER(b->change, a->change)
               : ORDER(a->sides[diff_row_side(a)].stack, b->sides[diff_row_side(b)].stack);
}

int diff_compute(struct diff *diff, const char *filter)
{
    struct rank_options options = {.measure = diff->measure, .filter = filter};
    struct profile *names = profile_new();
    site_ranking sites[DIFF_SIDES] = {0};
    entry_list entries = {0};
    bool fine = names;
    for (enum diff_side side = DIFF_OLD; fine && side < DIFF_SIDES; side++)
        fine = gather_sites(&diff->views[side], &options, &sites[side]) == 0 &&
               list_entries(&entries, side, diff->views[side].profile, &sites[side], names);
    vec_sort(&entries, compare_entries);
    fine = fine && add_rows(diff, &entries);
    vec_sort(&diff->rows, compare_rows);

    vec_free(&entries);
    vec_free(&sites[DIFF_OLD]);
    vec_free(&sites[DIFF_NEW]);
    profile_free(names);
    return fine ? 0 : -ENOMEM;
}
