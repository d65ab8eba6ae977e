/* Copies a ledger into a profile. Its stacks are translated on demand, so a request for a few
 * recent allocations does not pay for the whole tree. */
#include "inspect/ledger_access.h"

#include <string.h>

enum {
    NO_HEAP = MAX_HEAPS
};

/* What a ledger's frame or node became in the profile. */
struct translation {
    uint32_t id; /* a frame or a stack */
    string_id type;
    uint8_t heap;
    bool done;
};

struct module_translation {
    uint32_t id;
    uint64_t bias;
    bool is_tracker;
};

struct pending_node {
    uint32_t id, frame;
};

struct copier {
    struct ledger_reader *reader;
    struct profile *profile;
    struct profile_process *process;
    struct table_view frame_table, node_table;
    struct translation *frames, *nodes;
    VEC(struct module_translation) modules;
    VEC(struct pending_node) pending;
    uint32_t heap_rows[MAX_HEAPS]; /* an index into process->heaps, or NO_HEAP */
};

static string_id copy_text(struct profile *profile, const char *text, size_t size)
{
    char copy[MAX_TEXT_BYTES];
    memcpy(copy, text, size);
    return profile_string_sized(profile, copy, strnlen(copy, size));
}

static bool copy_modules(struct copier *copier)
{
    struct profile *profile = copier->profile;
    uint64_t tracker = copier->reader->header->tracker_address;
    /* Linked into the host, the tracker shares a module with frames that must be shown. */
    bool is_preloaded = copier->reader->header->allocator_address;
    struct ledger_module_summary module;
    bool has_memory = vec_push(&copier->modules, (struct module_translation){0});
    for (uint32_t id = 1; has_memory && ledger_module_summary(copier->reader, id, &module); id++) {
        const struct profile_module copy = {profile_string(profile, module.path),
                                            profile_string(profile, module.build_id), module.bias,
                                            module.start - module.bias, module.end - module.bias};
        bool is_tracker = is_preloaded && tracker >= module.start && tracker < module.end;
        has_memory =
            vec_push(&copier->modules,
                     (struct module_translation){is_tracker ? 0 : profile_module(profile, &copy),
                                                 module.bias, is_tracker});
    }
    return has_memory;
}

static uint32_t marker(struct profile *profile, const char *name)
{
    return profile_named_frame(profile,
                               &(struct profile_line){.function = profile_string(profile, name)});
}

/* An id of 0 means that the frame adds nothing to a stack. */
static struct translation translate_frame(struct copier *copier, struct ledger_frame frame)
{
    struct profile *profile = copier->profile;
    struct translation result = {.done = true};
    struct text_view text = ledger_text(copier->reader, frame.text);
    switch (frame.place >> PLACE_KIND_SHIFT) {
    case PLACE_NATIVE: {
        const struct module_translation *module =
            &copier->modules.items[frame.module < copier->modules.count ? frame.module : 0];
        if (!module->is_tracker)
            result.id = profile_native_frame(profile, module->id, frame.place - 1 - module->bias);
        break;
    }
    case PLACE_NAMED:
        result.id = profile_named_frame(
            profile,
            &(struct profile_line){copy_text(profile, text.first, text.first_size),
                                   copy_text(profile, text.second, text.second_size), text.line});
        break;
    case PLACE_LABEL:
        result.type = copy_text(profile, text.first, text.first_size);
        result.heap = (frame.place >> PLACE_HEAP_SHIFT) % MAX_HEAPS;
        break;
    case PLACE_TRUNCATED:
        result.id = marker(profile, "[truncated]");
        break;
    default:
        result.id = marker(profile, "[incomplete]");
    }
    return result;
}

static struct translation frame_translation(struct copier *copier, uint32_t id)
{
    if (!id || id >= copier->frame_table.count)
        return (struct translation){.done = true};
    if (!copier->frames[id].done)
        copier->frames[id] = translate_frame(
            copier, *(const struct ledger_frame *)table_at(&copier->frame_table, id));
    return copier->frames[id];
}

/* `id` must be below the node count. */
static struct translation node_translation(struct copier *copier, uint32_t id)
{
    copier->pending.count = 0;
    while (!copier->nodes[id].done) {
        const volatile struct ledger_node *node = table_at(&copier->node_table, id);
        uint32_t parent = node->parent;
        if (!vec_push(&copier->pending, (struct pending_node){id, node->frame}))
            copier->profile->failed = true;
        id = parent < id ? parent : 0;
    }
    struct translation result = copier->nodes[id];
    while (copier->pending.count) {
        struct pending_node node = copier->pending.items[--copier->pending.count];
        stack_id parent = result.id;
        result = frame_translation(copier, node.frame);
        result.id = result.id ? profile_node(copier->profile, parent, result.id) : parent;
        copier->nodes[node.id] = result;
    }
    return result;
}

/* A stack is published before whatever refers to it, and so are its frames and modules. Opening the
 * tables in that order, after the tallies or records were read, covers all that those refer to. */
static bool open_stacks(struct copier *copier)
{
    struct ledger_reader *reader = copier->reader;
    copier->node_table = ledger_table(reader, TABLE_NODES, sizeof(struct ledger_node));
    copier->frame_table = ledger_table(reader, TABLE_FRAMES, sizeof(struct ledger_frame));
    copier->nodes = calloc(copier->node_table.count + 1, sizeof *copier->nodes);
    copier->frames = calloc(copier->frame_table.count + 1, sizeof *copier->frames);
    if (!copier->nodes || !copier->frames)
        return false;
    copier->nodes[0].done = true;
    return copy_modules(copier);
}

static void add_tally(struct profile_site *site, const struct ledger_tally *tally,
                      uint32_t peak_number)
{
    site->values[MEASURE_LIVE] += (uint64_t)tally->live_bytes;
    site->values[MEASURE_PEAK] +=
        (uint64_t)(tally->peak_number == peak_number ? tally->peak_bytes : tally->live_bytes);
    site->values[MEASURE_TOTAL] += tally->allocated_bytes;
    site->values[MEASURE_COUNT] += tally->allocations;
    site->values[MEASURE_TEMPORARY] += tally->temporary;
    site->values[MEASURE_LIVE_OBJECTS] += (uint64_t)tally->live_objects;
}

static bool copy_tally(struct copier *copier, const struct ledger_tally *tally,
                       ledger_origins *origins)
{
    uint32_t node = *(const volatile uint32_t *)&tally->node;
    if (node >= origins->count)
        return true;
    struct translation stack = node_translation(copier, node);
    if (copier->heap_rows[stack.heap] == NO_HEAP)
        return true;
    struct profile_heap *heap = &copier->process->heaps.items[copier->heap_rows[stack.heap]];
    if (origins->items[node] == NO_SITE) {
        origins->items[node] = (uint32_t)heap->sites.count;
        if (!vec_push(&heap->sites, (struct profile_site){.stack = stack.id, .type = stack.type}))
            return false;
    }
    add_tally(&heap->sites.items[origins->items[node]], tally,
              copier->reader->header->heaps[stack.heap].peak_number);
    return true;
}

static bool copy_sites(struct copier *copier, ledger_origins *origins)
{
    size_t node_count = MAX(copier->node_table.count, 1);
    if (!vec_reserve(origins, node_count))
        return false;
    origins->count = node_count;
    memset(origins->items, 0xff, node_count * sizeof *origins->items);

    struct table_view chunks =
        ledger_table(copier->reader, TABLE_TALLY_CHUNKS, sizeof(struct ledger_tally_chunk));
    if (!ledger_could_hold(copier->reader, (uint64_t)chunks.count * PAGE_BYTES / 2))
        return true;
    for (uint32_t chunk = 1; chunk < chunks.count; chunk++) {
        struct tally_view view = ledger_tallies(copier->reader, &chunks, chunk);
        for (uint32_t index = 0; index < view.count; index++)
            if (!copy_tally(copier, &view.tallies[index], origins))
                return false;
    }
    VEC_EACH (heap, &copier->process->heaps)
        VEC_EACH (site, &heap->sites)
            for (unsigned measure = 0; measure < MEASURES; measure++)
                site->values[measure] = at_least_zero(site->values[measure]);
    return true;
}

/* Leaves each record's node in `stack`, to be translated once the tables are open. */
static bool read_list(struct copier *copier, enum record_list which)
{
    const struct ledger_list *shared = &copier->reader->header->lists[which];
    struct profile_list *list = &copier->process->lists[which];
    uint32_t capacity = list->capacity;
    if (!capacity || shared->applied != shared->requested)
        return true;
    uint64_t newest = shared->count, length = MIN(newest, capacity);
    const struct ledger_record *records =
        ledger_span(copier->reader, shared->offset, capacity * sizeof *records);
    if (!records || !ledger_could_hold(copier->reader, length * sizeof *records / 2))
        return true;
    if (!vec_reserve(&list->records, length))
        return false;

    /* Oldest first, to keep ahead of a host that is overwriting the ring. */
    size_t position = (newest - length) % capacity;
    for (uint64_t left = length; left; left--) {
        const struct ledger_record *record = &records[position];
        position = position + 1 < capacity ? position + 1 : 0;
        uint64_t sequence = record->sequence;
        const struct profile_record copy = {
            .size = record->size, .stack = record->node, .thread = record->thread};
        atomic_thread_fence(memory_order_acquire);
        bool is_wanted = which == LIST_FREQUENT_GARBAGE ? sequence : sequence == newest - left + 1;
        if (is_wanted && record->sequence == sequence)
            list->records.items[list->records.count++] = copy;
    }
    for (size_t low = 0, high = list->records.count; low + 1 < high; low++) {
        struct profile_record older = list->records.items[low];
        list->records.items[low] = list->records.items[--high];
        list->records.items[high] = older;
    }
    return true;
}

static void translate_list(struct copier *copier, struct profile_list *list)
{
    VEC_EACH (record, &list->records) {
        uint32_t node = record->stack < copier->node_table.count ? record->stack : 0;
        struct translation stack = node_translation(copier, node);
        record->stack = stack.id;
        record->type = stack.type;
        record->heap = stack.heap + 1U;
        record->thread = MIN(record->thread, MAX_THREADS);
    }
}

static bool copy_threads(struct copier *copier)
{
    struct ledger_thread_summary thread;
    for (uint32_t id = 1; ledger_thread_summary(copier->reader, id, &thread); id++)
        if (!vec_push(&copier->process->threads,
                      (struct profile_thread){.id = id,
                                              .tid = thread.tid,
                                              .allocations = thread.allocations,
                                              .allocated_bytes = thread.allocated_bytes}))
            return false;
    return true;
}

static bool copy_heap(struct copier *copier, uint32_t index)
{
    struct ledger_heap_summary summary;
    copier->heap_rows[index] = NO_HEAP;
    if (!ledger_heap_summary(copier->reader, index, &summary))
        return true;
    copier->heap_rows[index] = (uint32_t)copier->process->heaps.count;
    struct profile_heap *heap = profile_add_heap(copier->profile, copier->process);
    if (!heap)
        return false;
    heap->id = index + 1;
    heap->name = profile_string(copier->profile, summary.name);
    heap->backing = summary.backing;
    heap->estimated = summary.estimated;
    heap->sampling = summary.sampling;
    heap->totals[MEASURE_LIVE] = summary.live_bytes;
    heap->totals[MEASURE_PEAK] = summary.peak_bytes;
    heap->totals[MEASURE_TOTAL] = summary.allocated_bytes;
    heap->totals[MEASURE_COUNT] =
        ledger_count_allocations(copier->reader, index, heap->size_counts);
    heap->totals[MEASURE_TEMPORARY] = summary.temporary;
    heap->totals[MEASURE_LIVE_OBJECTS] = summary.live_objects;
    uint64_t threads = copier->reader->header->most_threads;
    if (threads > 1)
        heap->peak_error =
            (threads - 1) * MAX_UNPUBLISHED_BYTES + (summary.peak_bytes >> PEAK_SLACK_SHIFT);
    return true;
}

static void copy_identity(struct copier *copier)
{
    const struct ledger_identity *identity = &copier->reader->identity;
    struct profile_process *process = copier->process;
    process->name = profile_string(copier->profile, identity->name);
    process->command = profile_string(copier->profile, identity->command);
    process->start_time = identity->start_time;
    process->forked = identity->forked;
    if (identity->malloc_hidden)
        process->problem = profile_string(
            copier->profile, "it has its own malloc built in, whose allocations are invisible");
    for (unsigned loss = 0; loss < LOSS_COUNT; loss++)
        process->losses[loss] = copier->reader->header->losses[loss];
}

static bool copy_parts(struct copier *copier, unsigned parts, ledger_origins *origins)
{
    struct profile_list *lists = copier->process->lists;
    for (enum record_list list = 0; list < LIST_COUNT; list++) {
        lists[list].capacity = ledger_capacity(copier->reader, list);
        if (parts & (list == LIST_RECENT ? PART_RECENT : PART_GARBAGE) && !read_list(copier, list))
            return false;
    }
    for (uint32_t heap = 0; heap < MAX_HEAPS; heap++)
        if (!copy_heap(copier, heap))
            return false;
    if (parts & (PART_SITES | PART_RECENT | PART_GARBAGE) && !open_stacks(copier))
        return false;
    for (enum record_list list = 0; list < LIST_COUNT; list++)
        translate_list(copier, &lists[list]);
    return (!(parts & PART_SITES) || copy_sites(copier, origins)) &&
           (!(parts & PART_THREADS) || copy_threads(copier));
}

int ledger_read(struct ledger_reader *reader, unsigned parts, struct profile *profile,
                struct profile_process *process, ledger_origins *origins, struct error *error)
{
    struct copier copier = {.reader = reader, .profile = profile, .process = process};
    ledger_origins unwanted = {0};
    copy_identity(&copier);
    bool has_memory = copy_parts(&copier, parts, origins ? origins : &unwanted);
    vec_free(&unwanted);
    vec_free(&copier.modules);
    vec_free(&copier.pending);
    free(copier.frames);
    free(copier.nodes);
    return has_memory && !profile->failed ? 0 : error_no_memory(error);
}
