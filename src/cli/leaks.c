/* heapwire leaks: the blocks that nothing points to any more, by stack. */
#include "cli/describe.h"
#include "cli/leak_rows.h"
#include "cli/scanned.h"
#include "profile/suppressions.h"

enum {
    DEFAULT_ROWS = 20,
    OTHERS_SHOWN = 10,
};

static struct {
    uint64_t limit;
    bool limit_given;
    text_list suppression_files;
} options = {.limit = DEFAULT_ROWS};

static void json_put_kinds(json_t *object, const struct profile_leak *leak)
{
    json_put_count(object, "direct_objects", leak->direct_objects);
    json_put_count(object, "direct_bytes", leak->direct_bytes);
    json_put_count(object, "indirect_objects", leak->indirect_objects);
    json_put_count(object, "indirect_bytes", leak->indirect_bytes);
}

static uint64_t leaked_by(const struct profile_process *process)
{
    uint64_t bytes = 0;
    VEC_EACH (heap, &process->heaps)
        bytes += heap_leak_total(heap).bytes;
    return bytes;
}

static json_t *json_others(const struct view *view)
{
    json_t *others = json_array();
    VEC_EACH (process, &view->profile->processes) {
        if (process != view->process && leaked_by(process))
            json_array_append_new(
                others, json_pack("{s:o, s:o, s:o}", "pid", json_count(process->pid), "name",
                                  json_text(profile_text(view->profile, process->name)),
                                  "leaked_bytes", json_count(leaked_by(process))));
    }
    return others;
}

static void print_json(const struct view *view, size_t limit)
{
    json_t *report = json_scan(view), *leaks = json_array();
    leak_rows rows = leak_rows_of(view->heap);
    struct profile_leak total = leaks_summed(view->heap);
    json_put_kinds(report, &total);
    json_put_count(report, "suppressed_objects", view->heap->suppressed_objects);
    json_put_count(report, "suppressed_bytes", view->heap->suppressed_bytes);
    for (size_t i = 0; i < MIN(rows.count, limit); i++) {
        const struct leak_row *row = &rows.items[i];
        json_t *entry = json_site(view->profile, row->leak.stack, row->leak.type);
        json_put_kinds(entry, &row->leak);
        json_put_count(entry, "held_bytes", row->held_bytes);
        json_array_append_new(leaks, entry);
    }
    json_put(report, "leaks", leaks);
    json_put(report, "other_leaking_processes", json_others(view));
    json_print(report);
    vec_free(&rows);
}

static void print_totals(const struct profile_heap *heap)
{
    struct leak_total total = heap_leak_total(heap);
    struct profile_leak kinds = leaks_summed(heap);
    if (total.objects) {
        print_text(stdout, STYLE_BOLD, "Leaked %s", format_amount(total.bytes, total.objects).text);
        print_line(stdout, STYLE_PLAIN, ": %s directly, %s indirectly.",
                   format_size(kinds.direct_bytes).text, format_size(kinds.indirect_bytes).text);
    } else {
        print_line(stdout, STYLE_GREEN, "No leaks found.");
    }
    if (heap->suppressed_objects)
        print_line(stdout, STYLE_PLAIN, "Suppressed %s.",
                   format_amount(heap->suppressed_bytes, heap->suppressed_objects).text);
}

static void print_others(const struct view *view)
{
    size_t count = 0;
    VEC_EACH (process, &view->profile->processes) {
        if (process != view->process && leaked_by(process) && count++ < OTHERS_SHOWN)
            print_line(stdout, STYLE_RED, "%s leaked %s: see it with --pid %u.",
                       profile_text(view->profile, process->name),
                       format_size(leaked_by(process)).text, process->pid);
    }
    if (count > OTHERS_SHOWN)
        print_line(stdout, STYLE_RED, "%zu more processes leaked: --json lists them.",
                   count - OTHERS_SHOWN);
}

static void print_report(const struct view *view, size_t limit)
{
    print_heading(stdout, view);
    print_totals(view->heap);
    size_t count = print_leaks(stdout, view->profile, view->heap, limit);
    putchar('\n');
    if (count > limit)
        print_line(stdout, STYLE_DIM, "Showing %s of %s stacks; --limit shows more.",
                   format_count(limit).text, format_count(count).text);
    print_others(view);
    print_scan_notes(view);
}

static int report_leaks(const struct invocation *invocation,
                        const struct suppressions *suppressions)
{
    struct subject subject;
    if (!subject_open_scanned(&subject, invocation, (struct profile_request){.parts = PART_LEAKS}))
        return EXIT_FAILURE;
    VEC_EACH (process, &subject.profile->processes) {
        VEC_EACH (heap, &process->heaps)
            suppressions_apply(suppressions, subject.profile, heap);
    }
    must(!subject.profile->failed);

    bool unlimited = !options.limit || (invocation->json && !options.limit_given);
    (invocation->json ? print_json : print_report)(&subject.view,
                                                   unlimited ? SIZE_MAX : options.limit);
    subject_close(&subject);
    return EXIT_SUCCESS;
}

static int run_leaks(const struct invocation *invocation)
{
    struct suppressions suppressions = {0};
    struct error error;
    int result = 0;
    for (size_t i = 0; result == 0 && i < options.suppression_files.count; i++)
        result = suppressions_read(&suppressions, options.suppression_files.items[i], &error);
    int status = result < 0 ? print_failure(&error) : report_leaks(invocation, &suppressions);
    suppressions_free(&suppressions);
    return status;
}

const struct command leaks_command = {
    .name = "leaks",
    .operands = "TARGET",
    .summary = "list the blocks that nothing points to any more",
    .description = "Stops a running process for a moment to scan its memory, or shows what run "
                   "--leaks found at exit. A leak is indirect if only other leaks point to it.",
    .options =
        (const struct command_option[]){
            {"limit", 'n', "N", .count = &options.limit, .given = &options.limit_given,
             .help = "show N stacks (default: 20; 0 for all)"},
            {"suppressions", .value = "FILE", .list = &options.suppression_files,
             .help = "overlook the leaks that match a leak:PATTERN line of FILE"},
            {0},
        },
    .shared_options = REPORT_OPTIONS,
    .run = run_leaks,
};
