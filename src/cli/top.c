/* heapwire top */
#include "base/clock.h"
#include "base/map.h"
#include "cli/json.h"
#include "cli/site_table.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "profile/callers.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define CLEAR_SCREEN "\033[H\033[J"

enum {
    LINES_AROUND_TABLE = 11,
    MAX_TREE_INDENT = 40
};

static struct {
    unsigned measure;
    bool has_measure, has_limit, stacks, tree;
    uint64_t limit, depth, interval;
    const char *filter;
} options = {.limit = 20};

/* What each site had at the last refresh, by the hash of its label. */
struct memory {
    struct map rows;
    VEC(uint64_t) values;
};

struct listing {
    const struct view *view;
    struct rank_options order;
    site_ranking ranking;
    caller_tree tree;
};

static void print_totals(const struct view *view)
{
    const uint64_t *totals = view->heap->totals;
    print_heading(stdout, view);
    print_text(stdout, STYLE_PLAIN, "Live %s in %s", format_size(totals[MEASURE_LIVE]).text,
               format_objects(totals[MEASURE_LIVE_OBJECTS]).text);
    if (totals[MEASURE_PEAK])
        print_text(stdout, STYLE_PLAIN, "; peak %s", format_size(totals[MEASURE_PEAK]).text);
    if (totals[MEASURE_COUNT])
        print_text(stdout, STYLE_PLAIN, "; %s allocated in %s",
                   format_size(totals[MEASURE_TOTAL]).text,
                   format_objects(totals[MEASURE_COUNT]).text);
    fputs("\n\n", stdout);
}

static void explain_emptiness(const struct listing *listing)
{
    const char *measure = measure_names[listing->order.measure];
    if (options.filter)
        print_line(stdout, STYLE_PLAIN, "No stack that contains '%s' has anything by %s.",
                   options.filter, measure);
    else
        print_line(stdout, STYLE_PLAIN, "No site has anything by %s%s.", measure,
                   listing->order.measure != MEASURE_TOTAL && listing->view->heap->sites.count
                       ? "; try --by total"
                       : "");
}

static json_t *json_head(const struct listing *listing)
{
    json_t *object = json_view(listing->view);
    json_put(object, "by", json_string(measure_names[listing->order.measure]));
    json_put_measures(object, listing->view->heap->totals);
    return object;
}

static json_t *json_caller(const void *context, size_t index)
{
    const struct listing *listing = context;
    const struct caller_row *row = &listing->tree.items[index];
    json_t *object = json_place(listing->view->profile, &row->place);
    json_put_count(object, "depth", row->depth);
    json_put_count(object, measure_keys[listing->order.measure], row->value);
    return object;
}

/* Indents only where the callers part ways, so that deep stacks stay on the screen. */
static void print_tree(const struct listing *listing)
{
    enum measure measure = listing->order.measure;
    struct table table = {.columns = ">AMOUNT|>SHARE|SITES AND THEIR CALLERS"};
    int *indents = calloc(listing->tree.count, sizeof *indents);
    must(indents);
    VEC_EACH (row, &listing->tree) {
        int indent = row->depth ? indents[row->depth - 1] + (row->sole ? 0 : 2) : 0;
        indents[row->depth] = indent = MIN(indent, MAX_TREE_INDENT);
        bool starts_branch = row->depth && !row->sole;
        table_cell(&table, "%s", row->sole ? "" : format_measure(measure, row->value).text);
        table_cell(
            &table, "%s",
            row->sole ? "" : format_percent(row->value, listing->view->heap->totals[measure]).text);
        table_cell(&table, "%*s%s", row->depth ? indent + 2 : 0, starts_branch ? "+ " : "",
                   site_label(listing->view->profile, &row->place, 0));
        table_style(&table, row->depth ? STYLE_PLAIN : STYLE_BOLD);
    }
    table_print(&table, stdout);
    free(indents);
}

static void show_tree(struct listing *listing, bool json)
{
    must(list_callers(listing->view, &listing->order, options.depth, &listing->tree) == 0);
    if (json)
        json_print_rows(json_head(listing),
                        (struct json_rows){"tree", listing->tree.count, json_caller, listing});
    else if (listing->tree.count)
        print_tree(listing);
    else
        explain_emptiness(listing);
}

static json_t *json_ranked(const void *context, size_t row)
{
    const struct listing *listing = context;
    const struct ranked_site *site = &listing->ranking.items[row];
    json_t *object = json_site(listing->view->profile, site->stack, site->type);
    json_put_measures(object, site->values);
    json_put_count(object, "stacks", site->stacks);
    return object;
}

/* Returns each row's change since the last call; the caller frees the array. */
static int64_t *remember(struct memory *memory, const struct listing *listing)
{
    struct memory now = {0};
    int64_t *changes = calloc(listing->ranking.count + 1, sizeof *changes);
    must(changes && vec_push(&now.values, 0));
    VEC_EACH (site, &listing->ranking) {
        const char *label = site_label(listing->view->profile, &site->place, site->type);
        const char *file = profile_text(listing->view->profile, site->place.line.file);
        uint64_t key = hash_bytes(label, strlen(label), hash_bytes(file, strlen(file), 0));
        uint64_t value = site->values[listing->order.measure];
        uint32_t *slot = map_slot(&now.rows, key);
        must(slot && vec_push(&now.values, value));
        *slot = (uint32_t)now.values.count - 1;
        if (memory->values.count)
            changes[*slot - 1] =
                (int64_t)(value - memory->values.items[map_get(&memory->rows, key)]);
    }
    map_free(&memory->rows);
    vec_free(&memory->values);
    *memory = now;
    return changes;
}

static void print_rest(const struct listing *listing, size_t shown, size_t extent)
{
    uint64_t rest = 0;
    for (size_t row = shown; row < listing->ranking.count; row++)
        rest += listing->ranking.items[row].values[listing->order.measure];
    if (extent > shown)
        print_line(stdout, STYLE_DIM, "and %s in %s more (--limit 0 shows all)",
                   format_measure(listing->order.measure, rest).text,
                   format_count(extent - shown).text);
}

static void show_ranking(struct listing *listing, bool json, struct memory *memory)
{
    must(rank_sites(listing->view, &listing->order, &listing->ranking) == 0);
    size_t extent = ranking_extent(&listing->ranking, listing->order.measure);
    size_t rows = options.limit ? MIN(extent, options.limit) : extent;
    if (json) {
        json_t *object = json_head(listing);
        json_put_count(object, "omitted", extent - rows);
        json_print_rows(object, (struct json_rows){"sites", rows, json_ranked, listing});
        return;
    }
    int64_t *changes = memory && !options.stacks ? remember(memory, listing) : NULL;
    struct site_table sites = {.view = listing->view,
                               .ranking = &listing->ranking,
                               .measure = listing->order.measure,
                               .rows = rows,
                               .stacks = options.stacks,
                               .depth = options.depth,
                               .changes = changes};
    if (rows)
        print_sites(stdout, &sites);
    else
        explain_emptiness(listing);
    print_rest(listing, rows, extent);
    print_symbols_hint(stdout, &sites);
    free(changes);
}

static void show(const struct view *view, bool json, struct memory *memory)
{
    if (!options.has_measure)
        options.measure = view_default_measure(view);
    struct listing listing = {
        view, .order = {options.measure, options.stacks, options.filter, options.limit}};
    if (!json)
        print_totals(view);
    if (options.tree)
        show_tree(&listing, json);
    else
        show_ranking(&listing, json, memory);
    if (!json) {
        print_other_heaps(stdout, view);
        print_notes(stdout, view);
    }
    vec_free(&listing.ranking);
    vec_free(&listing.tree);
}

static void prepare_screen(bool first)
{
    struct winsize window;
    fputs(is_terminal(stdout) ? CLEAR_SCREEN : first ? "" : "\n", stdout);
    if (!options.has_limit && ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row)
        options.limit = options.stacks || options.tree
                            ? 1
                            : (uint64_t)MAX(window.ws_row - LINES_AROUND_TABLE, 1);
}

static int watch(struct subject *subject, bool json)
{
    const struct timespec pause = {options.interval / SECOND, options.interval % SECOND};
    struct memory memory = {0};
    struct error error;
    int result = 0;
    options.has_measure = true; /* live, unless chosen: the default would change at exit */
    for (bool first = true; result == 0; first = false) {
        if (!json)
            prepare_screen(first);
        show(&subject->view, json, &memory);
        if (fflush(stdout) != 0 || subject->view.process->state != PROCESS_RUNNING)
            break;
        nanosleep(&pause, NULL);
        result = subject_load(subject, (struct profile_request){.parts = PART_SITES}, &error);
    }
    map_free(&memory.rows);
    vec_free(&memory.values);
    if (result != -ECONNRESET && result != -EPIPE && result != -ESRCH)
        return result < 0 ? print_failure(&error) : EXIT_SUCCESS;
    print_notice("%s is no longer served", subject->name);
    return EXIT_SUCCESS;
}

static int top(const struct invocation *invocation)
{
    if (options.stacks && options.tree)
        return command_misused(invocation->command, "choose either --stacks or --tree");
    struct subject subject;
    if (!subject_open(&subject, invocation, invocation->operands[0], PART_SITES))
        return EXIT_FAILURE;
    int status = EXIT_SUCCESS;
    if (!options.interval)
        show(&subject.view, invocation->json, NULL);
    else if (target_connection(subject.target))
        status = watch(&subject, invocation->json);
    else
        status =
            command_misused(invocation->command, "--watch needs a running process, not a file");
    subject_close(&subject);
    return status;
}

static const struct command_option top_options[] = {
    {"by", .value = "MEASURE", .choice = &options.measure, .choices = measure_names,
     .given = &options.has_measure,
     .help = "what to rank by (default: live while the process runs, peak afterwards)"},
    {"limit", 'n', "N", .count = &options.limit, .given = &options.has_limit,
     .help = "show N rows (default: 20; 0 for all)"},
    {"stacks", 's', .flag = &options.stacks, .help = "rank whole stacks, and print them"},
    {"tree", 't', .flag = &options.tree, .help = "show who calls each site, as a tree"},
    {"depth", .value = "N", .count = &options.depth,
     .help = "cut stacks and the tree after N frames"},
    {"filter", 'f', "TEXT", .text = &options.filter,
     .help = "count only stacks with TEXT in a function, file, module or type"},
    {"watch", 'w', "DURATION", .implied = "1s", .duration = &options.interval,
     .minimum = 10 * MILLISECOND, .help = "refresh every DURATION (default: 1s)"},
    {0},
};

const struct command top_command = {
    .name = "top",
    .operands = "TARGET",
    .summary = "show the biggest allocation sites",
    .description =
        "Shows the biggest allocation sites. A site is the first place in a stack outside "
        "the standard libraries and allocator wrappers such as xmalloc.\n"
        "Three measures are bytes: live (not freed yet), peak (live when the heap was largest) and "
        "total (ever allocated). Three are allocations: count (all), temporary (freed before "
        "their thread's next one) and objects (not freed yet).",
    .options = top_options,
    .shared_options = REPORT_OPTIONS,
    .run = top,
};
