/* Collectors: times their collections and keeps the spreads of pauses and resident sizes. */
#include "api/area.h"
#include "api/resident.h"

#include <string.h>

struct heapwire_collector {
    bool collecting, paused, measured; /* in the present collection */
    uint64_t start_time;
    uint64_t peak_resident;
};

static struct heapwire_collector collectors[MAX_COLLECTORS];

int heapwire_collector_new(const char *name, struct heapwire_collector **out)
{
    if (!out)
        return library_missing("out");
    *out = NULL;
    int status = check_name(name);
    if (status)
        return status;
    library_lock();
    int index = area_add_collector(name);
    library_unlock();
    if (index < 0)
        return index;
    *out = &collectors[index];
    return 0;
}

static struct shared_collector *shared_part(const struct heapwire_collector *collector)
{
    const struct area *area = area_current();
    return area ? &area->shared->collectors[collector - collectors] : NULL;
}

static void spread_add(struct shared_collector *shared, struct profile_spread *spread,
                       uint64_t value)
{
    shared->version++;
    spread->minimum = spread->count ? MIN(spread->minimum, value) : value;
    spread->maximum = MAX(spread->maximum, value);
    spread->sum += value;
    spread->classes[value ? 64 - __builtin_clzll(value) : 0]++;
    spread->count++;
    shared->version++;
}

void heapwire_collection_started(struct heapwire_collector *collector)
{
    if (collector)
        *collector = (struct heapwire_collector){.collecting = true,
                                                 .start_time = clock_now(CLOCK_MONOTONIC)};
}

void heapwire_collection_paused(struct heapwire_collector *collector, uint64_t nanoseconds)
{
    struct shared_collector *shared = collector ? shared_part(collector) : NULL;
    if (!shared)
        return;
    collector->paused = true;
    spread_add(shared, &shared->pauses, nanoseconds);
}

int heapwire_collection_measure(struct heapwire_collector *collector,
                                const struct heapwire_range *ranges, size_t count,
                                uint64_t *resident_bytes)
{
    if (!collector || (count && !ranges))
        return library_missing(collector ? "ranges" : "collector");
    if (!collector->collecting)
        return library_fail(EINVAL, "resident memory is measured during a collection");
    struct resident_size size;
    int status = resident_measure(ranges, count, &size);
    if (status)
        return library_fail(-status, "cannot measure the ranges: %s", strerrordesc_np(-status));
    for (size_t i = 0; i < size.bad_ranges; i++)
        tracker->count_loss(LOSS_BAD_RANGE);
    collector->measured = true;
    collector->peak_resident = MAX(collector->peak_resident, size.bytes);
    if (resident_bytes)
        *resident_bytes = size.bytes;
    return 0;
}

void heapwire_collection_ended(struct heapwire_collector *collector)
{
    if (!collector || !collector->collecting)
        return;
    collector->collecting = false;
    if (!collector->paused)
        heapwire_collection_paused(collector, clock_now(CLOCK_MONOTONIC) - collector->start_time);
    struct shared_collector *shared = shared_part(collector);
    if (!shared)
        return;
    if (collector->measured)
        spread_add(shared, &shared->resident, collector->peak_resident);
    area_current()->shared->collections_ended++;
}
