/* Everything about a process but its stacks, as JSON. */
#include "cli/info.h"

#include "profile/notes.h"

static const char *const mode_names[] = {
    [HEAP_EXACT] = "exact", [HEAP_SAMPLED] = "sampled", [HEAP_OFF] = "off"};
static const char *const backing_names[] = {
    [BACKED_BY_SYSTEM] = "system", [BACKED_BY_MALLOC] = "malloc", [BACKED_BY_MMAP] = "mmap"};
static const char *const state_names[] = {[PROCESS_RUNNING] = "running",
                                          [PROCESS_EXITED] = "exited",
                                          [PROCESS_KILLED] = "killed",
                                          [PROCESS_REPLACED] = "replaced"};

static json_t *json_histogram(const uint64_t classes[SIZE_CLASSES])
{
    json_t *rows = json_array();
    for (size_t bits = 0; bits < SIZE_CLASSES; bits++) {
        uint64_t from = bits ? UINT64_C(1) << (bits - 1) : 0;
        if (classes[bits])
            json_array_append_new(rows, json_pack("{so so so}", "from", json_count(from), "to",
                                                  json_count(from ? from * 2 - 1 : 0), "count",
                                                  json_count(classes[bits])));
    }
    return rows;
}

static void put_heap(json_t *object, const struct profile *profile, const struct profile_heap *heap)
{
    const struct profile_sampling *sampling = &heap->sampling;
    uint64_t samples = MAX(sampling->samples, 1);
    json_put_measures(object, heap->totals);
    json_put_count(object, "peak_error_bytes", heap->peak_error);
    json_put(object, "estimated", json_boolean(heap->estimated));
    json_put(object, "mode", json_string(mode_names[sampling->mode]));
    json_put_count(object, "sample_interval", sampling->interval);
    json_put_count(object, "samples", sampling->samples);
    json_put_count(object, "samples_freed", sampling->samples_freed);
    json_put_count(object, "mean_interval", sampling->interval_sum / samples);
    json_put(object, "mean_depth", json_real((double)sampling->depth_sum / (double)samples));
    if (heap->scanned) {
        json_put_count(object, "leaked_objects", heap_leak_total(heap).objects);
        json_put_count(object, "leaked_bytes", heap_leak_total(heap).bytes);
    }
    json_put_string(object, "not_scanned", profile, heap->scan_problem);
}

static json_t *json_heaps(const struct view *view)
{
    json_t *heaps = json_array();
    VEC_EACH (heap, &view->process->heaps) {
        json_t *object = json_pack("{so ss ss}", "id", json_count(heap->id), "name",
                                   profile_text(view->profile, heap->name), "backed_by",
                                   backing_names[heap->backing]);
        put_heap(object, view->profile, heap);
        json_put(object, "sizes", json_histogram(heap->size_counts));
        json_array_append_new(heaps, object);
    }
    return heaps;
}

static json_t *json_spread(const struct profile_spread *spread)
{
    json_t *object = json_object();
    json_put_count(object, "count", spread->count);
    json_put_count(object, "sum", spread->sum);
    json_put_count(object, "mean", spread->sum / MAX(spread->count, 1));
    json_put_count(object, "minimum", spread->count ? spread->minimum : 0);
    json_put_count(object, "maximum", spread->maximum);
    json_put(object, "histogram", json_histogram(spread->classes));
    return object;
}

static json_t *json_collectors(const struct view *view)
{
    json_t *collectors = json_array();
    VEC_EACH (collector, &view->process->collectors)
        json_array_append_new(collectors,
                              json_pack("{ss so so}", "name",
                                        profile_text(view->profile, collector->name), "pause_ns",
                                        json_spread(&collector->pauses), "resident_bytes",
                                        json_spread(&collector->resident)));
    return collectors;
}

static json_t *json_residency(const struct view *view)
{
    json_t *rows = json_array();
    VEC_EACH (share, &view->process->residency)
        json_array_append_new(rows,
                              json_pack("{ss so}", "name", profile_text(view->profile, share->name),
                                        "bytes", json_count(share->bytes)));
    return rows;
}

static void put_process(json_t *object, const struct profile *profile,
                        const struct profile_process *process)
{
    json_put_count(object, "parent_pid", process->parent_pid);
    json_put_string(object, "command", profile, process->command);
    json_put(object, "state", json_string(state_names[process->state]));
    if (process->state == PROCESS_KILLED ||
        (process->state == PROCESS_EXITED && process->status >= 0))
        json_put(object, process->state == PROCESS_KILLED ? "signal" : "status",
                 json_integer(process->status));
    json_put(object, "forked", json_boolean(process->forked));
    json_put_count(object, "merged", process->merged);
    json_put_string(object, "problem", profile, process->problem);
    json_put_count(object, "start_time_ns", process->start_time);
    json_put_count(object, "duration_ns", process->duration);
    json_put_count(object, "rss_bytes", process->rss_bytes);
    json_put_count(object, "peak_rss_bytes", process->peak_rss_bytes);
}

static json_t *json_processes(const struct profile *profile)
{
    json_t *processes = json_array();
    VEC_EACH (process, &profile->processes) {
        json_t *object = json_pack("{so ss}", "pid", json_count(process->pid), "name",
                                   profile_text(profile, process->name));
        put_process(object, profile, process);
        const struct profile_heap *heap = process_default_heap(process);
        if (heap)
            json_put_measures(object, heap->totals);
        json_array_append_new(processes, object);
    }
    return processes;
}

json_t *json_info(const struct view *view)
{
    json_t *object = json_view(view), *losses = json_object();
    put_heap(object, view->profile, view->heap);
    put_process(object, view->profile, view->process);
    json_put(object, "lower_bound", json_boolean(view->process->lower_bound));
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        json_put_count(losses, loss_wordings[loss].key, view->process->losses[loss]);
    json_put(object, "losses", losses);
    json_put(object, "residency", json_residency(view));
    json_put(object, "heaps", json_heaps(view));
    json_put(object, "collectors", json_collectors(view));
    json_put(object, "processes", json_processes(view->profile));
    return object;
}
