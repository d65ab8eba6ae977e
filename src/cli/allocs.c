/* heapwire allocs */
#include "base/clock.h"
#include "cli/json.h"
#include "cli/site_table.h"
#include "cli/subject.h"
#include "cli/table.h"

static const char *const list_names[LIST_COUNT + 1] = {[LIST_RECENT] = "recent",
                                                       [LIST_RECENT_GARBAGE] = "recent-garbage",
                                                       [LIST_FREQUENT_GARBAGE] =
                                                           "frequent-garbage"};

static const char *const list_titles[LIST_COUNT] = {
    [LIST_RECENT] = "Recent allocations, newest first",
    [LIST_RECENT_GARBAGE] = "Recently freed blocks, newest first",
    [LIST_FREQUENT_GARBAGE] = "A uniform sample of all freed blocks, by site",
};

static struct {
    unsigned list;
    uint64_t limit, depth, duration;
    bool stacks;
} options = {.limit = 20, .duration = SECOND};

struct listing {
    const struct view *view;
    const struct profile_list *list;
};

static const char *heap_name(const struct view *view, uint32_t id)
{
    VEC_EACH (heap, &view->process->heaps)
        if (heap->id == id)
            return profile_text(view->profile, heap->name);
    return "";
}

static size_t limited(size_t count)
{
    return options.limit ? MIN(count, options.limit) : count;
}

static json_t *json_record(const void *context, size_t row)
{
    const struct listing *listing = context;
    const struct profile_record *record = &listing->list->records.items[row];
    json_t *object = json_site(listing->view->profile, record->stack, record->type);
    json_put_count(object, "size", record->size);
    json_put_count(object, "thread", record->thread);
    json_put(object, "heap", json_text(heap_name(listing->view, record->heap)));
    return object;
}

static void print_json(const struct listing *listing)
{
    size_t rows = limited(listing->list->records.count);
    json_t *object = json_view(listing->view);
    json_put(object, "list", json_string(list_names[options.list]));
    json_put_count(object, "omitted", listing->list->records.count - rows);
    json_print_rows(object, (struct json_rows){"allocations", rows, json_record, listing});
}

static void print_record_stack(void *context, size_t row, FILE *out)
{
    const struct listing *listing = context;
    print_stack(out, listing->view->profile, listing->list->records.items[row].stack, 4,
                options.depth);
}

/* Returns how many rows there are in all. */
static size_t print_records(struct listing *listing)
{
    struct table table = {.columns = ">BYTES|>THREAD|HEAP|SITE",
                          .after_row = options.stacks ? print_record_stack : NULL,
                          .context = listing};
    for (size_t row = 0; row < limited(listing->list->records.count); row++) {
        const struct profile_record *record = &listing->list->records.items[row];
        table_cell(&table, "%s", format_count(record->size).text);
        table_cell(&table, "%u", record->thread);
        table_cell(&table, "%s", heap_name(listing->view, record->heap));
        table_cell(&table, "%s",
                   site_label_via(listing->view->profile, record->stack, record->type));
    }
    table_print(&table, stdout);
    return listing->list->records.count;
}

/* Ranks the records as if they were a heap of their own. */
static size_t print_by_site(const struct listing *listing)
{
    struct profile_heap heap = {0};
    VEC_EACH (record, &listing->list->records) {
        struct profile_site site = {
            record->stack, record->type, {[MEASURE_COUNT] = 1, [MEASURE_TOTAL] = record->size}};
        must(vec_push(&heap.sites, site));
    }
    struct view view = {listing->view->profile, listing->view->process, &heap};
    site_ranking ranking = {0};
    must(rank_sites(&view, &(struct rank_options){.measure = MEASURE_COUNT}, &ranking) == 0);

    struct table table = {.columns = ">BLOCKS|>SHARE|>BYTES|SITE"};
    for (size_t row = 0; row < limited(ranking.count); row++) {
        const struct ranked_site *site = &ranking.items[row];
        table_cell(&table, "%s", format_count(site->values[MEASURE_COUNT]).text);
        table_cell(&table, "%s",
                   format_percent(site->values[MEASURE_COUNT], heap.sites.count).text);
        table_cell(&table, "%s", format_size(site->values[MEASURE_TOTAL]).text);
        table_cell(&table, "%s", site_label_via(view.profile, site->stack, site->type));
    }
    table_print(&table, stdout);
    size_t count = ranking.count;
    vec_free(&ranking);
    vec_free(&heap.sites);
    return count;
}

static void print_listing(struct listing *listing, bool switched)
{
    const struct view *view = listing->view;
    bool by_site = options.list == LIST_FREQUENT_GARBAGE && !options.stacks;
    print_heading(stdout, &(struct view){view->profile, view->process, NULL});
    print_line(
        stdout, STYLE_PLAIN, "%s%s%s: %s", list_titles[options.list],
        switched ? ", recorded for " : "", switched ? format_duration(options.duration).text : "",
        listing->list->records.count ? format_count(listing->list->records.count).text : "none");
    if (listing->list->records.count) {
        putchar('\n');
        size_t rows = by_site ? print_by_site(listing) : print_records(listing);
        print_omitted(rows - limited(rows));
    }
    print_notes(stdout, view);
}

static int allocs(const struct invocation *invocation)
{
    struct subject subject;
    if (!subject_connect(&subject, invocation, invocation->operands[0]))
        return EXIT_FAILURE;
    struct error error;
    bool switched;
    if (subject_load_list(&subject, options.list, options.duration, &switched, &error) < 0) {
        subject_close(&subject);
        return print_failure(&error);
    }

    struct listing listing = {&subject.view, &subject.view.process->lists[options.list]};
    if (invocation->json)
        print_json(&listing);
    else
        print_listing(&listing, switched);
    subject_close(&subject);
    return EXIT_SUCCESS;
}

static const struct command_option allocs_options[] = {
    {"list", 'l', "LIST", .choice = &options.list, .choices = list_names,
     .help = "which list to read (default: recent)"},
    {"limit", 'n', "N", .count = &options.limit, .help = "show N rows (default: 20; 0 for all)"},
    {"stacks", 's', .flag = &options.stacks, .help = "print each allocation's stack"},
    {"depth", .value = "N", .count = &options.depth, .help = "cut stacks after N frames"},
    {"for", .value = "DURATION", .duration = &options.duration,
     .help = "how long to record, if recording is off (default: 1s)"},
    {0},
};

const struct command allocs_command = {
    .name = "allocs",
    .operands = "TARGET",
    .summary = "list recent allocations, newest first",
    .description = "Lists the latest allocations of all heaps, newest first. If a running process "
                   "is not recording them, it records for a moment and is switched back.\n"
                   "The two garbage lists hold freed blocks: the latest ones, and a uniform sample "
                   "of all, which shows the sites that churn. 'heapwire sample' switches them on.",
    .options = allocs_options,
    .shared_options = REPORT_OPTIONS,
    .run = allocs,
};
