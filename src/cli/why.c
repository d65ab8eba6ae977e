/* heapwire why: what keeps the reachable blocks alive, as a tree of retained sizes. */
#include "cli/describe.h"
#include "cli/scanned.h"
#include "cli/table.h"
#include "profile/retainers.h"

enum {
    DEFAULT_ROWS = 25,
    MAX_INDENTED_DEPTH = 16,
    PATH_INDENT = 4,
};

static struct {
    uint64_t limit;
    bool limit_given;
    const char *site;
} options = {.limit = DEFAULT_ROWS};

/* By row number. Entry 0 is the parent of the roots. */
struct branch {
    uint32_t first_child, next_sibling;
    uint32_t depth; /* 1 for a root */
};

struct tree {
    const struct view *view;
    struct branch *branches;
    uint32_t *order; /* the numbers of the rows shown, each followed by those under it */
    size_t count;
    uint64_t objects, bytes; /* under all the roots, shown or not */
};

static const struct profile_retainer *row_numbered(const struct tree *tree, uint32_t number)
{
    return &tree->view->heap->retainers.items[number - 1];
}

/* Rows come largest first, so any first few of them make a tree. */
static struct tree tree_of(const struct view *view, size_t limit)
{
    struct tree tree = {view, .count = MIN(view->heap->retainers.count, MIN(limit, MAX_RETAINERS))};
    tree.branches = calloc(tree.count + 1, sizeof *tree.branches);
    tree.order = calloc(tree.count + 1, sizeof *tree.order);
    must(tree.branches && tree.order);
    for (size_t number = tree.count; number; number--) {
        struct branch *parent = &tree.branches[row_numbered(&tree, number)->parent];
        tree.branches[number].next_sibling = parent->first_child;
        parent->first_child = number;
    }
    for (size_t place = 0, number = 0; place < tree.count; place++) {
        uint32_t next = tree.branches[number].first_child;
        for (; !next; number = row_numbered(&tree, number)->parent)
            next = tree.branches[number].next_sibling;
        tree.order[place] = number = next;
        tree.branches[next].depth = tree.branches[row_numbered(&tree, next)->parent].depth + 1;
    }
    VEC_EACH (row, &view->heap->retainers) {
        tree.objects += row->parent ? 0 : row->retained_objects;
        tree.bytes += row->parent ? 0 : row->retained_bytes;
    }
    return tree;
}

static json_t *json_row(const struct tree *tree, uint32_t number)
{
    const struct profile *profile = tree->view->profile;
    const struct profile_retainer *row = row_numbered(tree, number);
    json_t *object = row->parent ? json_site(profile, row->stack, row->type) : json_object();
    json_put_count(object, "depth", tree->branches[number].depth - 1);
    json_put_count(object, "retained_objects", row->retained_objects);
    json_put_count(object, "retained_bytes", row->retained_bytes);
    if (row->parent) {
        json_put_count(object, "objects", row->objects);
        json_put_count(object, "bytes", row->bytes);
        json_put_count(object, "chain_length", row->chain_length);
        json_put(object, "path", json_text(profile_text(profile, row->path)));
    } else {
        json_put(object, "root", json_text(profile_text(profile, row->label)));
    }
    return object;
}

static void print_json(const struct tree *tree)
{
    json_t *report = json_scan(tree->view), *rows = json_array();
    for (size_t place = 0; place < tree->count; place++)
        json_array_append_new(rows, json_row(tree, tree->order[place]));
    json_put_count(report, "retained_objects", tree->objects);
    json_put_count(report, "retained_bytes", tree->bytes);
    json_put(report, "retainers", rows);
    json_print(report);
}

static void add_row(struct table *table, const struct tree *tree, uint32_t number)
{
    const struct profile *profile = tree->view->profile;
    const struct profile_retainer *row = row_numbered(tree, number);
    table_cell(table, "%s", format_size(row->retained_bytes).text);
    table_cell(table, "%s", format_percent(row->retained_bytes, tree->bytes).text);
    table_cell(table, "%s", row->parent ? format_size(row->bytes).text : "");
    table_cell(table, "%s", row->parent ? format_count(row->objects).text : "");
    if (!row->parent) {
        table_cell(table, "%s", profile_text(profile, row->label));
        table_style(table, STYLE_BOLD);
        return;
    }
    struct place place = stack_site(profile, row->stack);
    int indent = 2 * (int)MIN(tree->branches[number].depth - 1, MAX_INDENTED_DEPTH);
    const char *label = site_label(profile, &place, row->type);
    if (row->chain_length > 1)
        table_cell(table, "%*s%s, chained %s deep", indent, "", label,
                   format_count(row->chain_length).text);
    else
        table_cell(table, "%*s%s", indent, "", label);
}

/* The path to the end of a branch passes through the rows above it. */
static void print_path(void *context, size_t place, FILE *out)
{
    const struct tree *tree = context;
    uint32_t number = tree->order[place];
    const struct profile_retainer *row = row_numbered(tree, number);
    if (row->parent && !tree->branches[number].first_child)
        print_line(out, STYLE_DIM, "%*spath: %s", PATH_INDENT, "",
                   profile_text(tree->view->profile, row->path));
}

static void print_report(const struct tree *tree)
{
    const struct profile_heap *heap = tree->view->heap;
    print_heading(stdout, tree->view);
    print_line(stdout, STYLE_BOLD, "Roots hold %s%s%s.",
               format_amount(tree->bytes, tree->objects).text,
               options.site ? " at or under sites that match " : "", options.site ?: "");
    struct leak_total leaked = heap_leak_total(heap);
    if (leaked.objects)
        print_line(stdout, STYLE_RED, "Nothing holds %s: see heapwire leaks.",
                   format_amount(leaked.bytes, leaked.objects).text);
    putchar('\n');

    if (tree->count) {
        struct table table = {.columns = ">RETAINED|>SHARE|>OWN|>OBJECTS|ROOT OR SITE",
                              .after_row = print_path,
                              .context = (void *)tree};
        for (size_t place = 0; place < tree->count; place++)
            add_row(&table, tree, tree->order[place]);
        table_print(&table, stdout);
        putchar('\n');
    }
    if (tree->count < heap->retainers.count)
        print_line(stdout, STYLE_DIM, "Showing %zu of %s rows; --limit shows more, --site narrows.",
                   tree->count, format_count(heap->retainers.count).text);
    print_scan_notes(tree->view);
}

static int run_why(const struct invocation *invocation)
{
    struct subject subject;
    struct profile_request request = {.parts = PART_RETAINERS, .site = options.site};
    if (!subject_open_scanned(&subject, invocation, request))
        return EXIT_FAILURE;
    /* A server narrows before it drops the smallest rows; a saved run has not been narrowed. */
    struct profile_heap *heap = (struct profile_heap *)subject.view.heap;
    must(options.site ? retainers_narrow(subject.profile, heap, options.site)
                      : retainers_keep_largest(heap, SIZE_MAX));

    bool unlimited = !options.limit || (invocation->json && !options.limit_given);
    struct tree tree = tree_of(&subject.view, unlimited ? SIZE_MAX : options.limit);
    (invocation->json ? print_json : print_report)(&tree);
    free(tree.branches);
    free(tree.order);
    subject_close(&subject);
    return EXIT_SUCCESS;
}

const struct command why_command = {
    .name = "why",
    .operands = "TARGET",
    .summary = "show what keeps the reachable blocks alive",
    .description = "Stops a running process for a moment to scan its memory, or shows what run "
                   "--leaks found at exit. Each row retains its own blocks and those of the rows "
                   "under it: they can be reached only through it. Lists and trees take one row.",
    .options =
        (const struct command_option[]){
            {"limit", 'n', "N", .count = &options.limit, .given = &options.limit_given,
             .help = "show the N largest rows (default: 25; 0 for all)"},
            {"site", .value = "TEXT", .text = &options.site,
             .help =
                 "show only what holds the sites with TEXT in their function, file:line or type"},
            {0},
        },
    .shared_options = REPORT_OPTIONS,
    .run = run_why,
};
