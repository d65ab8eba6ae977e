#include "profile/select.h"

#include "base/text.h"

#include <stdio.h>
#include <strings.h>

enum {
    MAX_LISTED = 8
};

const char *const measure_names[MEASURES + 1] = {
    [MEASURE_LIVE] = "live",           [MEASURE_PEAK] = "peak",
    [MEASURE_TOTAL] = "total",         [MEASURE_COUNT] = "count",
    [MEASURE_TEMPORARY] = "temporary", [MEASURE_LIVE_OBJECTS] = "objects",
};

const char *const measure_keys[MEASURES] = {
    [MEASURE_LIVE] = "live_bytes",
    [MEASURE_PEAK] = "peak_bytes",
    [MEASURE_TOTAL] = "allocated_bytes",
    [MEASURE_COUNT] = "allocations",
    [MEASURE_TEMPORARY] = "temporary_allocations",
    [MEASURE_LIVE_OBJECTS] = "live_objects",
};

bool heap_is_used(const struct profile_heap *heap)
{
    for (size_t measure = 0; measure < MEASURES; measure++)
        if (heap->totals[measure])
            return true;
    return false;
}

struct leak_total heap_leak_total(const struct profile_heap *heap)
{
    struct leak_total total = {0};
    VEC_EACH (leak, &heap->leaks) {
        total.objects += leak->direct_objects + leak->indirect_objects;
        total.bytes += leak->direct_bytes + leak->indirect_bytes;
    }
    return total;
}

/* Other tools' profiles have no peak. */
static uint64_t heap_size(const struct profile_heap *heap)
{
    return heap ? MAX(heap->totals[MEASURE_PEAK], heap->totals[MEASURE_LIVE]) : 0;
}

uint64_t process_peak(const struct profile_process *process)
{
    return heap_size(process_default_heap(process));
}

const struct profile_heap *process_default_heap(const struct profile_process *process)
{
    const struct profile_heap *best = process->heaps.count ? process->heaps.items : NULL;
    if (best && best->id == HEAP_MALLOC + 1 && heap_is_used(best))
        return best;
    VEC_EACH (heap, &process->heaps)
        if (heap->id != HEAP_MMAP + 1 && heap_size(heap) > heap_size(best))
            best = heap;
    return best;
}

const struct profile_heap *process_find_heap(const struct profile *profile,
                                             const struct profile_process *process,
                                             const char *name)
{
    if (!name)
        return process_default_heap(process);
    const struct profile_heap *near = NULL;
    VEC_EACH (heap, &process->heaps) {
        const char *own = profile_text(profile, heap->name);
        char id[16];
        snprintf(id, sizeof id, "%u", heap->id);
        if (strcmp(own, name) == 0)
            return heap;
        if (strcasecmp(own, name) == 0 || strcmp(id, name) == 0)
            near = heap;
    }
    return near;
}

/* Among equals, a tracked process wins over an untracked one, and then the later image. */
static struct view best_view(const struct profile *profile, struct selection selection)
{
    struct view best = {.profile = profile};
    VEC_EACH (process, &profile->processes) {
        if (selection.pid && process->pid != selection.pid)
            continue;
        const struct profile_heap *heap = process_find_heap(profile, process, selection.heap);
        if (!best.heap || (heap && heap_size(heap) >= heap_size(best.heap)))
            best = (struct view){profile, process, heap};
    }
    return best;
}

const struct profile_process *profile_default_process(const struct profile *profile, uint32_t pid)
{
    return best_view(profile, (struct selection){.pid = pid}).process;
}

static int no_such_process(const struct profile *profile, uint32_t pid, struct error *error)
{
    if (!profile->processes.count)
        return error_set(error, ESRCH, "the profile holds no process");
    struct buffer list = {0};
    for (size_t i = 0; i < MIN(profile->processes.count, MAX_LISTED); i++)
        buffer_printf(&list, "%s%u (%s)", i ? ", " : "", profile->processes.items[i].pid,
                      profile_text(profile, profile->processes.items[i].name));
    error_describe(error, "no process %u in this profile, which has %s%s", pid, text_of(&list),
                   profile->processes.count > MAX_LISTED ? " and more" : "");
    buffer_free(&list);
    return -ESRCH;
}

static int no_such_heap(const struct view *view, const char *wanted, struct error *error)
{
    const struct profile_process *process = view->process;
    const char *name = profile_text(view->profile, process->name);
    if (!process->heaps.count)
        return error_set(error, ENODATA, "%s (pid %u) has no tracked heap%s%s", name, process->pid,
                         process->problem ? ": " : "",
                         profile_text(view->profile, process->problem));
    struct buffer list = {0};
    VEC_EACH (heap, &process->heaps)
        buffer_printf(&list, "%s%s", list.size ? ", " : "",
                      profile_text(view->profile, heap->name));
    error_describe(error, "%s (pid %u) has no heap named '%s', only %s", name, process->pid, wanted,
                   text_of(&list));
    buffer_free(&list);
    return -ENOENT;
}

int profile_select(const struct profile *profile, struct selection selection, struct view *view,
                   struct error *error)
{
    *view = best_view(profile, selection);
    if (!view->process)
        return no_such_process(profile, selection.pid, error);
    return view->heap ? 0 : no_such_heap(view, selection.heap, error);
}

enum measure view_default_measure(const struct view *view)
{
    uint64_t sums[MEASURES] = {0};
    VEC_EACH (site, &view->heap->sites)
        for (size_t measure = 0; measure < MEASURES; measure++)
            sums[measure] |= site->values[measure];

    if (view->process->state != PROCESS_RUNNING && sums[MEASURE_PEAK])
        return MEASURE_PEAK;
    return !sums[MEASURE_LIVE] && sums[MEASURE_TOTAL] ? MEASURE_TOTAL : MEASURE_LIVE;
}
