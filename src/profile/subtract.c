#include "profile/subtract.h"

#include "base/map.h"
#include "profile/merge.h"

#include <errno.h>
#include <string.h>

static bool subtract_heap(struct profile_heap *heap, const struct profile_heap *earlier)
{
    struct map numbers = {0};
    size_t count = heap->sites.count;
    bool complete = vec_reserve(&heap->sites, count + earlier->sites.count);
    heap->sites.count = 0;
    for (size_t i = 0; complete && i < count + earlier->sites.count; i++) {
        struct profile_site site =
            i < count ? heap->sites.items[i] : earlier->sites.items[i - count];
        uint32_t *number = map_slot(&numbers, map_pair(site.stack, site.type));
        if (!(complete = number))
            break;
        if (!*number) {
            heap->sites.items[heap->sites.count] =
                (struct profile_site){site.stack, site.type, {0}};
            *number = ++heap->sites.count;
        }
        uint64_t *values = heap->sites.items[*number - 1].values;
        for (size_t measure = 0; measure < MEASURES; measure++)
            values[measure] += i < count ? site.values[measure] : -site.values[measure];
    }
    map_free(&numbers);

    static const uint64_t unchanged[MEASURES];
    count = 0;
    VEC_EACH (site, &heap->sites)
        if (memcmp(site->values, unchanged, sizeof unchanged) != 0)
            heap->sites.items[count++] = *site;
    heap->sites.count = count;
    return complete;
}

static const struct profile_process *find_image(const struct profile *profile,
                                                const struct profile_process *wanted)
{
    VEC_EACH (process, &profile->processes)
        if (process->pid == wanted->pid && process->start_time == wanted->start_time)
            return process;
    return NULL;
}

int profile_subtract(struct profile *profile, const struct profile *earlier, uint64_t span)
{
    for (size_t i = 0, count = profile->processes.count; i < count; i++) {
        const struct profile_process *before = find_image(earlier, &profile->processes.items[i]);
        profile->processes.items[i].duration = span;
        if (!before)
            continue;
        /* The copy has the same stacks under this profile's ids. Left with no sites, it adds no
         * samples of its own. */
        struct profile_process *copy = profile_copy_process(profile, earlier, before);
        if (!copy)
            return -ENOMEM;
        struct profile_process *process = &profile->processes.items[i];
        copy->duration = span;
        for (size_t heap = 0; heap < copy->heaps.count; heap++) {
            if (heap < process->heaps.count &&
                !subtract_heap(&process->heaps.items[heap], &copy->heaps.items[heap]))
                return -ENOMEM;
            vec_free(&copy->heaps.items[heap].sites);
        }
    }
    return 0;
}
