/* Cheney's collector over two spaces, with a bump allocator that heapwire samples at no cost to
 * its fast path: `limit` is drawn in to where the next sample falls, so the test for "is there
 * room?" is also the test for "is this a sample?". */
#include "gc.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SPACE_SIZE = 8 << 20
};

struct object *gc_globals[GC_GLOBALS], *gc_stack[GC_STACK_SLOTS];
struct heapwire_heap *gc_heap;

static struct heapwire_collector *collector;
static char *space, *other_space;
static char *counted; /* heapwire has heard of the bytes below this */
static char *next, *limit;

/* ---- Allocating ---- */

static size_t room(void)
{
    return space + SPACE_SIZE - next;
}

static void close_buffer(void)
{
    heapwire_bumped(gc_heap, next - counted);
    counted = limit = next;
}

static void open_buffer(void)
{
    size_t until_sample = heapwire_bytes_until_sample(gc_heap);
    counted = next;
    limit = next + (until_sample < room() ? until_sample : room());
}

static struct object *bump(uint32_t size, uint32_t field_count)
{
    struct object *object = (struct object *)next;
    next += size;
    object->size = size;
    object->field_count = field_count;
    return object;
}

/* gc_new reaches this by a tail call, so its caller is the program. */
static __attribute__((noinline)) struct object *new_slowly(int type, size_t size,
                                                           uint32_t field_count)
{
    if (size > room())
        gc_collect();
    if (size > room())
        return NULL;
    close_buffer();
    struct object *object = bump(size, field_count);
    const struct heapwire_allocation allocation = {
        .block = object, .size = size, .type = type, .allocator_frame = __builtin_frame_address(0)};
    if (heapwire_wants(gc_heap, size))
        heapwire_record(gc_heap, &allocation);
    open_buffer();
    return object;
}

struct object *gc_new(int type, uint32_t field_count, uint32_t data_size)
{
    size_t words = (size_t)field_count + ((size_t)data_size + 7) / 8;
    size_t size = sizeof(struct object) + 8 * words;
    if (size > (size_t)(limit - next))
        return new_slowly(type, size, field_count);
    return bump(size, field_count);
}

/* ---- Collecting ---- */

static void evacuate(struct object **slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct object *object = slots[i];
        if (object && !object->forward) {
            object->forward = memcpy(next, object, object->size);
            next += object->size;
        }
        slots[i] = object ? object->forward : NULL;
    }
}

static struct object *object_at(const char *place)
{
    return (struct object *)place;
}

static const void *locate(void *unused, const void *object)
{
    (void)unused;
    return object_at(object)->forward;
}

void gc_collect(void)
{
    heapwire_collection_started(collector);
    close_buffer();
    char *old_space = space;
    next = space = other_space;
    other_space = old_space;

    evacuate(gc_globals, GC_GLOBALS);
    evacuate(gc_stack, GC_STACK_SLOTS);
    for (char *scan = space; scan < next; scan += object_at(scan)->size)
        evacuate(object_at(scan)->fields, object_at(scan)->field_count);
    heapwire_sweep(gc_heap, locate, NULL);

    /* Both copies of the survivors exist now, so this is the peak. */
    const struct heapwire_range spaces[] = {{space, SPACE_SIZE}, {old_space, SPACE_SIZE}};
    heapwire_collection_measure(collector, spaces, 2, NULL);
    madvise(old_space, SPACE_SIZE, MADV_DONTNEED);

    open_buffer();
    heapwire_collection_ended(collector);
}

/* ---- What heapwire asks for, at safe points ---- */

static void on_switch(void *unused, enum heapwire_mode mode, uint64_t interval)
{
    (void)unused, (void)mode, (void)interval;
    open_buffer(); /* the bytes of the old buffer belong to the old setting */
}

static void on_collect(void *unused)
{
    (void)unused;
    gc_collect();
}

static void on_visit(void *unused, struct heapwire_visitor *visitor)
{
    (void)unused;
    for (size_t i = 0; i < GC_GLOBALS; i++)
        heapwire_visit_root(visitor, HEAPWIRE_ROOT_GLOBAL, gc_global_names[i], gc_globals[i]);
    heapwire_visit_roots(visitor, HEAPWIRE_ROOT_STACK, "main", (const void *const *)gc_stack,
                         GC_STACK_SLOTS);
    for (char *scan = space; scan < next; scan += object_at(scan)->size)
        heapwire_visit_references(visitor, scan, (const void *const *)object_at(scan)->fields,
                                  object_at(scan)->field_count);
}

int gc_start(uint64_t sample_interval)
{
    const struct heapwire_heap_options options = {
        .sample_interval = sample_interval,
        .backing = HEAPWIRE_BACKED_BY_MMAP,
        .switched = on_switch,
        .collect = on_collect,
        .visit = on_visit,
    };
    int status = heapwire_heap_new("objects", &options, &gc_heap);
    if (status == 0)
        status = heapwire_collector_new("semispace", &collector);
    if (status != 0)
        return status;
    space = mmap(NULL, 2 * SPACE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (space == MAP_FAILED)
        return -errno;
    other_space = space + SPACE_SIZE;
    next = space;
    open_buffer();
    return 0;
}
