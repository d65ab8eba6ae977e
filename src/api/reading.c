/* Lets a program read its own figures, with the reader that the server uses. */
#include "api/heap.h"
#include "profile/encoding.h"

_Static_assert((int)HEAPWIRE_RECENT_ALLOCATIONS == LIST_RECENT &&
                   (int)HEAPWIRE_RECENT_GARBAGE == LIST_RECENT_GARBAGE &&
                   (int)HEAPWIRE_FREQUENT_GARBAGE == LIST_FREQUENT_GARBAGE,
               "lists are passed on as they are");

static double mean(uint64_t sum, uint64_t count)
{
    return count ? (double)sum / (double)count : 0;
}

int heapwire_heap_statistics(struct heapwire_heap *heap, struct heapwire_statistics *out)
{
    if (!heap || !out)
        return library_missing(heap ? "out" : "heap");
    struct process *self;
    int status = library_process(&self);
    if (status)
        return status;
    struct ledger_heap_summary summary;
    if (!ledger_heap_summary(self->reader, heap_index(heap), &summary))
        return library_fail(ENOENT, "the heap is not in the ledger");
    const struct profile_sampling *sampling = &summary.sampling;
    *out = (struct heapwire_statistics){
        .mode = sampling->mode,
        .estimated = summary.estimated,
        .interval = sampling->interval,
        .allocations = ledger_count_allocations(self->reader, heap_index(heap), NULL),
        .allocated_bytes = summary.allocated_bytes,
        .live_objects = summary.live_objects,
        .live_bytes = summary.live_bytes,
        .peak_bytes = summary.peak_bytes,
        .samples = sampling->samples,
        .samples_freed = sampling->samples_freed,
        .mean_interval = mean(sampling->interval_sum, sampling->samples),
        .mean_stack_depth = mean(sampling->depth_sum, sampling->samples),
    };
    return 0;
}

int heapwire_heap_reset_statistics(struct heapwire_heap *heap)
{
    struct process *self;
    int status = heap ? library_process(&self) : library_missing("heap");
    if (!status)
        ledger_reset_statistics(self->reader, heap_index(heap));
    return status;
}

static int check_list(enum heapwire_list list)
{
    return (unsigned)list < LIST_COUNT ? 0
                                       : library_fail(EINVAL, "%d is not a heapwire_list", list);
}

int heapwire_list_set_capacity(enum heapwire_list list, size_t capacity)
{
    if (capacity > MAX_LIST_CAPACITY)
        return library_fail(ERANGE, "a list holds at most %d blocks", MAX_LIST_CAPACITY);
    struct process *self;
    int status = check_list(list);
    if (status || (status = library_process(&self)))
        return status;
    ledger_set_capacity(self->reader, (enum record_list)list, capacity);
    return 0;
}

/* A copy of part of the ledger, and whom to show it to. The lists are muted meanwhile, except while
 * the program's function runs, or our own allocations would push the program's out of them. */
struct walk {
    heapwire_block_reader *read;
    void *context;
    struct profile *profile;
    struct profile_process *process;
    VEC(struct heapwire_location) frames; /* of `stack` */
    stack_id stack;
};

static struct walk walk_begin(heapwire_block_reader *read, void *context)
{
    tracker->mute_lists(true);
    return (struct walk){.read = read, .context = context};
}

static int walk_copy(struct walk *walk, struct process *self, unsigned parts,
                     ledger_origins *origins)
{
    walk->profile = profile_new();
    walk->process = walk->profile ? profile_add_process(walk->profile) : NULL;
    if (!walk->process)
        return error_no_memory(library_error());
    int status =
        ledger_read(self->reader, parts, walk->profile, walk->process, origins, library_error());
    return !status && walk->profile->failed ? error_no_memory(library_error()) : status;
}

static void walk_end(struct walk *walk)
{
    vec_free(&walk->frames);
    profile_free(walk->profile);
    tracker->mute_lists(false);
}

static struct heapwire_location location_of(const struct profile *profile, stack_id stack)
{
    const struct profile_frame *frame = &profile->frames.items[profile->nodes.items[stack].frame];
    struct profile_line line = {0};
    if (frame->line_count)
        line = profile->lines.items[frame->first_line];
    return (struct heapwire_location){
        .function = profile_text(profile, line.function),
        .file = profile_text(profile, line.file),
        .line = (int)line.line,
        .module = profile_text(profile, profile->modules.items[frame->module].path),
        .address = frame->address,
    };
}

static int walk_show(struct walk *walk, struct heapwire_block block, stack_id stack, string_id type)
{
    const struct profile *profile = walk->profile;
    if (stack != walk->stack) {
        walk->stack = stack;
        walk->frames.count = 0;
        for (; stack; stack = profile->nodes.items[stack].parent)
            if (!vec_push(&walk->frames, location_of(profile, stack)))
                return error_no_memory(library_error());
    }
    block.type = profile_text(profile, type);
    block.frames = walk->frames.items;
    block.frame_count = walk->frames.count;
    tracker->mute_lists(false);
    int result = walk->read(walk->context, &block);
    tracker->mute_lists(true);
    return result;
}

int heapwire_list_read(enum heapwire_list list, heapwire_block_reader *read, void *context)
{
    struct process *self;
    int status = read ? check_list(list) : library_missing("read");
    if (status || (status = library_process(&self)))
        return status;
    struct walk walk = walk_begin(read, context);
    status = walk_copy(&walk, self,
                       list == HEAPWIRE_RECENT_ALLOCATIONS ? PART_RECENT : PART_GARBAGE, NULL);
    for (size_t i = 0; !status && i < walk.process->lists[list].records.count; i++) {
        const struct profile_record *record = &walk.process->lists[list].records.items[i];
        struct heapwire_block block = {.size = record->size, .heap_id = (int)record->heap};
        status = walk_show(&walk, block, record->stack, record->type);
    }
    walk_end(&walk);
    return status;
}

static int keep_blocks(void *context, const struct ledger_block *blocks, size_t count)
{
    ledger_block_list *list = context;
    if (!vec_reserve(list, list->count + count))
        return error_no_memory(library_error());
    for (size_t i = 0; i < count; i++)
        list->items[list->count++] = blocks[i];
    return 0;
}

static struct profile_site site_of(const struct profile_process *process, uint32_t heap_id,
                                   uint32_t site)
{
    VEC_EACH (heap, &process->heaps)
        if (heap->id == heap_id && site < heap->sites.count)
            return heap->sites.items[site];
    return (struct profile_site){0};
}

int heapwire_heap_read(struct heapwire_heap *heap, heapwire_block_reader *read, void *context)
{
    if (!heap || !read)
        return library_missing(heap ? "read" : "heap");
    struct process *self;
    int status = library_process(&self);
    if (status)
        return status;
    struct walk walk = walk_begin(read, context);
    ledger_block_list blocks = {0};
    ledger_origins origins = {0};
    int id = heapwire_heap_id(heap);
    status =
        ledger_each_block(self->reader, heap_index(heap), keep_blocks, &blocks, library_error());
    if (!status)
        status = walk_copy(&walk, self, PART_SITES, &origins);
    for (size_t i = 0; !status && i < blocks.count; i++) {
        const struct ledger_block *live = &blocks.items[i];
        struct profile_site site =
            site_of(walk.process, id, ledger_site_of(&origins, live->origin));
        struct heapwire_block block = {
            .address = (const void *)live->address, .size = live->size, .heap_id = id};
        status = walk_show(&walk, block, site.stack, site.type);
    }
    vec_free(&origins);
    vec_free(&blocks);
    walk_end(&walk);
    return status;
}

static int save(struct process *self, const char *path)
{
    struct profile *profile = profile_new();
    if (!profile)
        return error_no_memory(library_error());
    const struct profile_request request = {.parts = PARTS_WITHOUT_STOPPING};
    if (!library_under_run()) /* or it would take a peak away from the launcher's timeline */
        process_chart(self);
    int status = process_gather(self, &request, profile, library_error());
    if (!status)
        status = profile_save(profile, path, library_error());
    profile_free(profile);
    return status;
}

int heapwire_save(const char *path)
{
    struct process *self;
    int status = path ? library_process(&self) : library_missing("path");
    if (status)
        return status;
    tracker->mute_lists(true);
    status = save(self, path);
    tracker->mute_lists(false);
    return status;
}
