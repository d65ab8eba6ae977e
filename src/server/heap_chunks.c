/* The heaps' figures and settings: HPIF, HPGC, and the profile and sampling extensions. */
#include "base/clock.h"
#include "profile/encoding.h"
#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"
#include "server/chunks.h"

#include <strings.h>

static void put_heap_info(struct exchange *exchange, struct buffer *out, enum ddm_when reason)
{
    struct ddm_heap_info heaps[MAX_HEAPS];
    uint32_t count = 0;
    uint64_t now = clock_now(CLOCK_REALTIME) / MILLISECOND;
    bool clamped = false;
    for (uint32_t index = 0; index < MAX_HEAPS; index++) {
        struct ledger_heap_summary heap;
        if (!ledger_heap_summary(exchange->process->reader, index, &heap))
            continue;
        heaps[count++] = (struct ddm_heap_info){
            .id = index + 1,
            .time = now,
            .reason = reason,
            .maximum_size = ddm_clamp(heap.peak_bytes, INT32_MAX, &clamped),
            .size = ddm_clamp(heap.live_bytes, INT32_MAX, &clamped),
            .allocated_bytes = ddm_clamp(heap.live_bytes, INT32_MAX, &clamped),
            .allocated_objects = ddm_clamp(heap.live_objects, INT32_MAX, &clamped),
        };
    }
    ddm_put_heap_infos(out, heaps, count);
    if (clamped)
        exchange_note_clamp(exchange, "a heap's size in HPIF");
}

static exchange_handler send_heap_info;

static const struct watcher heap_info_watcher = {.state_size = sizeof(enum ddm_when),
                                                 .collected = send_heap_info};

static int send_heap_info(struct exchange *exchange)
{
    const enum ddm_when *when = exchange_watching(exchange, &heap_info_watcher);
    put_heap_info(exchange, exchange_event(exchange, "HPIF"), *when);
    if (*when == DDM_NEXT_COLLECTION)
        exchange_unwatch(exchange, &heap_info_watcher);
    return 0;
}

int handle_heap_info(struct exchange *exchange)
{
    enum ddm_when when = cursor_u8(&exchange->payload);
    if (when > DDM_EVERY_COLLECTION)
        return error_set(&exchange->error, EINVAL, "HPIF takes 0 to 3, not %d", when);
    if (when == DDM_NEVER) {
        exchange_unwatch(exchange, &heap_info_watcher);
    } else if (when != DDM_NOW) {
        enum ddm_when *wanted = exchange_watch(exchange, &heap_info_watcher);
        if (!wanted)
            return error_no_memory(&exchange->error);
        *wanted = when;
    }
    /* Even for "never": ddmlib's proxy holds back further requests until it has seen a chunk. */
    put_heap_info(exchange, exchange_reply(exchange, "HPIF"), when);
    return 0;
}

int handle_collect(struct exchange *exchange)
{
    return process_collect(exchange->process, &exchange->error);
}

static int reply_with_profile(struct exchange *exchange, const struct profile_request *request)
{
    struct profile *profile = profile_new();
    if (!profile)
        return error_no_memory(&exchange->error);
    int result = process_gather(exchange->process, request, profile, &exchange->error);
    if (result == 0)
        profile_encode(profile, exchange_reply(exchange, DDM_PROFILE));
    profile_free(profile);
    return result;
}

int handle_profile(struct exchange *exchange)
{
    struct ddm_profile_request asked = ddm_take_profile_request(&exchange->payload);
    const struct profile_request request = {asked.parts, asked.thread, asked.heap, asked.site};
    int result = exchange->payload.failed ? -EINVAL : reply_with_profile(exchange, &request);
    free(asked.heap);
    free(asked.site);
    return result;
}

/* Returns the index of the heap with this name, or of the first one if it is NULL. */
static int find_heap(struct exchange *exchange, const char *name, struct ledger_heap_summary *heap)
{
    for (int index = 0; index < MAX_HEAPS; index++)
        if (ledger_heap_summary(exchange->process->reader, index, heap) &&
            (!name || strcasecmp(name, heap->name) == 0))
            return index;
    return error_set(&exchange->error, ENOENT, "there is no heap '%s'", name ? name : "");
}

static bool is_capacity(uint32_t capacity)
{
    return capacity <= MAX_LIST_CAPACITY || capacity == DDM_KEEP_CAPACITY;
}

static void set_capacity(struct ledger_reader *reader, enum record_list list, uint32_t capacity)
{
    if (capacity != DDM_KEEP_CAPACITY && capacity != ledger_capacity(reader, list))
        ledger_set_capacity(reader, list, capacity);
}

static int change_sampling(struct exchange *exchange, const struct ddm_sampling_request *request)
{
    if (request->mode > HEAP_OFF && request->mode != DDM_KEEP_MODE)
        return error_set(&exchange->error, EINVAL, "there is no mode %u", request->mode);
    if (request->interval > DDM_MAX_INTERVAL)
        return error_set(&exchange->error, EINVAL, "the interval is at most 1 TiB");
    if (!is_capacity(request->recent_garbage) || !is_capacity(request->frequent_garbage))
        return error_set(&exchange->error, EINVAL, "a list holds at most %d records",
                         MAX_LIST_CAPACITY);
    struct ledger_heap_summary heap;
    int index = find_heap(exchange, request->heap, &heap);
    if (index < 0)
        return index;

    struct ledger_reader *reader = exchange->process->reader;
    uint32_t mode = request->mode == DDM_KEEP_MODE ? heap.sampling.mode : request->mode;
    if (request->mode != DDM_KEEP_MODE || request->interval)
        ledger_set_mode(reader, index, mode, request->interval);
    if (request->reset_statistics)
        ledger_reset_statistics(reader, index);
    set_capacity(reader, LIST_RECENT_GARBAGE, request->recent_garbage);
    set_capacity(reader, LIST_FREQUENT_GARBAGE, request->frequent_garbage);
    return 0;
}

int handle_sampling(struct exchange *exchange)
{
    struct ddm_sampling_request request = ddm_take_sampling_request(&exchange->payload);
    int result = exchange->payload.failed ? -EINVAL : change_sampling(exchange, &request);
    free(request.heap);
    return result;
}
