/* Writes a heap as Perfetto's heapprofd would. Each packet has a batch of sites, and defines the
 * frames that they are the first to use. Perfetto has no inlining, so each place is a frame; and
 * no types, so a type is the innermost one. */
#include "profile/export.h"

#include "base/clock.h"
#include "base/map.h"
#include "base/text.h"
#include "profile/stack.h"
#include "profile/trail.h"
#include "protocol/perfetto.h"
#include "protocol/protobuf.h"

enum {
    SITES_IN_A_PACKET = 1000,
    START_TIME = SECOND /* any time but zero */
};

struct exporter {
    const struct view *view;
    struct buffer out;
    struct trail trail;
    struct buffer frame_list; /* the trail's frames, as a callstack holds them */
    struct buffer name;
    struct map frame_ids, type_ids; /* the first of a frame's places; a type's frame */
    uint32_t last_id;
};

static uint32_t intern_bytes(struct exporter *exporter, uint32_t table, const void *bytes,
                             size_t size)
{
    size_t begun = protobuf_begin(&exporter->out, table);
    protobuf_number(&exporter->out, ENTRY_ID, ++exporter->last_id);
    protobuf_bytes(&exporter->out, ENTRY_TEXT, bytes, size);
    protobuf_end(&exporter->out, begun);
    return exporter->last_id;
}

static uint32_t intern_build_id(struct exporter *exporter, const char *hex)
{
    exporter->name.size = 0;
    for (; hex[0] && hex[1]; hex += 2)
        buffer_u8(&exporter->name, (uint8_t)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16));
    return intern_bytes(exporter, INTERNED_BUILD_ID, exporter->name.data, exporter->name.size);
}

/* A mapping's id is its module's index plus one: readers want one even for frames in no module. */
static void intern_mapping(struct exporter *exporter, size_t index)
{
    const struct profile *profile = exporter->view->profile;
    const struct profile_module *module = &profile->modules.items[index];
    struct buffer *out = &exporter->out;
    uint32_t build_id = intern_build_id(exporter, profile_text(profile, module->build_id));
    const char *path = module->path ? profile_text(profile, module->path) : "[none]";
    for (size_t length; *(path += strspn(path, "/")); path += length)
        intern_bytes(exporter, INTERNED_PATH, path, length = strcspn(path, "/"));

    size_t begun = protobuf_begin(out, INTERNED_MAPPING);
    protobuf_number(out, ENTRY_ID, index + 1);
    protobuf_number(out, MAPPING_BUILD_ID, build_id);
    protobuf_number(out, MAPPING_START, module->bias + module->start);
    protobuf_number(out, MAPPING_END, module->bias + module->end);
    for (uint32_t part = build_id + 1; part <= exporter->last_id; part++)
        protobuf_number(out, MAPPING_PATH_PART, part);
    protobuf_end(out, begun);
}

/* The frame gets the same id as its name. */
static uint32_t intern_frame(struct exporter *exporter, const struct place *place)
{
    const struct profile *profile = exporter->view->profile;
    const struct profile_frame *frame = &profile->frames.items[place->frame];
    struct buffer *out = &exporter->out;
    const char *name = profile_text(profile, place->line.function);
    if (!*name) {
        exporter->name.size = 0;
        place_put_name(&exporter->name, profile, place);
        name = text_of(&exporter->name);
    }
    uint32_t id = intern_bytes(exporter, INTERNED_FUNCTION, name, strlen(name));

    size_t begun = protobuf_begin(out, INTERNED_FRAME);
    protobuf_number(out, ENTRY_ID, id);
    protobuf_number(out, FRAME_FUNCTION, id);
    protobuf_number(out, FRAME_MAPPING, (uint64_t)frame->module + 1);
    /* Readers take frames with equal names and addresses for one, and their stacks too. */
    protobuf_number(out, FRAME_ADDRESS, frame->address ? frame->address : place->line.line);
    protobuf_end(out, begun);
    return id;
}

static void list_frame(struct exporter *exporter, uint32_t frame)
{
    const struct profile *profile = exporter->view->profile;
    uint32_t places = MAX(profile->frames.items[frame].line_count, 1);
    uint32_t *first = map_slot(&exporter->frame_ids, frame);
    exporter->out.failed |= !first;
    if (first && !*first) {
        *first = exporter->last_id + 1;
        for (uint32_t line = places; line--;) {
            struct place place = frame_place(profile, frame, line);
            intern_frame(exporter, &place);
        }
    }
    for (uint32_t i = 0; first && i < places; i++)
        protobuf_number(&exporter->frame_list, CALLSTACK_FRAME, *first + i);
}

static void list_type(struct exporter *exporter, string_id type)
{
    uint32_t *id = map_slot(&exporter->type_ids, type);
    exporter->out.failed |= !id;
    if (id && !*id)
        *id = intern_frame(exporter, &(struct place){.line.function = type});
    protobuf_number(&exporter->frame_list, CALLSTACK_FRAME, id ? *id : 0);
}

static void intern_callstack(struct exporter *exporter, size_t index)
{
    const struct profile_site *site = &exporter->view->heap->sites.items[index];
    struct trail *trail = &exporter->trail;
    uint32_t depth = trail_move(trail, site->stack);
    for (exporter->frame_list.size = trail->steps[depth].mark; depth++ < trail->depth;) {
        list_frame(exporter, trail_frame(trail, depth));
        trail->steps[depth].mark = exporter->frame_list.size;
    }
    if (!site->stack)
        list_frame(exporter, 0);
    if (site->type)
        list_type(exporter, site->type);

    size_t begun = protobuf_begin(&exporter->out, INTERNED_CALLSTACK);
    protobuf_number(&exporter->out, ENTRY_ID, index + 1);
    buffer_put(&exporter->out, exporter->frame_list.data, exporter->frame_list.size);
    protobuf_end(&exporter->out, begun);
}

/* Android Studio takes a row with no allocations for a free. */
static void write_sample(struct buffer *out, size_t index, const uint64_t values[MEASURES])
{
    uint64_t bytes = MAX(values[MEASURE_TOTAL], values[MEASURE_LIVE]);
    uint64_t count = MAX(MAX(values[MEASURE_COUNT], values[MEASURE_LIVE_OBJECTS]), 1);
    size_t begun = protobuf_begin(out, DUMP_SAMPLE);
    protobuf_number(out, SAMPLE_CALLSTACK, index + 1);
    protobuf_number(out, SAMPLE_ALLOCATED, bytes);
    protobuf_number(out, SAMPLE_FREED, bytes - values[MEASURE_LIVE]);
    protobuf_number(out, SAMPLE_ALLOCATIONS, count);
    protobuf_number(out, SAMPLE_FREES, count - values[MEASURE_LIVE_OBJECTS]);
    protobuf_end(out, begun);
}

static size_t begin_packet(struct buffer *out, uint64_t time)
{
    size_t begun = protobuf_begin(out, PERFETTO_PACKET);
    protobuf_number(out, PACKET_TIMESTAMP, time);
    protobuf_number(out, PACKET_SEQUENCE, 1);
    return begun;
}

static void write_batch(struct exporter *exporter, size_t batch)
{
    const struct view *view = exporter->view;
    struct buffer *out = &exporter->out;
    size_t first = batch * SITES_IN_A_PACKET;
    size_t end = MIN(first + SITES_IN_A_PACKET, view->heap->sites.count);
    uint64_t time = START_TIME + view->process->duration;

    size_t packet = begin_packet(out, time);
    protobuf_number(out, PACKET_FLAGS, batch ? PERFETTO_NEEDS_STATE : PERFETTO_STATE_CLEARED);
    size_t interned = protobuf_begin(out, PACKET_INTERNED);
    for (size_t module = 0; !batch && module < view->profile->modules.count; module++)
        intern_mapping(exporter, module);
    for (size_t site = first; site < end; site++)
        intern_callstack(exporter, site);
    protobuf_end(out, interned);

    size_t profile = protobuf_begin(out, PACKET_PROFILE);
    protobuf_number(out, PROFILE_CONTINUED, end < view->heap->sites.count);
    protobuf_number(out, PROFILE_INDEX, batch);
    size_t dump = protobuf_begin(out, PROFILE_DUMP);
    const char *heap = profile_text(view->profile, view->heap->name);
    heap = strcmp(heap, "malloc") == 0 ? "libc.malloc" : heap;
    protobuf_number(out, DUMP_PID, view->process->pid);
    protobuf_number(out, DUMP_FROM_STARTUP, true);
    protobuf_number(out, DUMP_TIMESTAMP, time);
    protobuf_bytes(out, DUMP_HEAP_NAME, heap, strlen(heap));
    protobuf_number(out, DUMP_INTERVAL, view->heap->estimated ? view->heap->sampling.interval : 1);
    for (size_t site = first; site < end; site++)
        write_sample(out, site, view->heap->sites.items[site].values);
    protobuf_end(out, dump);
    protobuf_end(out, profile);
    protobuf_end(out, packet);
    out->failed |= exporter->frame_list.failed || exporter->name.failed;
}

/* A dump is timed by the coarse clock, and is skipped unless that is tied to the trace's own. */
static void write_clocks(struct buffer *out)
{
    static const int clocks[] = {PERFETTO_CLOCK_MONOTONIC_COARSE, PERFETTO_CLOCK_BOOT};
    size_t packet = begin_packet(out, START_TIME);
    size_t snapshot = protobuf_begin(out, PACKET_CLOCK_SNAPSHOT);
    for (size_t i = 0; i < COUNT_OF(clocks); i++) {
        size_t clock = protobuf_begin(out, SNAPSHOT_CLOCK);
        protobuf_number(out, SNAPSHOT_CLOCK_ID, (uint64_t)clocks[i]);
        protobuf_number(out, SNAPSHOT_CLOCK_TIME, START_TIME);
        protobuf_end(out, clock);
    }
    protobuf_end(out, snapshot);
    protobuf_end(out, packet);
}

static void write_process(struct buffer *out, const struct view *view)
{
    const char *name = profile_text(view->profile, view->process->name);
    size_t packet = begin_packet(out, START_TIME);
    size_t tree = protobuf_begin(out, PACKET_PROCESS_TREE);
    size_t process = protobuf_begin(out, TREE_PROCESS);
    protobuf_number(out, TREE_PID, view->process->pid);
    protobuf_number(out, TREE_PARENT_PID, view->process->parent_pid);
    protobuf_bytes(out, TREE_COMMAND, name, strlen(name));
    protobuf_end(out, process);
    protobuf_end(out, tree);
    protobuf_end(out, packet);
}

int export_heapprofd(const struct view *view, struct output *output, struct error *error)
{
    struct exporter exporter = {.view = view};
    int result = trail_start(&exporter.trail, view->profile) ? 0 : error_no_memory(error);
    write_clocks(&exporter.out);
    write_process(&exporter.out, view);
    size_t batches = MAX(howmany(view->heap->sites.count, SITES_IN_A_PACKET), 1);
    for (size_t batch = 0; result == 0 && batch < batches; batch++) {
        write_batch(&exporter, batch);
        result = output_drain(output, &exporter.out, 0, error);
    }
    trail_free(&exporter.trail);
    buffer_free(&exporter.out);
    buffer_free(&exporter.frame_list);
    buffer_free(&exporter.name);
    map_free(&exporter.frame_ids);
    map_free(&exporter.type_ids);
    return result;
}
