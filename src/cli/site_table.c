#include "cli/site_table.h"

#include "base/text.h"
#include "cli/table.h"

enum {
    WORTH_A_HINT = 10 /* a site with a tenth of the whole */
};

static const char *const headings[MEASURES] = {
    [MEASURE_LIVE] = "LIVE",           [MEASURE_PEAK] = "AT PEAK",
    [MEASURE_TOTAL] = "TOTAL",         [MEASURE_COUNT] = "COUNT",
    [MEASURE_TEMPORARY] = "TEMPORARY", [MEASURE_LIVE_OBJECTS] = "OBJECTS",
};

/* The two figures that say most beside each measure. */
static const enum measure companions[MEASURES][2] = {
    [MEASURE_LIVE] = {MEASURE_LIVE_OBJECTS, MEASURE_TOTAL},
    [MEASURE_PEAK] = {MEASURE_TOTAL, MEASURE_COUNT},
    [MEASURE_TOTAL] = {MEASURE_COUNT, MEASURE_LIVE},
    [MEASURE_COUNT] = {MEASURE_TEMPORARY, MEASURE_TOTAL},
    [MEASURE_TEMPORARY] = {MEASURE_COUNT, MEASURE_TOTAL},
    [MEASURE_LIVE_OBJECTS] = {MEASURE_LIVE, MEASURE_COUNT},
};

size_t ranking_extent(const site_ranking *ranking, enum measure measure)
{
    size_t count = 0;
    VEC_EACH (site, ranking)
        count += site->values[measure] > 0;
    return count;
}

static bool starts_every_stack(const char *function)
{
    return strncmp(function, "__libc_start", strlen("__libc_start")) == 0 ||
           strcmp(function, "start_thread") == 0;
}

const char *site_label_via(const struct profile *profile, stack_id stack, string_id type)
{
    static struct buffer label;
    struct stack_walk walk = walk_from_site(profile, stack, NULL);
    struct place place = {0};
    stack_next(&walk, &place);
    label.size = 0;
    buffer_printf(&label, "%s", site_label(profile, &place, type));
    bool named = place.line.function;
    while (!place.line.function && stack_next(&walk, &place))
        continue;
    const char *caller = profile_text(profile, place.line.function);
    if (!named && *caller && !starts_every_stack(caller))
        buffer_printf(&label, " via %s", caller);
    must(!label.failed);
    return text_of(&label);
}

static void print_row_stack(void *context, size_t row, FILE *out)
{
    const struct site_table *sites = context;
    print_stack(out, sites->view->profile, sites->ranking->items[row].stack, sites->indent + 4,
                sites->depth);
}

void print_symbols_hint(FILE *out, const struct site_table *sites)
{
    const struct profile *profile = sites->view->profile;
    for (size_t row = 0; sites->view->process->pid && row < sites->rows; row++) {
        const struct ranked_site *site = &sites->ranking->items[row];
        const char *module = place_module_name(profile, &site->place);
        if (site->values[sites->measure] < sites->view->heap->totals[sites->measure] / WORTH_A_HINT)
            return;
        if (*module && !site->place.line.file) {
            print_line(out, STYLE_DIM,
                       "%*sFor source lines in %s, build it with -g or install its debug symbols.",
                       sites->indent, "", module);
            return;
        }
    }
}

void print_sites(FILE *out, const struct site_table *sites)
{
    enum measure measure = sites->measure;
    const enum measure *beside = companions[measure];
    char columns[80];
    snprintf(columns, sizeof columns, ">%s|%s>SHARE|>%s|>%s|SITE", headings[measure],
             sites->changes ? ">CHANGE|" : "", headings[beside[0]], headings[beside[1]]);
    struct table table = {.columns = columns,
                          .indent = sites->indent,
                          .after_row = sites->stacks ? print_row_stack : NULL,
                          .context = (void *)sites};

    for (size_t row = 0; row < sites->rows; row++) {
        const struct ranked_site *site = &sites->ranking->items[row];
        table_cell(&table, "%s", format_measure(measure, site->values[measure]).text);
        table_style(&table, STYLE_BOLD);
        if (sites->changes) {
            table_cell(&table, "%s", format_change(measure, sites->changes[row]).text);
            table_style(&table, sites->changes[row] > 0 ? STYLE_RED : STYLE_GREEN);
        }
        table_cell(&table, "%s",
                   format_percent(site->values[measure], sites->view->heap->totals[measure]).text);
        for (size_t i = 0; i < COUNT_OF(companions[0]); i++)
            table_cell(&table, "%s", format_measure(beside[i], site->values[beside[i]]).text);
        table_cell(&table, "%s", site_label_via(sites->view->profile, site->stack, site->type));
    }
    table_print(&table, out);
}
