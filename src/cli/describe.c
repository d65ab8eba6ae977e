#include "cli/describe.h"

#include "base/text.h"
#include "cli/table.h"
#include "profile/notes.h"

enum {
    MAX_OTHERS_LISTED = 8,
    BAR_WIDTH = 30
};

struct formatted format_measure(enum measure measure, uint64_t value)
{
    return measure_is_bytes(measure) ? format_size(value) : format_count(value);
}

struct formatted format_objects(uint64_t count)
{
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.26s object%s", format_count(count).text,
             count == 1 ? "" : "s");
    return result;
}

struct formatted format_change(enum measure measure, int64_t change)
{
    struct formatted result = {0};
    if (change)
        snprintf(result.text, sizeof result.text, "%c%.30s", change < 0 ? '-' : '+',
                 format_measure(measure, change < 0 ? -(uint64_t)change : (uint64_t)change).text);
    return result;
}

void print_heading(FILE *out, const struct view *view)
{
    const struct profile_process *process = view->process;
    print_text(out, STYLE_BOLD, "%s", profile_text(view->profile, process->name));
    if (process->pid) /* other tools' profiles tell nothing of the process */
        print_text(out, STYLE_PLAIN, " (pid %u), %s", process->pid,
                   process_state_text(process).text);
    if (process->pid && process->duration)
        print_text(out, STYLE_PLAIN, " %s %s", process->state == PROCESS_RUNNING ? "for" : "after",
                   format_duration(process->duration).text);
    if (view->heap && (process->pid || process->heaps.count > 1))
        print_text(out, STYLE_PLAIN, "; %s heap", profile_text(view->profile, view->heap->name));
    print_line(out, STYLE_YELLOW, "%s", view->heap && view->heap->estimated ? " (estimates)" : "");
}

void print_omitted(size_t rows)
{
    if (rows)
        print_line(stdout, STYLE_DIM, "and %s more (--limit 0 shows all)", format_count(rows).text);
}

struct note_printer {
    FILE *out;
    bool begun;
};

static void print_note(void *context, const char *note)
{
    struct note_printer *printer = context;
    fputs(printer->begun ? "" : "\n", printer->out);
    printer->begun = true;
    print_line(printer->out, STYLE_YELLOW, "%s", note);
}

/* Untracked processes come first, because nothing else tells of them. */
static int compare_others(const void *left, const void *right)
{
    const struct profile_process *a = *(const struct profile_process *const *)left;
    const struct profile_process *b = *(const struct profile_process *const *)right;
    uint64_t peak_a = a->heaps.count ? process_peak(a) : UINT64_MAX;
    uint64_t peak_b = b->heaps.count ? process_peak(b) : UINT64_MAX;
    return peak_a != peak_b ? ORDER(peak_b, peak_a) : ORDER(a, b);
}

static void add_other(struct table *table, const struct profile *profile,
                      const struct profile_process *process)
{
    const struct profile_heap *heap = process_default_heap(process);
    const char *name = profile_text(profile, process->name);
    table_cell(table, "%u", process->pid);
    table_cell(table, "%s", heap ? format_size(process_peak(process)).text : "-");
    table_cell(table, "%s", heap ? format_count(heap->totals[MEASURE_COUNT]).text : "-");
    if (process->problem)
        table_cell(table, "%s: %s", name, profile_text(profile, process->problem));
    else if (process->merged)
        table_cell(table, "%s and %s more like it", name, format_count(process->merged).text);
    else
        table_cell(table, "%s%s, %s", name, process->forked ? " (forked)" : "",
                   process_state_text(process).text);
}

static void print_others(FILE *out, const struct view *view)
{
    VEC(const struct profile_process *) others = {0};
    VEC_EACH (process, &view->profile->processes)
        if (process != view->process)
            must(vec_push(&others, process));
    if (!others.count)
        return;
    vec_sort(&others, compare_others);

    struct table table = {.columns = ">PID|>PEAK|>ALLOCATIONS|PROCESS", .indent = 2};
    for (size_t i = 0; i < MIN(others.count, MAX_OTHERS_LISTED); i++)
        add_other(&table, view->profile, others.items[i]);
    fputs("\nOther processes (choose one with --pid):\n", out);
    table_print(&table, out);
    if (others.count > MAX_OTHERS_LISTED)
        print_line(out, STYLE_DIM, "  and %zu more, which 'heapwire info --json' lists",
                   others.count - MAX_OTHERS_LISTED);
    vec_free(&others);
}

void print_notes(FILE *out, const struct view *view)
{
    view_each_note(view, print_note, &(struct note_printer){.out = out});
    print_others(out, view);
}

void print_other_heaps(FILE *out, const struct view *view)
{
    bool any = false;
    VEC_EACH (heap, &view->process->heaps) {
        uint64_t least = heap->id == HEAP_MMAP + 1 ? view->heap->totals[MEASURE_PEAK] / 10 : 0;
        if (heap == view->heap || heap->totals[MEASURE_PEAK] <= least)
            continue;
        fputs(any ? "; " : "\nOther heaps (choose one with --heap): ", out);
        print_text(out, STYLE_PLAIN, "%s, peak %s", profile_text(view->profile, heap->name),
                   format_size(heap->totals[MEASURE_PEAK]).text);
        any = true;
    }
    fputs(any ? "\n" : "", out);
}

static void add_leaks(struct table *table, const struct view *view)
{
    const struct profile_heap *heap = view->heap;
    struct leak_total leaked = heap_leak_total(heap);
    if (heap->scanned) {
        table_cell(table, "Leaked");
        table_cell(table, "%s", format_size(leaked.bytes).text);
        table_style(table, leaked.objects ? STYLE_RED : STYLE_GREEN);
        table_cell(table, "in %s%s%s", format_objects(leaked.objects).text,
                   heap->suppressed_objects ? "; suppressed: " : "",
                   heap->suppressed_objects ? format_size(heap->suppressed_bytes).text : "");
    }
    if (heap->scan_problem) {
        table_cell(table, "Leaked");
        table_cell(table, "?");
        table_cell(table, "not scanned: %s", profile_text(view->profile, heap->scan_problem));
    }
}

static void add_figure(struct table *table, const char *name, struct formatted value)
{
    table_cell(table, "%s", name);
    table_cell(table, "%s", value.text);
    table_style(table, STYLE_BOLD);
}

void print_figures(FILE *out, const struct view *view)
{
    const struct profile_process *process = view->process;
    const uint64_t *totals = view->heap->totals;
    bool running = process->state == PROCESS_RUNNING;
    struct table table = {.columns = "|>|", .indent = 2};

    /* Other tools' profiles have no peak. */
    bool has_peak = totals[MEASURE_PEAK] || process->pid;
    add_figure(&table, "Peak heap",
               has_peak ? format_size(totals[MEASURE_PEAK]) : (struct formatted){"?"});
    table_cell(&table, "%s%s", view->heap->peak_error ? "give or take " : "",
               view->heap->peak_error ? format_size(view->heap->peak_error).text : "");
    if (process->peak_rss_bytes) {
        add_figure(&table, "Peak RSS", format_size(process->peak_rss_bytes));
        table_cell(&table, "with heapwire's own records");
    }
    add_figure(&table, "Allocations", format_count(totals[MEASURE_COUNT]));
    if (totals[MEASURE_TEMPORARY])
        table_cell(&table, "of %s in all; %s temporary", format_size(totals[MEASURE_TOTAL]).text,
                   format_percent(totals[MEASURE_TEMPORARY], totals[MEASURE_COUNT]).text);
    else
        table_cell(&table, "of %s in all", format_size(totals[MEASURE_TOTAL]).text);
    add_figure(&table, running ? "Live" : "Live at exit", format_size(totals[MEASURE_LIVE]));
    table_cell(&table, "in %s", format_objects(totals[MEASURE_LIVE_OBJECTS]).text);
    add_leaks(&table, view);
    table_print(&table, out);
}

static void print_spread(FILE *out, const char *name, const struct profile_spread *spread,
                         struct formatted (*format)(uint64_t))
{
    if (!spread->count)
        return;
    print_line(out, STYLE_PLAIN, "  %s: mean %s, minimum %s, maximum %s", name,
               format(spread->sum / spread->count).text, format(spread->minimum).text,
               format(spread->maximum).text);
    uint64_t fullest = 1;
    for (size_t bits = 0; bits < SIZE_CLASSES; bits++)
        fullest = MAX(fullest, spread->classes[bits]);

    struct table table = {.columns = "|>|>|", .indent = 4};
    for (size_t bits = 0; bits < SIZE_CLASSES; bits++) {
        if (!spread->classes[bits])
            continue;
        char bar[BAR_WIDTH + 1] = "";
        memset(bar, '#',
               MAX((size_t)((double)spread->classes[bits] / (double)fullest * BAR_WIDTH), 1));
        table_cell(&table, "under");
        table_cell(&table, "%s", format(bits < 64 ? UINT64_C(1) << bits : UINT64_MAX).text);
        table_cell(&table, "%s", format_count(spread->classes[bits]).text);
        table_cell(&table, "%s", bar);
    }
    table_print(&table, out);
}

void print_collectors(FILE *out, const struct view *view)
{
    VEC_EACH (collector, &view->process->collectors) {
        fputc('\n', out);
        print_line(out, STYLE_BOLD, "Collector %s: %s collection%s, paused for %s in all",
                   profile_text(view->profile, collector->name),
                   format_count(collector->pauses.count).text,
                   collector->pauses.count == 1 ? "" : "s",
                   format_duration(collector->pauses.sum).text);
        print_spread(out, "Pause", &collector->pauses, format_duration);
        print_spread(out, "Peak resident size", &collector->resident, format_size);
    }
}
