#include "cli/scanned.h"

#include "cli/describe.h"

/* An image that exec replaced is never scanned, but the last one under its pid is. */
static const struct profile_process *last_image(const struct view *view)
{
    const struct profile_process *image = view->process;
    VEC_EACH (process, &view->profile->processes) {
        if (image->state == PROCESS_REPLACED && process->pid == image->pid &&
            process->start_time > image->start_time && process->heaps.count)
            image = process;
    }
    return image;
}

static void turn_to_scan(struct view *view)
{
    const struct profile_process *process = last_image(view);
    VEC_EACH (heap, &process->heaps) {
        if (heap->scanned || heap->scan_problem) {
            view->process = process;
            view->heap = heap;
            return;
        }
    }
}

static int find_scan(struct subject *subject, struct error *error)
{
    struct view *view = &subject->view;
    if (!view->heap->scanned && !subject->selection.heap)
        turn_to_scan(view);
    if (view->heap->scanned)
        return 0;

    const char *reason = profile_text(view->profile, view->heap->scan_problem);
    return error_set(error, ENODATA, "the %s heap of %s (pid %u) was not scanned: %s",
                     profile_text(view->profile, view->heap->name),
                     profile_text(view->profile, view->process->name), view->process->pid,
                     *reason ? reason
                             : "that takes a running heapwire process, or malloc in a profile from "
                               "heapwire run --leaks");
}

bool subject_open_scanned(struct subject *subject, const struct invocation *invocation,
                          struct profile_request request)
{
    struct error error;
    if (!subject_connect(subject, invocation, invocation->operands[0]))
        return false;
    if (subject_load(subject, request, &error) == 0 && find_scan(subject, &error) == 0)
        return true;
    print_failure(&error);
    subject_close(subject);
    return false;
}

struct amount_text format_amount(uint64_t bytes, uint64_t objects)
{
    struct amount_text amount;
    snprintf(amount.text, sizeof amount.text, "%s in %s", format_size(bytes).text,
             format_objects(objects).text);
    return amount;
}

json_t *json_scan(const struct view *view)
{
    json_t *report = json_view(view);
    struct leak_total total = heap_leak_total(view->heap);
    json_put_count(report, "leaked_objects", total.objects);
    json_put_count(report, "leaked_bytes", total.bytes);
    json_put_count(report, "pause_ns", view->heap->scan_pause);
    return report;
}

void print_scan_notes(const struct view *view)
{
    print_line(stdout, STYLE_DIM, "The scan stopped the process for %s.",
               format_duration(view->heap->scan_pause).text);
    print_notes(stdout, view);
}
