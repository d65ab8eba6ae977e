#include "client/android.h"

#include "base/map.h"
#include "profile/java_frame.h"
#include "profile/recent_chunk.h"
#include "protocol/ddm_threads.h"

struct load {
    struct connection *connection;
    struct profile *profile;
    struct profile_process *process;
    struct error *error;
    struct map thread_names; /* by id */
    bool has_heaps, damaged;
};

static void read_heaps(struct load *load, struct cursor payload)
{
    if (load->has_heaps)
        return;
    load->has_heaps = true;
    uint32_t count = cursor_u32(&payload);
    for (uint32_t i = 0; i < MIN(count, MAX_HEAPS); i++) {
        struct ddm_heap_info info = ddm_take_heap_info(&payload);
        struct profile_heap *heap = profile_add_heap(load->profile, load->process);
        if (!heap)
            return;
        heap->id = info.id;
        heap->name = profile_string(load->profile, "java");
        heap->totals[MEASURE_LIVE] = heap->totals[MEASURE_PEAK] = info.allocated_bytes;
        heap->totals[MEASURE_TOTAL] = info.allocated_bytes;
        heap->totals[MEASURE_LIVE_OBJECTS] = heap->totals[MEASURE_COUNT] = info.allocated_objects;
    }
    load->damaged |= payload.failed || !count;
}

static void read_thread_name(struct load *load, struct cursor payload)
{
    uint32_t id;
    char *name = ddm_take_thread_name(&payload, &id);
    uint32_t *slot = name && *name ? map_slot(&load->thread_names, id) : NULL;
    if (slot)
        *slot = profile_string(load->profile, name);
    free(name);
}

static void on_event(void *context, const struct ddm_chunk *event)
{
    if (ddm_is(event, "HPIF"))
        read_heaps(context, event->payload);
    else if (ddm_is(event, "THCR") || ddm_is(event, "THNM"))
        read_thread_name(context, event->payload);
}

/* Android's reply is empty, and the figures come as an event, before or after it. */
static int load_heaps(struct load *load)
{
    struct ddm_chunk reply;
    int result = connection_ask_u8(load->connection, "HPIF", DDM_NOW, &reply, load->error);
    if (result == 0 && ddm_is(&reply, "HPIF"))
        read_heaps(load, reply.payload);
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + CONNECTION_PATIENCE;
    while (result == 0 && !load->has_heaps)
        result = connection_wait(load->connection, deadline, load->error);
    if (result == 0 && load->profile->failed)
        return error_no_memory(load->error);
    return result == 0 && load->damaged ? connection_damaged(load->connection, "HPIF", load->error)
                                        : result;
}

int ask_if_recording(struct connection *connection, struct error *error)
{
    struct ddm_chunk reply;
    int result = connection_ask(connection, "REAQ", NULL, &reply, error);
    if (result < 0)
        return result;
    bool recording = cursor_u8(&reply.payload);
    return reply.payload.failed ? connection_damaged(connection, "REAQ", error) : recording;
}

static int load_recent(struct load *load)
{
    int result = ask_if_recording(load->connection, load->error);
    if (result <= 0)
        return result;
    load->process->lists[LIST_RECENT].capacity = DEFAULT_RECENT;
    struct ddm_chunk reply;
    result = connection_ask(load->connection, "REAL", NULL, &reply, load->error);
    if (result < 0)
        return result;
    return recent_chunk_read(reply.payload, load->process->heaps.items[0].id, load->profile,
                             load->process, load->error);
}

/* The recent allocations are all that DDM tells of who allocates. */
static void add_up_sites(struct load *load)
{
    struct profile_heap *heap = &load->process->heaps.items[0];
    struct map known = {0};
    uint64_t bytes = 0;
    VEC_EACH (record, &load->process->lists[LIST_RECENT].records) {
        uint32_t *slot = map_slot(&known, map_pair(record->stack, record->type));
        const struct profile_site site = {.stack = record->stack, .type = record->type};
        if (!slot || (!*slot && !vec_push(&heap->sites, site))) {
            load->profile->failed = true;
            break;
        }
        *slot = *slot ? *slot : heap->sites.count;
        heap->sites.items[*slot - 1].values[MEASURE_TOTAL] += record->size;
        heap->sites.items[*slot - 1].values[MEASURE_COUNT]++;
        bytes += record->size;
    }
    map_free(&known);
    size_t count = load->process->lists[LIST_RECENT].records.count;
    heap->totals[MEASURE_TOTAL] = MAX(heap->totals[MEASURE_TOTAL], bytes);
    heap->totals[MEASURE_COUNT] = MAX(heap->totals[MEASURE_COUNT], count);
    load->process->problem = profile_string(
        load->profile, count ? "this VM tells only of its recent allocations, so sites have "
                               "just a total and a count"
                             : "this VM has recorded no allocations, so there are no sites: "
                               "'heapwire chunk TARGET REAE 01' switches recording on");
}

static int load_stack(struct load *load, struct profile_thread *thread)
{
    struct ddm_chunk reply;
    int result = connection_ask_u32(load->connection, "STKL", thread->id, &reply, load->error);
    if (result < 0)
        return result == -EREMOTEIO ? 0 : result; /* the thread has ended */
    VEC(uint32_t) frames = {0};
    for (uint32_t left = ddm_take_stack(&reply.payload).depth; left && !reply.payload.failed;
         left--) {
        struct ddm_stack_frame taken = ddm_take_stack_frame(&reply.payload);
        const struct ddm_frame frame = {taken.class_name, taken.method, taken.file, taken.line};
        if (!reply.payload.failed && !vec_push(&frames, java_frame_add(load->profile, &frame)))
            load->profile->failed = true;
        ddm_stack_frame_free(&taken);
    }
    thread->stack = java_stack_add(load->profile, frames.items, frames.count);
    vec_free(&frames);
    return reply.payload.failed ? connection_damaged(load->connection, "STKL", load->error) : 0;
}

static char state_letter(uint8_t status)
{
    return status == DDM_THREAD_ZOMBIE ? 'Z' : status == DDM_THREAD_RUNNING ? 'R' : 'S';
}

static int load_threads(struct load *load)
{
    struct ddm_chunk reply;
    int result = connection_ask_u8(load->connection, "THEN", true, &reply, load->error);
    if (result == 0)
        result = connection_ask(load->connection, "THST", NULL, &reply, load->error);
    if (result < 0)
        return result;
    struct ddm_thread_list list = ddm_take_thread_list(&reply.payload);
    for (size_t i = 0; i < list.count && !reply.payload.failed; i++) {
        struct ddm_thread taken = ddm_take_thread(&reply.payload, &list);
        const struct profile_thread thread = {
            .id = taken.id,
            .tid = taken.tid,
            .name = map_get(&load->thread_names, taken.id),
            .state = state_letter(taken.status),
            .user_ticks = taken.user_ticks,
            .system_ticks = taken.system_ticks,
        };
        load->profile->failed |= !vec_push(&load->process->threads, thread);
    }
    if (reply.payload.failed)
        return connection_damaged(load->connection, "THST", load->error);
    return connection_ask_u8(load->connection, "THEN", false, &reply, load->error);
}

static int load_parts(struct load *load, const struct profile_request *request)
{
    unsigned parts = request->parts;
    int result = load_heaps(load);
    if (result == 0 && parts & (PART_SITES | PART_RECENT))
        result = load_recent(load);
    if (result == 0 && parts & PART_SITES)
        add_up_sites(load);
    if (result == 0 && parts & (PART_THREADS | PART_THREAD_STACKS))
        result = load_threads(load);
    VEC_EACH (thread, &load->process->threads) {
        if (result == 0 && parts & PART_THREAD_STACKS &&
            (!request->thread || request->thread == thread->id))
            result = load_stack(load, thread);
    }
    return result;
}

int android_load(struct connection *connection, const struct ddm_hello *hello,
                 const struct profile_request *request, struct profile *profile,
                 struct error *error)
{
    if (request->parts & (PART_LEAKS | PART_RETAINERS))
        return error_set(error, ENOTSUP,
                         "%s cannot scan its heap: take a heap dump with dump -o heap.hprof",
                         hello->vm);
    struct load load = {connection, profile, profile_add_process(profile), .error = error};
    if (!load.process)
        return error_no_memory(error);
    load.process->pid = hello->pid;
    load.process->name = load.process->command = profile_string(profile, hello->name);
    load.process->lower_bound = true;

    connection_on_event(connection, on_event, &load);
    int result = load_parts(&load, request);
    connection_on_event(connection, NULL, NULL);
    map_free(&load.thread_names);
    return result == 0 && profile->failed ? error_no_memory(error) : result;
}
