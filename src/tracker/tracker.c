/* The table that a runtime's library calls: checks its arguments, and enters the tracker. */
#include "tracker/tracker.h"

#include "tracker/block_table.h"
#include "tracker/names.h"
#include "tracker/record.h"
#include "tracker/system.h"

#include <errno.h>

static bool is_named_heap(uint32_t heap)
{
    return heap > HEAP_MMAP && heap < MAX_HEAPS && heap < load_relaxed(&LEDGER->heap_count);
}

ALWAYS_INLINE struct thread *enter_heap(uint32_t heap)
{
    return is_named_heap(heap) ? thread_enter() : NULL;
}

static void api_count_loss(enum tracker_loss loss)
{
    if (loss < LOSS_COUNT && thread_attach())
        count_loss(loss);
}

static int api_heap_new(const char *name, enum heap_backing backing, enum heap_mode mode,
                        uint64_t interval)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return -ENODEV;
    int heap = life_add_heap(name, backing, mode, interval);
    thread_leave(thread);
    return heap;
}

static int api_intern_frame(const char *function, const char *file, uint32_t line)
{
    return thread_attach() ? name_intern(function, file ? file : "", line) : -ENODEV;
}

static int api_intern_type(const char *name)
{
    return api_intern_frame(name, "", 0);
}

static const struct heap_control *api_control(uint32_t heap)
{
    return heap < MAX_HEAPS ? &LEDGER->heaps[heap].control : NULL;
}

static void api_set_mode(uint32_t heap, enum heap_mode mode, uint64_t interval)
{
    if (heap < MAX_HEAPS && thread_attach())
        ledger_switch_heap(LEDGER, heap, mode, interval);
}

/* Once a heap that is off has lost its last block, the runtime can stop telling us of it. */
static void rest_if_idle(uint32_t heap)
{
    struct heap_control *control = &LEDGER->heaps[heap].control;
    if (unlikely(load_relaxed(&control->mode) == HEAP_OFF) && !block_table_count(heap)) {
        control->in_use = false;
        if (control->mode != HEAP_OFF || block_table_count(heap))
            control->in_use = true;
    }
}

static bool api_wants(uint32_t heap, size_t size)
{
    struct thread *thread = enter_heap(heap);
    if (!thread) {
        if (is_named_heap(heap))
            record_missed();
        else
            api_count_loss(LOSS_BAD_RANGE);
        return false;
    }
    bool wanted = record_wants(thread, heap, size);
    if (!wanted)
        rest_if_idle(heap);
    thread_leave(thread);
    return wanted;
}

static bool is_well_formed(const struct allocation *allocation)
{
    uint32_t last_name = names_count();
    bool known = allocation->type <= last_name;
    for (size_t index = 0; index < allocation->frame_count; index++)
        known &= allocation->frames[index] - 1 < last_name;
    return known && allocation->block && !(allocation->size >> ADDRESS_BITS);
}

static void api_record(uint32_t heap, const struct allocation *allocation)
{
    struct thread *thread = enter_heap(heap);
    if (!thread)
        return;
    if (is_well_formed(allocation))
        record_allocation(thread, heap, allocation);
    else
        count_loss(LOSS_BAD_RANGE);
    /* It may have been switched off, and found empty, since `wants`. */
    if (unlikely(!LEDGER->heaps[heap].control.in_use))
        LEDGER->heaps[heap].control.in_use = true;
    thread_leave(thread);
}

static void api_freed(uint32_t heap, const void *block)
{
    if (!block || !is_named_heap(heap) ||
        (LEDGER->heaps[heap].has_gaps && block_table_rules_out(heap, block)))
        return;
    record_free(heap, block);
    if (is_tracking())
        rest_if_idle(heap);
}

static size_t api_bytes_until_wanted(uint32_t heap)
{
    struct thread *thread = enter_heap(heap);
    if (!thread)
        return SIZE_MAX;
    size_t bytes = record_bytes_until_wanted(thread, heap);
    thread_leave(thread);
    return bytes;
}

static void api_passed(uint32_t heap, size_t bytes)
{
    struct thread *thread = enter_heap(heap);
    if (thread) {
        record_passed(thread, heap, bytes);
        thread_leave(thread);
    }
}

static void apply_sweep(struct thread *thread, uint32_t heap, struct ledger_entry *entries,
                        const void **places, size_t count)
{
    /* All leave before any arrives: one block may move to where another was. */
    for (size_t index = 0; index < count; index++) {
        struct ledger_entry *entry = &entries[index];
        if ((uintptr_t)places[index] == entry->address ||
            !block_table_take(heap, entry->address, entry))
            places[index] = NULL;
        else if (!places[index])
            record_dead(thread, heap, entry);
    }
    for (size_t index = 0; index < count; index++) {
        struct ledger_entry *entry = &entries[index];
        entry->address = (uintptr_t)places[index];
        if (entry->address && !record_put(thread, heap, entry))
            account_release(thread, heap, entry->tally, entry->objects, entry->bytes);
    }
}

static void api_sweep(uint32_t heap, block_locator *locate, void *context)
{
    struct thread *thread = enter_heap(heap);
    if (!thread)
        return;
    size_t count = block_table_count(heap);
    size_t scratch_size = count * (sizeof(struct ledger_entry) + sizeof(void *));
    struct ledger_entry *entries = count ? map_private(NULL, scratch_size) : NULL;
    if (entries)
        count = block_table_copy(heap, entries, count);
    else if (count)
        count_loss(LOSS_NO_ROOM);
    thread->heaps[heap].last_block = 0;
    thread_leave(thread);
    if (!entries)
        return;

    /* Outside the tracker, so that the runtime may call malloc. */
    const void **places = (const void **)(entries + count);
    for (size_t index = 0; index < count; index++)
        places[index] = locate(context, (const void *)entries[index].address);

    thread = thread_enter();
    if (thread) {
        apply_sweep(thread, heap, entries, places, count);
        thread_leave(thread);
    }
    system_call(SYS_munmap, entries, scratch_size);
}

static void api_mute_lists(bool muted)
{
    struct thread *thread = thread_enter();
    if (thread) {
        thread->muted = muted;
        thread_leave(thread);
    }
}

static void *api_share(size_t size, uint64_t *offset)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return NULL;
    void *memory = storage_allocate(size, offset);
    thread_leave(thread);
    return memory;
}

static void api_set_runtime_offset(uint64_t offset)
{
    if (thread_attach())
        LEDGER->runtime_offset = offset;
}

static uint32_t api_ledger_number(void)
{
    return thread_attach() ? life.ledger_number : 0;
}

static void *api_view(size_t size)
{
    return thread_attach() ? storage_view(size) : NULL;
}

const struct tracker_api tracker_api = {
    .heap_new = api_heap_new,
    .intern_type = api_intern_type,
    .intern_frame = api_intern_frame,
    .control = api_control,
    .set_mode = api_set_mode,
    .wants = api_wants,
    .record = api_record,
    .freed = api_freed,
    .bytes_until_wanted = api_bytes_until_wanted,
    .passed = api_passed,
    .sweep = api_sweep,
    .mute_lists = api_mute_lists,
    .count_loss = api_count_loss,
    .share = api_share,
    .set_runtime_offset = api_set_runtime_offset,
    .ledger_number = api_ledger_number,
    .view = api_view,
};
