/* Named heaps: making and switching them, and passing their blocks on to the tracker. */
#include "api/heap.h"

#include "api/area.h"

#include <string.h>

#define SAME_VALUE(a, b) _Static_assert((int)(a) == (int)(b), #a " is passed on as " #b)
SAME_VALUE(HEAPWIRE_EXACT, HEAP_EXACT);
SAME_VALUE(HEAPWIRE_SAMPLED, HEAP_SAMPLED);
SAME_VALUE(HEAPWIRE_OFF, HEAP_OFF);
SAME_VALUE(HEAPWIRE_BACKED_BY_OTHER, BACKED_BY_SYSTEM);
SAME_VALUE(HEAPWIRE_BACKED_BY_MALLOC, BACKED_BY_MALLOC);
SAME_VALUE(HEAPWIRE_BACKED_BY_MMAP, BACKED_BY_MMAP);
SAME_VALUE(HEAPWIRE_DEFAULT_INTERVAL, DEFAULT_SAMPLE_INTERVAL);

struct heap_state heap_states[MAX_HEAPS];

static struct heapwire_heap *handle_of(uint32_t index)
{
    return (struct heapwire_heap *)tracker->control(index);
}

static int check_options(const struct heapwire_heap_options *options)
{
    if ((unsigned)options->backing > HEAPWIRE_BACKED_BY_MMAP)
        return library_fail(EINVAL, "%d is not a heapwire_backing", options->backing);
    return check_reserved(options->reserved, COUNT_OF(options->reserved));
}

static int add_heap(const char *name, const struct heapwire_heap_options *options)
{
    enum heap_mode mode = options->sample_interval ? HEAP_SAMPLED : HEAP_EXACT;
    int index = tracker->heap_new(name, (enum heap_backing)options->backing,
                                  options->off ? HEAP_OFF : mode, options->sample_interval);
    if (index == -EEXIST)
        return library_fail(EEXIST, "the heap name %s is taken", name);
    if (index == -ENOSPC)
        return library_fail(ENOSPC, "a process has at most %d named heaps", MAX_HEAPS - 2);
    if (index < 0)
        return library_fail(-index, "cannot track this process: %s", strerrordesc_np(-index));
    heap_states[index].options = *options;
    heap_states[index].changes_told = tracker->control(index)->changes;
    heap_states[index].named = true;
    area_add_heap(index);
    return index;
}

int heapwire_heap_new(const char *name, const struct heapwire_heap_options *options,
                      struct heapwire_heap **out)
{
    static const struct heapwire_heap_options defaults;
    if (!out)
        return library_missing("out");
    *out = NULL;
    options = options ? options : &defaults;
    int status = check_name(name);
    if (status || (status = check_options(options)))
        return status;
    library_lock();
    int index = add_heap(name, options);
    library_unlock();
    if (index < 0)
        return index;
    *out = handle_of(index);
    return 0;
}

int heapwire_heap_find(const char *name, struct heapwire_heap **out)
{
    if (!out)
        return library_missing("out");
    *out = NULL;
    struct process *self;
    int status = check_name(name);
    if (status || (status = library_process(&self)))
        return status;
    for (uint32_t index = 0; index < MAX_HEAPS; index++) {
        struct ledger_heap_summary summary;
        if (ledger_heap_summary(self->reader, index, &summary) && strcmp(summary.name, name) == 0) {
            *out = handle_of(index);
            return 0;
        }
    }
    return library_fail(ENOENT, "there is no heap named %s", name);
}

int heapwire_heap_id(const struct heapwire_heap *heap)
{
    return heap ? (int)heap_index(heap) + 1 : library_missing("heap");
}

int heapwire_heap_set_mode(struct heapwire_heap *heap, enum heapwire_mode mode, uint64_t interval)
{
    if (!heap)
        return library_missing("heap");
    if ((unsigned)mode > HEAPWIRE_OFF)
        return library_fail(EINVAL, "%d is not a heapwire_mode", mode);
    if (mode == HEAPWIRE_SAMPLED && !interval)
        return library_fail(EINVAL, "the sampling interval must be at least one byte");
    tracker->set_mode(heap_index(heap), (enum heap_mode)mode,
                      mode == HEAPWIRE_SAMPLED ? interval : 0);
    return 0;
}

static int interned(int id)
{
    return id < 0 ? library_fail(-id, "cannot keep the name: %s", strerrordesc_np(-id)) : id;
}

int heapwire_type(const char *name)
{
    if (!name || !*name)
        return library_fail(EINVAL, "a type needs a name");
    library_start();
    return interned(tracker->intern_type(name));
}

int heapwire_frame(const char *function, const char *file, int line)
{
    if (!function || !*function)
        return library_fail(EINVAL, "a frame needs the name of a function");
    library_start();
    return interned(tracker->intern_frame(function, file ? file : "", MAX(line, 0)));
}

static inline bool is_active(const struct heapwire_heap *heap)
{
    return heap && heapwire_heap_active(heap);
}

static inline void record(uint32_t index, struct allocation allocation)
{
    if (heap_states[index].options.no_native_frames)
        allocation.caller.pc = 0;
    tracker->record(index, &allocation);
}

/* An id that is really the error of a failed heapwire_type counts as none. */
static inline uint32_t type_or_none(int type)
{
    return MAX(type, 0);
}

/* Reached by a tail call, so its caller is the runtime, and a heap that is off does not pay for
 * this function's stack frame. */
static __attribute__((noinline)) void allocated(uint32_t index, const void *block, size_t size,
                                                int type)
{
    if (block && tracker->wants(index, size))
        record(index, (struct allocation){.block = block,
                                          .size = size,
                                          .type = type_or_none(type),
                                          .caller = THIS_CALLER()});
}

void heapwire_allocated(struct heapwire_heap *heap, const void *block, size_t size)
{
    if (is_active(heap))
        allocated(heap_index(heap), block, size, 0);
}

void heapwire_allocated_as(struct heapwire_heap *heap, const void *block, size_t size, int type)
{
    if (is_active(heap))
        allocated(heap_index(heap), block, size, type);
}

void heapwire_freed(struct heapwire_heap *heap, const void *block)
{
    if (is_active(heap))
        tracker->freed(heap_index(heap), block);
}

bool heapwire_wants(struct heapwire_heap *heap, size_t size)
{
    return is_active(heap) && tracker->wants(heap_index(heap), size);
}

static inline void record_described(struct heapwire_heap *heap,
                                    const struct heapwire_allocation *described, bool presampled,
                                    struct caller caller)
{
    if (!is_active(heap) || !described || !described->block)
        return;
    if (described->allocator_frame)
        caller = caller_of_frame(described->allocator_frame);
    record(heap_index(heap),
           (struct allocation){.block = described->block,
                               .size = described->size,
                               .type = type_or_none(described->type),
                               .frames = (const uint32_t *)described->frames,
                               .frame_count = described->frames ? described->frame_count : 0,
                               .presampled = presampled,
                               .caller = caller});
}

void heapwire_record(struct heapwire_heap *heap, const struct heapwire_allocation *allocation)
{
    record_described(heap, allocation, false, THIS_CALLER());
}

void heapwire_record_sample(struct heapwire_heap *heap,
                            const struct heapwire_allocation *allocation)
{
    record_described(heap, allocation, true, THIS_CALLER());
}

size_t heapwire_bytes_until_sample(struct heapwire_heap *heap)
{
    return is_active(heap) ? tracker->bytes_until_wanted(heap_index(heap)) : SIZE_MAX;
}

void heapwire_bumped(struct heapwire_heap *heap, size_t bytes)
{
    if (is_active(heap))
        tracker->passed(heap_index(heap), bytes);
}

void heapwire_sweep(struct heapwire_heap *heap,
                    const void *(*locate)(void *context, const void *block), void *context)
{
    if (is_active(heap) && locate)
        tracker->sweep(heap_index(heap), locate, context);
}
