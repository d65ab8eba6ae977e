/* heapwire diff */
#include "profile/diff.h"

#include "base/text.h"
#include "cli/json.h"
#include "cli/site_table.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "profile/notes.h"
#include "web/page.h"

static struct {
    unsigned measure;
    bool has_measure, stacks;
    uint64_t limit, depth, old_pid;
    const char *filter, *page;
} options = {.limit = 20};

static const char *const side_names[DIFF_SIDES] = {"old", "new"};

static size_t shown_rows(const struct diff *diff)
{
    return options.limit ? MIN(diff->rows.count, options.limit) : diff->rows.count;
}

static uint64_t side_total(const struct diff *diff, enum diff_side side)
{
    return diff->views[side].heap->totals[diff->measure];
}

static int64_t total_change(const struct diff *diff)
{
    return (int64_t)(side_total(diff, DIFF_NEW) - side_total(diff, DIFF_OLD));
}

static json_t *json_row(const void *context, size_t index)
{
    const struct diff *diff = context;
    const struct diff_row *row = &diff->rows.items[index];
    enum diff_side named = diff_row_side(row);
    json_t *object =
        json_site(diff->views[named].profile, row->sides[named].stack, row->sides[named].type);
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++)
        json_put_count(object, side_names[side], row->sides[side].values[diff->measure]);
    json_put(object, "change", json_integer(row->change));
    return object;
}

static void print_json(const struct diff *diff)
{
    json_t *object = json_pack("{ss sI}", "by", measure_names[diff->measure], "change",
                               (json_int_t)total_change(diff));
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        json_t *view = json_view(&diff->views[side]);
        json_put_measures(view, diff->views[side].heap->totals);
        json_put(object, side_names[side], view);
    }
    json_put_count(object, "omitted", diff->rows.count - shown_rows(diff));
    json_print_rows(object, (struct json_rows){"sites", shown_rows(diff), json_row, diff});
}

static void print_row_stack(void *context, size_t index, FILE *out)
{
    const struct diff *diff = context;
    const struct diff_row *row = &diff->rows.items[index];
    enum diff_side side = diff_row_side(row);
    print_stack(out, diff->views[side].profile, row->sides[side].stack, 4, options.depth);
}

static void print_rows(struct diff *diff)
{
    struct table table = {.columns = ">CHANGE|>OLD|>NEW|SITE",
                          .after_row = options.stacks ? print_row_stack : NULL,
                          .context = diff};
    for (size_t index = 0; index < shown_rows(diff); index++) {
        const struct diff_row *row = &diff->rows.items[index];
        enum diff_side named = diff_row_side(row);
        table_cell(&table, "%s", format_change(diff->measure, row->change).text);
        table_style(&table, row->change > 0 ? STYLE_RED : STYLE_GREEN);
        for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++)
            table_cell(&table, "%s",
                       format_measure(diff->measure, row->sides[side].values[diff->measure]).text);
        table_cell(&table, "%s",
                   site_label_via(diff->views[named].profile, row->sides[named].stack,
                                  row->sides[named].type));
    }
    table_print(&table, stdout);
    print_omitted(diff->rows.count - shown_rows(diff));
}

static void print_side_note(void *side_name, const char *note)
{
    print_line(stdout, STYLE_YELLOW, "(%s) %s", (const char *)side_name, note);
}

static void print_diff(struct diff *diff)
{
    enum measure measure = diff->measure;
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++) {
        printf("%s: ", side_names[side]);
        print_heading(stdout, &diff->views[side]);
    }
    print_line(stdout, STYLE_PLAIN, "By %s: from %s to %s, %s", measure_names[measure],
               format_measure(measure, side_total(diff, DIFF_OLD)).text,
               format_measure(measure, side_total(diff, DIFF_NEW)).text,
               total_change(diff) ? format_change(measure, total_change(diff)).text : "no change");
    putchar('\n');
    if (diff->rows.count)
        print_rows(diff);
    else
        puts("No site changed.");
    for (enum diff_side side = DIFF_OLD; side < DIFF_SIDES; side++)
        view_each_note(&diff->views[side], print_side_note, (void *)side_names[side]);
}

static int write_page(const struct subject subjects[DIFF_SIDES], enum measure measure)
{
    struct page_subject old = {subjects[DIFF_OLD].name, subjects[DIFF_OLD].view};
    struct page_subject new = {subjects[DIFF_NEW].name, subjects[DIFF_NEW].view};
    struct buffer page = {0};
    struct error error;
    progress_begin("Writing the page");
    int result = page_write_diff(&old, &new, measure, &page, &error);
    if (result == 0)
        result = output_save(options.page, &page, &error);
    buffer_free(&page);
    return result < 0 ? print_failure(&error) : EXIT_SUCCESS;
}

/* Compare like with like: the largest process of a run need not be the same program each time. */
static void align_old_side(struct view *old, const struct view *new, const char *heap_name)
{
    const char *name = profile_text(new->profile, new->process->name);
    const struct profile_process *chosen = old->process;
    int best = -1;
    VEC_EACH (process, &old->profile->processes) {
        const struct profile_heap *heap = process_find_heap(old->profile, process, heap_name);
        if (!heap || strcmp(profile_text(old->profile, process->name), name) != 0)
            continue;
        int likeness = 2 * (process->pid == new->process->pid) + (process == chosen);
        if (likeness > best ||
            (likeness == best && process_peak(process) > process_peak(old->process))) {
            best = likeness;
            *old = (struct view){old->profile, process, heap};
        }
    }
}

/* Finished runs are compared at their peaks, and anything else by what is live. */
static enum measure default_measure(const struct diff *diff)
{
    enum measure old = view_default_measure(&diff->views[DIFF_OLD]);
    return old == view_default_measure(&diff->views[DIFF_NEW]) ? old : MEASURE_LIVE;
}

static int compare(struct subject subjects[DIFF_SIDES], bool json)
{
    struct diff diff = {.views = {subjects[DIFF_OLD].view, subjects[DIFF_NEW].view}};
    diff.measure = options.has_measure ? options.measure : default_measure(&diff);
    if (options.page)
        return write_page(subjects, diff.measure);
    must(diff_compute(&diff, options.filter) == 0);
    if (json)
        print_json(&diff);
    else
        print_diff(&diff);
    vec_free(&diff.rows);
    return EXIT_SUCCESS;
}

static int diff(const struct invocation *invocation)
{
    if (options.page && (invocation->json || text_ends_with(options.page, ".json")))
        return command_misused(invocation->command, "-o writes a page; for JSON, use --json >FILE");
    if (options.page && options.filter)
        return command_misused(invocation->command, "a page has its own search, and no --filter");
    if (would_replace_target(invocation, options.page))
        return EXIT_USAGE;
    struct invocation for_old = *invocation;
    for_old.selection.pid = options.old_pid ? (uint32_t)options.old_pid : for_old.selection.pid;

    struct subject subjects[DIFF_SIDES] = {0};
    int status = EXIT_FAILURE;
    if (subject_open(&subjects[DIFF_OLD], &for_old, invocation->operands[0], PART_SITES) &&
        subject_open(&subjects[DIFF_NEW], invocation, invocation->operands[1], PART_SITES)) {
        if (!for_old.selection.pid)
            align_old_side(&subjects[DIFF_OLD].view, &subjects[DIFF_NEW].view,
                           for_old.selection.heap);
        status = compare(subjects, invocation->json);
    }
    subject_close(&subjects[DIFF_OLD]);
    subject_close(&subjects[DIFF_NEW]);
    return status;
}

static const struct command_option diff_options[] = {
    {"by", .value = "MEASURE", .choice = &options.measure, .choices = measure_names,
     .given = &options.has_measure,
     .help = "what to compare (default: peak for two finished runs, else live)"},
    {"limit", 'n', "N", .count = &options.limit, .help = "show N rows (default: 20; 0 for all)"},
    {"stacks", 's', .flag = &options.stacks, .help = "print each site's largest stack"},
    {"depth", .value = "N", .count = &options.depth, .help = "cut stacks after N frames"},
    {"filter", 'f', "TEXT", .text = &options.filter,
     .help = "count only stacks with TEXT in a function, file, module or type"},
    {"output", 'o', "FILE", .text = &options.page, .help = "write a self-contained HTML page"},
    {"old-pid", .value = "PID", .count = &options.old_pid, .minimum = 1, .maximum = INT32_MAX,
     .help = "the process in OLD, if --pid does not name it too"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .operands = "OLD NEW",
    .summary = "show what grew and shrank, by site",
    .description = "Compares two targets, saved or running. Sites are matched by function name, so "
                   "the two may come from different builds.",
    .options = diff_options,
    .shared_options = REPORT_OPTIONS,
    .run = diff,
};
