/* NHGT: the live blocks of malloc, counted by stack and size, with addresses that the client names
 * itself from a map of the modules. */
#include "base/map.h"
#include "base/text.h"
#include "protocol/ddm_heap.h"
#include "server/chunks.h"

#include <inttypes.h>

enum {
    DEEPEST_RECORD = 64,
    /* Every record has room for the deepest stack, so stacks are cut short to stay below this. */
    RECORDS_BUDGET = 128 << 20,
};

struct block_group {
    uint32_t origin;
    uint32_t size;
    uint64_t weighted_bytes, blocks;
};

struct census {
    struct map places; /* from origin and size to index into `groups`, plus one */
    VEC(struct block_group) groups;
    uint64_t total_bytes;
    bool clamped;
    struct error *error;

    struct profile *profile;
    const struct profile_heap *heap; /* NULL if malloc is not tracked */
    ledger_origins origins;
};

static int count_blocks(void *context, const struct ledger_block *blocks, size_t count)
{
    struct census *census = context;
    for (const struct ledger_block *block = blocks; block < blocks + count; block++) {
        uint32_t size = ddm_clamp(block->size, INT32_MAX, &census->clamped);
        uint32_t *place = map_slot(&census->places, map_pair(block->origin, size));
        if (place && !*place &&
            vec_push(&census->groups, (struct block_group){.origin = block->origin, .size = size}))
            *place = census->groups.count;
        if (!place || !*place)
            return error_no_memory(census->error);

        struct block_group *group = &census->groups.items[*place - 1];
        group->blocks++;
        group->weighted_bytes +=
            block->weighted_bytes - MIN(block->size - size, block->weighted_bytes);
        census->total_bytes += block->weighted_bytes;
    }
    return 0;
}

static int take_census(struct ledger_reader *reader, struct census *census)
{
    struct ledger_heap_summary summary;
    if (!ledger_heap_summary(reader, HEAP_MALLOC, &summary))
        return error_set(census->error, ENOTSUP,
                         "malloc is not tracked in this process: start it with heapwire run");
    census->profile = profile_new();
    struct profile_process *process = census->profile ? profile_add_process(census->profile) : NULL;
    if (!process)
        return error_no_memory(census->error);

    int result = ledger_each_block(reader, HEAP_MALLOC, count_blocks, census, census->error);
    if (result == 0)
        result = ledger_read(reader, PART_SITES, census->profile, process, &census->origins,
                             census->error);
    census->heap = process->heaps.items;
    return result;
}

/* Fills in up to DEEPEST_RECORD addresses, and returns how many. */
static size_t addresses_of(const struct census *census, const struct block_group *group,
                           uint64_t *addresses)
{
    const struct profile *profile = census->profile;
    uint32_t site = ledger_site_of(&census->origins, group->origin);
    stack_id stack = census->heap && site < census->heap->sites.count
                         ? census->heap->sites.items[site].stack
                         : 0;
    size_t depth = 0;
    for (; stack && depth < DEEPEST_RECORD; stack = profile->nodes.items[stack].parent) {
        const struct profile_frame *frame =
            &profile->frames.items[profile->nodes.items[stack].frame];
        if (frame->address)
            addresses[depth++] = frame->address + profile->modules.items[frame->module].bias;
    }
    return depth;
}

static size_t record_depth(const struct census *census)
{
    size_t depth = 1;
    uint64_t addresses[DEEPEST_RECORD];
    for (size_t i = 0; i < census->groups.count && depth < DEEPEST_RECORD; i++) {
        size_t own = addresses_of(census, &census->groups.items[i], addresses);
        depth = MAX(depth, own);
    }
    while (depth > 1 && census->groups.count * ddm_native_record_size(depth) > RECORDS_BUDGET)
        depth--;
    return depth;
}

/* One line a module, from the ledger: /proc would lack those that have been unloaded. */
static void put_maps(struct buffer *maps, const struct profile *profile)
{
    for (size_t i = 1; i < profile->modules.count; i++) {
        const struct profile_module *module = &profile->modules.items[i];
        buffer_printf(maps, "%08" PRIx64 "-%08" PRIx64 " r-xp 00000000 00:00 0 ",
                      module->bias + module->start, module->bias + module->end);
        text_put_safe(maps, profile_text(profile, module->path));
        buffer_u8(maps, '\n');
    }
}

static void put_census(struct buffer *out, struct census *census)
{
    struct buffer maps = {0};
    put_maps(&maps, census->profile);
    const struct ddm_native_heap heap = {
        .total_bytes = ddm_clamp(census->total_bytes, INT32_MAX, &census->clamped),
        .record_count = census->groups.count,
        .depth = record_depth(census),
        .maps = cursor_over(maps.data, maps.size),
    };
    ddm_put_native_heap(out, &heap);
    out->failed |= maps.failed;
    buffer_free(&maps);

    VEC_EACH (group, &census->groups) {
        uint64_t addresses[DEEPEST_RECORD] = {0};
        addresses_of(census, group, addresses);
        /* A sample stands for several blocks of its size. */
        uint64_t blocks =
            group->size ? (group->weighted_bytes + group->size / 2) / group->size : group->blocks;
        const struct ddm_native_record record = {group->size,
                                                 ddm_clamp(blocks, INT32_MAX, &census->clamped)};
        ddm_put_native_record(out, record, addresses, heap.depth);
    }
}

int handle_native_heap(struct exchange *exchange)
{
    struct census census = {.error = &exchange->error};
    int result = take_census(exchange->process->reader, &census);
    if (result == 0)
        put_census(exchange_reply(exchange, "NHGT"), &census);
    if (census.clamped)
        exchange_note_clamp(exchange, "a size in NHGT");
    map_free(&census.places);
    vec_free(&census.groups);
    vec_free(&census.origins);
    profile_free(census.profile);
    return result;
}
