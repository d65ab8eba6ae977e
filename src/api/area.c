/* Makes the runtime area, and lists heaps and collectors in it. */
#include "api/area.h"

#include "api/heap.h"

#include <string.h>

static struct area area;
static _Atomic uint64_t made_for; /* the ledger's number plus one; 0 at first */

static char collector_names[MAX_COLLECTORS][RUNTIME_NAME_SIZE];
static uint32_t collector_count;

static void publish_heap(uint32_t index)
{
    const struct heapwire_heap_options *options = &heap_states[index].options;
    uint64_t offset;
    area.shared->heaps[index].can_collect = options->collect != NULL;
    if (options->visit && !area.streams[index]) {
        area.streams[index] = tracker->share(sizeof(struct visit_stream), &offset);
        area.shared->heaps[index].stream_offset = area.streams[index] ? offset : 0;
    }
}

static void publish_collectors(void)
{
    for (uint32_t i = area.shared->collector_count; i < collector_count; i++)
        memcpy(area.shared->collectors[i].name, collector_names[i], RUNTIME_NAME_SIZE);
    area.shared->collector_count = collector_count;
}

static bool is_current(void)
{
    return made_for == (uint64_t)tracker->ledger_number() + 1;
}

static bool make_current(void)
{
    if (is_current())
        return area.shared;
    uint64_t offset;
    area = (struct area){.shared = tracker->share(sizeof(struct runtime_area), &offset)};
    if (area.shared) {
        for (uint32_t index = 0; index < MAX_HEAPS; index++)
            if (heap_states[index].named)
                publish_heap(index);
        publish_collectors();
        tracker->set_runtime_offset(offset);
    }
    made_for = (uint64_t)tracker->ledger_number() + 1;
    return area.shared;
}

const struct area *area_current(void)
{
    if (!is_current()) {
        library_lock();
        make_current();
        library_unlock();
    }
    return area.shared ? &area : NULL;
}

void area_add_heap(uint32_t index)
{
    const struct heapwire_heap_options *options = &heap_states[index].options;
    if ((options->collect || options->visit) && make_current())
        publish_heap(index);
}

int area_add_collector(const char *name)
{
    for (uint32_t i = 0; i < collector_count; i++)
        if (strcmp(collector_names[i], name) == 0)
            return library_fail(EEXIST, "the collector name %s is taken", name);
    if (collector_count == MAX_COLLECTORS)
        return library_fail(ENOSPC, "a process has at most %d collectors", MAX_COLLECTORS);
    if (!make_current())
        return library_fail(ENOMEM, "the ledger has no room for a collector");
    memcpy(collector_names[collector_count], name, strlen(name) + 1);
    collector_count++;
    publish_collectors();
    return (int)collector_count - 1;
}
