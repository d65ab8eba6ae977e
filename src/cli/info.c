/* heapwire info */
#include "cli/info.h"

#include "cli/subject.h"
#include "cli/table.h"

static void print_sampling(const struct profile_sampling *sampling)
{
    if (sampling->mode != HEAP_SAMPLED && !sampling->samples)
        return;
    putchar('\n');
    if (sampling->mode == HEAP_SAMPLED)
        print_line(stdout, STYLE_BOLD, "Sampling about every %s",
                   format_size(sampling->interval).text);
    else
        print_line(stdout, STYLE_BOLD, "Sampling is off now");
    print_line(stdout, STYLE_PLAIN, "  Samples: %s taken, %s freed",
               format_count(sampling->samples).text, format_count(sampling->samples_freed).text);
    if (sampling->samples)
        print_line(stdout, STYLE_PLAIN, "  Mean interval %s, mean stack depth %.1f",
                   format_size(sampling->interval_sum / sampling->samples).text,
                   (double)sampling->depth_sum / (double)sampling->samples);
}

/* There is no total: one heap's blocks may lie inside another's. */
static void print_heaps(const struct view *view)
{
    static const char *const within[] = {[BACKED_BY_SYSTEM] = "",
                                         [BACKED_BY_MALLOC] = ", inside malloc",
                                         [BACKED_BY_MMAP] = ", inside mmap"};
    if (view->process->heaps.count < 2)
        return;

    struct table table = {.columns = ">LIVE|>OBJECTS|>PEAK|>TOTAL|>ALLOCATIONS|HEAP", .indent = 2};
    VEC_EACH (heap, &view->process->heaps) {
        static const enum measure shown[] = {MEASURE_LIVE, MEASURE_LIVE_OBJECTS, MEASURE_PEAK,
                                             MEASURE_TOTAL, MEASURE_COUNT};
        for (size_t i = 0; i < COUNT_OF(shown); i++)
            table_cell(&table, "%s", format_measure(shown[i], heap->totals[shown[i]]).text);
        table_cell(&table, "%s%s%s%s", profile_text(view->profile, heap->name),
                   within[heap->backing], heap->estimated ? " (estimates)" : "",
                   heap->sampling.mode == HEAP_OFF ? " (switched off)" : "");
    }
    putchar('\n');
    print_line(stdout, STYLE_BOLD, "Heaps (choose one with --heap)");
    table_print(&table, stdout);
}

static void print_residency(const struct view *view)
{
    const struct profile_process *process = view->process;
    bool running = process->state == PROCESS_RUNNING;
    if (!process->rss_bytes || (!running && !process->residency.count))
        return;
    putchar('\n');
    print_line(stdout, STYLE_BOLD, "Resident memory (RSS)%s: %s", running ? "" : " at exit",
               format_size(process->rss_bytes).text);
    struct table table = {.columns = ">|>|", .indent = 2};
    VEC_EACH (share, &process->residency) {
        table_cell(&table, "%s", format_size(share->bytes).text);
        table_cell(&table, "%s", format_percent(share->bytes, process->rss_bytes).text);
        table_cell(&table, "%s", profile_text(view->profile, share->name));
    }
    table_print(&table, stdout);
}

static void print_info(const struct view *view)
{
    print_heading(stdout, view);
    if (view->process->command)
        print_line(stdout, STYLE_DIM, "%s", profile_text(view->profile, view->process->command));
    putchar('\n');
    print_figures(stdout, view);
    print_sampling(&view->heap->sampling);
    print_heaps(view);
    print_residency(view);
    print_collectors(stdout, view);
    print_notes(stdout, view);
}

static int info(const struct invocation *invocation)
{
    struct subject subject;
    if (!subject_open(&subject, invocation, invocation->operands[0], PART_RESIDENCY))
        return EXIT_FAILURE;
    if (invocation->json)
        json_print(json_info(&subject.view));
    else
        print_info(&subject.view);
    subject_close(&subject);
    return EXIT_SUCCESS;
}

const struct command info_command = {
    .name = "info",
    .operands = "TARGET",
    .summary = "show heap totals, resident memory and sampling statistics",
    .description = "Shows a process's heap totals, what its resident memory consists of, its "
                   "sampling statistics and its collectors' pauses.",
    .shared_options = REPORT_OPTIONS,
    .run = info,
};
