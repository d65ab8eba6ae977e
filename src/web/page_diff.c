/* The page that compares two heaps. Its table has the rows that `heapwire diff` prints. For its
 * flame graphs, stacks are matched by function names, in a profile with two heaps: what grew and
 * what shrank. */
#include "base/map.h"
#include "base/text.h"
#include "profile/diff.h"
#include "web/page_document.h"
#include "web/page_process.h"

enum {
    SITES_PER_ROW = 4 /* the table may be this much longer than other lists, for each measure */
};

struct change {
    stack_id stack;
    string_id type;
    uint64_t values[DIFF_SIDES][MEASURES];
};

struct comparison {
    struct page_plan plan;
    const struct page_subject *sides[DIFF_SIDES];
    struct profile *merged;
    struct map frames_by_name;
    struct map changes_by_key;
    VEC(struct change) changes;
};

static string_id merge_string(struct comparison *comparison, const struct profile *from,
                              string_id string)
{
    return profile_string(comparison->merged, profile_text(from, string));
}

static string_id merge_name(struct comparison *comparison, const struct profile *from,
                            const struct place *place)
{
    struct buffer name = {0};
    place_put_name(&name, from, place);
    string_id merged = profile_string(comparison->merged, text_of(&name));
    comparison->merged->failed |= name.failed;
    buffer_free(&name);
    return merged;
}

/* A function has one frame, with no line, because lines move from one build to the next. */
static uint32_t merge_place(struct comparison *comparison, const struct profile *from,
                            const struct place *place)
{
    struct profile_line line = {.function = merge_name(comparison, from, place)};
    uint32_t *frame = map_slot(&comparison->frames_by_name, line.function);
    comparison->merged->failed |= !frame;
    if (frame && !*frame) {
        line.file = merge_string(comparison, from, place->line.file);
        *frame = profile_named_frame(comparison->merged, &line);
    }
    return frame ? *frame : 0;
}

/* Returns each node's twin in the merged profile, or NULL. */
static stack_id *merge_nodes(struct comparison *comparison, const struct profile *from)
{
    stack_id *twins = calloc(from->nodes.count, sizeof *twins);
    uint32_t *of_line = calloc(from->lines.count + from->frames.count, sizeof *of_line);
    uint32_t *of_bare_frame = of_line ? of_line + from->lines.count : NULL;
    for (size_t i = 1; twins && of_line && i < from->nodes.count; i++) {
        const struct profile_node *node = &from->nodes.items[i];
        const struct profile_frame *frame = &from->frames.items[node->frame];
        twins[i] = twins[node->parent];
        for (uint32_t line = MAX(frame->line_count, 1); line-- > 0;) {
            uint32_t *merged = frame->line_count ? &of_line[frame->first_line + line]
                                                 : &of_bare_frame[node->frame];
            struct place place;
            if (!*merged && stack_next(&(struct stack_walk){from, i, line}, &place))
                *merged = merge_place(comparison, from, &place);
            twins[i] = profile_node(comparison->merged, twins[i], *merged);
        }
    }
    comparison->merged->failed |= !twins || !of_line;
    free(of_line);
    return twins;
}

static void merge_side(struct comparison *comparison, enum diff_side side)
{
    const struct view *view = &comparison->sides[side]->view;
    struct profile *merged = comparison->merged;
    stack_id *twins = merge_nodes(comparison, view->profile);
    uint32_t *memo = calloc(view->profile->frames.count, sizeof *memo);
    for (size_t i = 0; !merged->failed && i < view->heap->sites.count; i++) {
        const struct profile_site *site = &view->heap->sites.items[i];
        /* Merged frames have no module to tell a wrapper by, so wrappers are dropped now. */
        struct stack_walk found = walk_from_site(view->profile, site->stack, memo);
        struct change change = {.stack = twins[found.stack],
                                .type = merge_string(comparison, view->profile, site->type)};
        for (uint32_t left = found.line; left; left--)
            change.stack = merged->nodes.items[change.stack].parent;
        uint32_t *number =
            map_slot(&comparison->changes_by_key, map_pair(change.stack, change.type));
        merged->failed |= !number || (!*number && !vec_push(&comparison->changes, change));
        if (merged->failed)
            break;
        *number = *number ? *number : comparison->changes.count;
        for (size_t measure = 0; measure < MEASURES; measure++)
            comparison->changes.items[*number - 1].values[side][measure] += site->values[measure];
    }
    free(memo);
    free(twins);
}

/* Adds a heap of what the `larger` side has more of. */
static void add_excess(struct comparison *comparison, struct profile_process *process,
                       const char *name, enum diff_side larger)
{
    struct profile_heap *heap = profile_add_heap(comparison->merged, process);
    if (!heap)
        return;
    heap->name = profile_string(comparison->merged, name);
    for (size_t side = 0; side < DIFF_SIDES; side++)
        heap->estimated |= comparison->sides[side]->view.heap->estimated;
    VEC_EACH (change, &comparison->changes) {
        struct profile_site site = {.stack = change->stack, .type = change->type};
        for (size_t measure = 0; measure < MEASURES; measure++) {
            uint64_t value = change->values[larger][measure];
            site.values[measure] = value - MIN(value, change->values[!larger][measure]);
            heap->totals[measure] += site.values[measure];
        }
        comparison->merged->failed |= !vec_push(&heap->sites, site);
    }
}

static json_t *row_json(struct comparison *comparison, const struct diff_row *row)
{
    enum diff_side side = diff_row_side(row);
    const struct profile *from = comparison->sides[side]->view.profile;
    const struct ranked_site *site = &row->sides[side];
    struct buffer name = {0};
    place_put_name(&name, from, &site->place);
    json_t *object = json_pack("{so so sI so so so}", "name", page_text(text_of(&name)), "file",
                               page_text(profile_text(from, site->place.line.file)), "line",
                               (json_int_t)site->place.line.line, "type",
                               page_text(profile_text(from, site->type)), "before",
                               page_numbers(row->sides[DIFF_OLD].values, MEASURES), "after",
                               page_numbers(row->sides[DIFF_NEW].values, MEASURES));
    buffer_free(&name);
    return object;
}

/* Returns the rows of one measure, and sets `*cut` if there were more. */
static json_t *rows_json(struct comparison *comparison, struct page_writer *writer,
                         enum measure measure, size_t limit, bool *cut)
{
    struct diff diff = {
        .views = {comparison->sides[DIFF_OLD]->view, comparison->sides[DIFF_NEW]->view},
        .measure = measure,
    };
    json_t *rows = json_array();
    writer->failed |= diff_compute(&diff, NULL) != 0;
    for (size_t i = 0; i < MIN(diff.rows.count, limit); i++)
        page_append(writer, rows, row_json(comparison, &diff.rows.items[i]));
    *cut |= diff.rows.count > limit;
    vec_free(&diff.rows);
    return rows;
}

static void extend_report(const struct page_plan *plan, struct page_writer *writer, size_t rows,
                          json_t *report)
{
    struct comparison *comparison = (struct comparison *)plan;
    json_t *sides = json_array(), *notes = json_array(), *sites = json_array();
    for (size_t side = 0; side < DIFF_SIDES; side++) {
        const struct page_subject *subject = comparison->sides[side];
        page_append(writer, sides,
                    json_pack("{so so}", "title", page_text(subject->title), "totals",
                              page_numbers(subject->view.heap->totals, MEASURES)));
        page_append_notes(writer, &subject->view, side == DIFF_OLD ? "Before: " : "After: ", notes);
    }
    bool cut = false;
    for (enum measure measure = 0; measure < MEASURES; measure++)
        page_append(writer, sites,
                    rows_json(comparison, writer, measure, rows * SITES_PER_ROW, &cut));
    page_set(
        writer, report, "diff",
        json_pack("{so so so sb}", "sides", sides, "notes", notes, "sites", sites, "cut", cut));
}

int page_write_diff(const struct page_subject *before, const struct page_subject *after,
                    enum measure measure, struct buffer *out, struct error *error)
{
    struct page_subject subject = {.title = after->title};
    struct comparison comparison = {
        .plan = {&subject, measure, PAGE_FILE, extend_report},
        .sides = {before, after},
        .merged = profile_new(),
    };
    struct profile *merged = comparison.merged;
    struct profile_process *process = merged ? profile_add_process(merged) : NULL;
    if (process) {
        process->name = merge_string(&comparison, after->view.profile, after->view.process->name);
        merge_side(&comparison, DIFF_NEW);
        merge_side(&comparison, DIFF_OLD);
        add_excess(&comparison, process, "Grew", DIFF_NEW);
        add_excess(&comparison, process, "Shrank", DIFF_OLD);
    }
    map_free(&comparison.frames_by_name);
    map_free(&comparison.changes_by_key);
    vec_free(&comparison.changes);

    int result = error_no_memory(error);
    if (process && !merged->failed) {
        const struct profile_heap *heaps = process->heaps.items;
        bool shrank = heaps[1].totals[measure] > heaps[0].totals[measure];
        subject.view = (struct view){merged, process, &heaps[shrank]};
        result = page_write_plan(&comparison.plan, out, error);
    }
    profile_free(merged);
    return result;
}
