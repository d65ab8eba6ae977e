#include "cli/summary.h"

#include "base/text.h"
#include "cli/leak_rows.h"
#include "cli/site_table.h"

enum {
    SUMMARY_SITES = 5,
    SUMMARY_LEAKS = 3,
    SUMMARY_LEAKERS = 5
};

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./,@"

static void print_top_sites(FILE *out, const struct view *view)
{
    struct rank_options options = {.measure = view_default_measure(view), .limit = SUMMARY_SITES};
    site_ranking ranking = {0};
    /* Lack of memory must not end `run` here: it still has the program's status to pass on. */
    size_t rows =
        rank_sites(view, &options, &ranking) < 0 ? 0 : ranking_extent(&ranking, options.measure);
    struct site_table sites = {.view = view,
                               .ranking = &ranking,
                               .measure = options.measure,
                               .rows = MIN(rows, SUMMARY_SITES),
                               .indent = 2};
    if (rows) {
        fputc('\n', out);
        print_sites(out, &sites);
        print_symbols_hint(out, &sites);
    }
    vec_free(&ranking);
}

/* In a CI log, this may be all that is kept of the run. Returns the first process that leaked. */
static const struct profile_process *print_leakers(FILE *out, const struct view *view)
{
    const struct profile_process *first = NULL;
    size_t shown = 0;
    VEC_EACH (process, &view->profile->processes) {
        const struct profile_heap *heap = process->heaps.items;
        if (!process->heaps.count || !heap->leaks.count || shown++ >= SUMMARY_LEAKERS)
            continue;
        first = first ? first : process;
        if (view->profile->processes.count > 1) {
            fputs("\nLeaks of ", out);
            print_heading(out, &(struct view){view->profile, process, heap});
        }
        print_leaks(out, view->profile, heap, SUMMARY_LEAKS);
    }
    return first;
}

/* So that the commands can be pasted into a shell, whatever the program was called. */
static void put_quoted(struct buffer *out, const char *path)
{
    bool plain = !path[strspn(path, SHELL_SAFE)];
    buffer_printf(out, "%s%s", *path == '-' ? "./" : "", plain ? "" : "'");
    for (; *path; path++) {
        if (*path == '\'')
            buffer_printf(out, "'\\''");
        else
            buffer_u8(out, (uint8_t)*path);
    }
    buffer_printf(out, "%s", plain ? "" : "'");
}

static void print_next_steps(FILE *out, const struct view *view, const char *path,
                             const struct profile_process *leaker)
{
    struct buffer quoted = {0};
    put_quoted(&quoted, path);
    fputc('\n', out);
    print_line(out, STYLE_PLAIN, "Saved %s%s", path, view->heap ? "; next, try:" : "");
    if (leaker && view->profile->processes.count > 1)
        print_line(out, STYLE_BOLD, "  heapwire leaks %s --pid %u", text_of(&quoted), leaker->pid);
    else if (leaker)
        print_line(out, STYLE_BOLD, "  heapwire leaks %s", text_of(&quoted));
    if (view->heap) {
        print_line(out, STYLE_BOLD, "  heapwire top %s --stacks", text_of(&quoted));
        print_line(out, STYLE_BOLD, "  heapwire report %s -o heap.html", text_of(&quoted));
    }
    buffer_free(&quoted);
}

void print_summary(FILE *out, const struct profile *profile, const char *path)
{
    struct view view;
    profile_select(profile, (struct selection){0}, &view, NULL);
    if (view.process) {
        fputs("\nheapwire: ", out);
        print_heading(out, &view);
    }
    if (view.heap) {
        print_figures(out, &view);
        print_top_sites(out, &view);
        print_other_heaps(out, &view);
        print_collectors(out, &view);
    }
    const struct profile_process *leaker = print_leakers(out, &view);
    if (view.process)
        print_notes(out, &view);
    if (path && strcmp(path, "-") != 0)
        print_next_steps(out, &view, path, leaker);
}
