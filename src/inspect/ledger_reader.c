/* The quick questions about a ledger, and the changes that a client may make to it. */
#include "inspect/ledger_access.h"

#include <stdio.h>
#include <string.h>

static struct table_view thread_table(struct ledger_reader *reader)
{
    return ledger_table(reader, TABLE_THREADS, sizeof(uint64_t));
}

static uint32_t heap_count(const struct ledger_reader *reader)
{
    uint32_t count = reader->header->heap_count;
    return MIN(count, MAX_HEAPS);
}

const struct ledger_identity *ledger_identity(const struct ledger_reader *reader)
{
    return &reader->identity;
}

static void add_usage(struct ledger_reader *reader, uint32_t heap, struct ledger_heap_summary *out)
{
    struct table_view threads = thread_table(reader);
    const struct ledger_thread *thread;
    for (uint32_t id = 1; (thread = ledger_thread(reader, &threads, id)); id++) {
        const struct ledger_usage *usage = &thread->usage[heap];
        out->allocated_bytes += usage->allocated_bytes;
        out->temporary += usage->temporary;
        out->live_bytes += (uint64_t)usage->live_bytes;
        out->live_objects += (uint64_t)usage->live_objects;
    }
    out->live_bytes = at_least_zero(out->live_bytes);
    out->live_objects = at_least_zero(out->live_objects);
}

bool ledger_heap_summary(struct ledger_reader *reader, uint32_t index,
                         struct ledger_heap_summary *out)
{
    if (index >= heap_count(reader) || !reader->header->heaps[index].name[0])
        return false;
    const struct ledger_heap *heap = &reader->header->heaps[index];
    /* Most programs map nothing themselves, and need no row for it. */
    if (index == HEAP_MMAP && !heap->peak_bytes)
        return false;

    uint32_t backing = heap->backing, mode = heap->control.mode;
    *out = (struct ledger_heap_summary){
        .backing = MIN(backing, BACKED_BY_MMAP),
        .estimated = heap->estimated,
        .incomplete = heap->has_gaps,
        .sampling = {.mode = MIN(mode, HEAP_OFF),
                     .interval = heap->control.interval,
                     .samples = heap->samples,
                     .samples_freed = heap->samples_freed,
                     .interval_sum = heap->interval_sum,
                     .depth_sum = heap->depth_sum},
    };
    memcpy(out->name, heap->name, sizeof out->name - 1);
    add_usage(reader, index, out);
    uint64_t peak = at_least_zero(heap->peak_bytes),
             recent = at_least_zero(heap->recent_peak_bytes);
    out->peak_bytes = MAX(peak, out->live_bytes);
    out->recent_peak_bytes = MAX(recent, out->live_bytes);
    return true;
}

uint64_t ledger_count_allocations(struct ledger_reader *reader, uint32_t heap,
                                  uint64_t by_size[SIZE_CLASSES])
{
    struct ledger_usage sum = {0};
    struct table_view threads = thread_table(reader);
    const struct ledger_thread *thread;
    for (uint32_t id = 1; (thread = ledger_thread(reader, &threads, id)); id++)
        for (unsigned size_class = 0; size_class < SIZE_CLASSES; size_class++)
            sum.size_counts[size_class] += thread->usage[heap].size_counts[size_class];
    if (by_size)
        memcpy(by_size, sum.size_counts, sizeof sum.size_counts);
    return usage_allocations(&sum);
}

void ledger_restart_recent_peak(struct ledger_reader *reader, uint32_t heap)
{
    if (heap < MAX_HEAPS) {
        reader->header->heaps[heap].recent_peak_bytes = 0;
        reader->header->heaps[heap].watermark = 0;
    }
}

void ledger_set_mode(struct ledger_reader *reader, uint32_t heap, enum heap_mode mode,
                     uint64_t interval)
{
    /* Mappings are too few to be worth sampling, and can be cut, which samples cannot. */
    if (heap < MAX_HEAPS && !(heap == HEAP_MMAP && mode == HEAP_SAMPLED))
        ledger_switch_heap(reader->header, heap, mode, interval);
}

void ledger_reset_statistics(struct ledger_reader *reader, uint32_t index)
{
    if (index < MAX_HEAPS) {
        struct ledger_heap *heap = &reader->header->heaps[index];
        heap->samples = heap->samples_freed = heap->interval_sum = heap->depth_sum = 0;
    }
}

void ledger_set_capacity(struct ledger_reader *reader, enum record_list list, uint32_t capacity)
{
    ledger_resize_list(reader->header, list, capacity);
}

uint32_t ledger_capacity(struct ledger_reader *reader, enum record_list list)
{
    uint32_t capacity = reader->header->lists[list].capacity;
    return MIN(capacity, MAX_LIST_CAPACITY);
}

uint32_t ledger_thread_count(struct ledger_reader *reader)
{
    uint32_t count = thread_table(reader).count;
    return count ? MIN(count - 1, MAX_THREADS) : 0;
}

bool ledger_thread_summary(struct ledger_reader *reader, uint32_t id,
                           struct ledger_thread_summary *out)
{
    struct table_view threads = thread_table(reader);
    const struct ledger_thread *thread = ledger_thread(reader, &threads, id);
    if (!thread)
        return false;
    uint64_t allocations = -thread->inherited_allocations, bytes = -thread->inherited_bytes;
    for (uint32_t heap = 0; heap < heap_count(reader); heap++) {
        if (heap != HEAP_MMAP) {
            allocations += usage_allocations(&thread->usage[heap]);
            bytes += thread->usage[heap].allocated_bytes;
        }
    }
    *out = (struct ledger_thread_summary){.tid = thread->tid,
                                          .ended = thread->ended,
                                          .reallocating = thread->reallocating,
                                          .thread_pointer = thread->thread_pointer,
                                          .allocations = at_least_zero(allocations),
                                          .allocated_bytes = at_least_zero(bytes)};
    return true;
}

uint32_t ledger_module_count(struct ledger_reader *reader)
{
    uint32_t count = ledger_table(reader, TABLE_MODULES, sizeof(struct ledger_module)).count;
    return count ? count - 1 : 0;
}

bool ledger_module_summary(struct ledger_reader *reader, uint32_t id,
                           struct ledger_module_summary *out)
{
    struct table_view modules = ledger_table(reader, TABLE_MODULES, sizeof(struct ledger_module));
    if (!id || id >= modules.count)
        return false;
    const struct ledger_module module = *(const struct ledger_module *)table_at(&modules, id);
    struct text_view path = ledger_text(reader, module.path);
    snprintf(out->path, sizeof out->path, "%.*s", (int)path.first_size, path.first);
    out->build_id[0] = '\0';
    for (size_t index = 0; index < MIN(module.build_id_size, sizeof module.build_id); index++)
        snprintf(out->build_id + 2 * index, sizeof "ff", "%02x", module.build_id[index]);
    out->bias = module.bias;
    out->start = module.start;
    out->end = module.end;
    return true;
}

uint64_t ledger_allocator_address(struct ledger_reader *reader)
{
    return reader->header->allocator_address;
}

uint64_t ledger_runtime_offset(struct ledger_reader *reader)
{
    return reader->header->runtime_offset;
}
