#include "profile/merge.h"

#include "base/map.h"
#include "profile/select.h"

#include <errno.h>

static int compare_sites(const void *left, const void *right)
{
    const struct profile_site *a = left, *b = right;
    return ORDER(map_pair(a->stack, a->type), map_pair(b->stack, b->type));
}

static int compare_leaks(const void *left, const void *right)
{
    const struct profile_leak *a = left, *b = right;
    return a->owner != b->owner ? ORDER(a->owner, b->owner)
                                : ORDER(map_pair(a->stack, a->type), map_pair(b->stack, b->type));
}

static void combine_sites(struct profile_heap *heap)
{
    vec_sort(&heap->sites, compare_sites);
    size_t kept = 0;
    VEC_EACH (site, &heap->sites) {
        if (kept && compare_sites(&heap->sites.items[kept - 1], site) == 0)
            add_measures(heap->sites.items[kept - 1].values, site->values);
        else
            heap->sites.items[kept++] = *site;
    }
    heap->sites.count = kept;
}

static void combine_leaks(struct profile_heap *heap)
{
    vec_sort(&heap->leaks, compare_leaks);
    size_t kept = 0;
    VEC_EACH (leak, &heap->leaks) {
        if (!kept || compare_leaks(&heap->leaks.items[kept - 1], leak) != 0) {
            heap->leaks.items[kept++] = *leak;
            continue;
        }
        struct profile_leak *sum = &heap->leaks.items[kept - 1];
        sum->direct_objects += leak->direct_objects;
        sum->direct_bytes += leak->direct_bytes;
        sum->indirect_objects += leak->indirect_objects;
        sum->indirect_bytes += leak->indirect_bytes;
    }
    heap->leaks.count = kept;
}

void heap_combine_rows(struct profile_heap *heap)
{
    combine_sites(heap);
    combine_leaks(heap);
}

/* Live and peak figures belong to one moment in one process, so they do not add up. */
static void add_allocations(uint64_t sums[MEASURES], const uint64_t values[MEASURES])
{
    sums[MEASURE_TOTAL] += values[MEASURE_TOTAL];
    sums[MEASURE_COUNT] += values[MEASURE_COUNT];
    sums[MEASURE_TEMPORARY] += values[MEASURE_TEMPORARY];
}

static bool fold_heap(struct profile_heap *into, const struct profile_heap *from)
{
    add_allocations(into->totals, from->totals);
    for (size_t bits = 0; bits < SIZE_CLASSES; bits++)
        into->size_counts[bits] += from->size_counts[bits];
    into->estimated |= from->estimated;
    into->sampling.samples += from->sampling.samples;
    into->sampling.samples_freed += from->sampling.samples_freed;
    into->sampling.interval_sum += from->sampling.interval_sum;
    into->sampling.depth_sum += from->sampling.depth_sum;
    into->scanned |= from->scanned;
    into->scan_problem = into->scan_problem ? into->scan_problem : from->scan_problem;
    into->suppressed_objects += from->suppressed_objects;
    into->suppressed_bytes += from->suppressed_bytes;

    VEC_EACH (site, &from->sites) {
        if (!vec_push(&into->sites,
                      (struct profile_site){.stack = site->stack, .type = site->type}))
            return false;
        add_allocations(vec_last(&into->sites)->values, site->values);
    }
    VEC_EACH (leak, &from->leaks)
        if (!vec_push(&into->leaks, *leak))
            return false;
    return true;
}

static struct profile_heap *heap_like(struct profile_process *process,
                                      const struct profile_heap *model)
{
    VEC_EACH (heap, &process->heaps)
        if (heap->name == model->name)
            return heap;
    struct profile_heap fresh = {.id = model->id, .name = model->name, .backing = model->backing};
    return vec_push(&process->heaps, fresh) ? vec_last(&process->heaps) : NULL;
}

/* Releases `from`. */
static bool fold_process(struct profile_process *into, struct profile_process *from)
{
    if (process_peak(from) > process_peak(into)) {
        struct profile_process smaller = *into;
        *into = *from;
        *from = smaller;
    }
    into->merged += from->merged + 1;
    into->forked |= from->forked;
    into->problem = into->problem ? into->problem : from->problem;
    into->peak_rss_bytes = MAX(into->peak_rss_bytes, from->peak_rss_bytes);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        into->losses[loss] += from->losses[loss];
    bool fine = true;
    VEC_EACH (heap, &from->heaps) {
        struct profile_heap *sum = heap_like(into, heap);
        fine = fine && sum && fold_heap(sum, heap);
    }
    profile_process_free(from);
    return fine;
}

enum fate {
    UNCHANGED,
    GROWN,
    FOLDED_AWAY
};

struct candidate {
    struct profile_process *process;
    uint64_t peak;
};

/* Entries that are already merged come last, so that they never use up `keep`. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (!a->process->merged != !b->process->merged)
        return a->process->merged ? 1 : -1;
    return a->peak != b->peak ? ORDER(b->peak, a->peak) : ORDER(a->process, b->process);
}

static bool fold_surplus(struct profile *profile, size_t keep, uint8_t *fates)
{
    struct profile_process *processes = profile->processes.items;
    VEC(struct candidate) ended = {0};
    struct map by_name = {0};
    bool fine = true;
    VEC_EACH (process, &profile->processes)
        if (process->state != PROCESS_RUNNING)
            fine = fine && vec_push(&ended, (struct candidate){process, process_peak(process)});
    vec_sort(&ended, compare_candidates);

    for (size_t i = 0; fine && i < ended.count; i++) {
        struct profile_process *process = ended.items[i].process;
        if (i < keep && !process->merged)
            continue;
        uint32_t *entry = map_slot(&by_name, process->name);
        if (!entry) {
            fine = false;
        } else if (!*entry) {
            *entry = (uint32_t)(process - processes) + 1;
        } else {
            fine = fold_process(&processes[*entry - 1], process);
            fates[*entry - 1] = GROWN;
            fates[process - processes] = FOLDED_AWAY;
        }
    }
    vec_free(&ended);
    map_free(&by_name);
    return fine;
}

int profile_merge_ended(struct profile *profile, size_t keep)
{
    uint8_t *fates = calloc(profile->processes.count + 1, sizeof *fates);
    if (!fates)
        return -ENOMEM;
    bool fine = fold_surplus(profile, keep, fates);
    size_t kept = 0;
    for (size_t i = 0; i < profile->processes.count; i++) {
        struct profile_process *process = &profile->processes.items[i];
        for (size_t heap = 0; fates[i] == GROWN && heap < process->heaps.count; heap++)
            heap_combine_rows(&process->heaps.items[heap]);
        if (fates[i] != FOLDED_AWAY)
            profile->processes.items[kept++] = *process;
    }
    profile->processes.count = kept;
    free(fates);
    return fine ? 0 : -ENOMEM;
}
