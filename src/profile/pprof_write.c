/* Writes the standard pprof fields, which other tools read. They share the compact form's string
 * table and add to its end. A location's id is its frame's index plus one. */
#include "profile/codecs.h"

#include "base/map.h"
#include "base/text.h"
#include "profile/notes.h"
#include "profile/stack.h"
#include "profile/trail.h"
#include "protocol/gzip.h"

enum {
    /* Each sample spells out its whole stack. Past this many frames in all, the deepest stacks lose
     * their outer frames here, so that the file stays readable; our own field has them whole. */
    MAX_SAMPLE_FRAMES = 128 << 20,
    MAX_ID_BYTES = 5
};

const struct sample_type sample_types[MEASURES] = {
    {"alloc_objects", MEASURE_COUNT},
    {"alloc_space", MEASURE_TOTAL},
    {"inuse_objects", MEASURE_LIVE_OBJECTS},
    {"inuse_space", MEASURE_LIVE},
    {"peak_space", MEASURE_PEAK},
    {"temporary_objects", MEASURE_TEMPORARY},
};

struct writer {
    const struct profile *profile;
    struct buffer out;
    size_t string_count;
    struct view main;
    VEC(struct view) views; /* whose sites become samples */
    struct {
        uint64_t pid, process, heap, type;
    } keys;

    struct trail trail;
    uint8_t *ids, *ids_end; /* the trail's location ids, innermost first, up to the fixed end */
    uint32_t depth_limit;
    bool *frame_used;
    struct map functions;
    struct buffer scratch;
};

/* Call it only between the outermost fields. */
static uint64_t add_string(struct writer *writer, const char *text)
{
    protobuf_bytes(&writer->out, PPROF_STRING, text, strlen(text));
    return writer->string_count++;
}

/* A message of numbers, where values[n] is field n. */
static void write_numbers(struct buffer *out, uint32_t field, const uint64_t *values, size_t count)
{
    size_t begun = protobuf_begin(out, field);
    for (uint32_t number = 1; number < count; number++)
        if (values[number])
            protobuf_number(out, number, values[number]);
    protobuf_end(out, begun);
}

static uint64_t write_value_type(struct writer *writer, uint32_t field, const char *name,
                                 bool bytes)
{
    uint64_t type[PPROF_VALUE_FIELDS] = {0};
    type[PPROF_VALUE_TYPE] = add_string(writer, name);
    type[PPROF_VALUE_UNIT] = add_string(writer, bytes ? "bytes" : "count");
    write_numbers(&writer->out, field, type, COUNT_OF(type));
    return type[PPROF_VALUE_TYPE];
}

static void write_comment(void *context, const char *note)
{
    struct writer *writer = context;
    writer->scratch.size = 0;
    text_put_safe(&writer->scratch, note);
    protobuf_number(&writer->out, PPROF_COMMENT, add_string(writer, text_of(&writer->scratch)));
}

static void write_header(struct writer *writer, enum measure shown)
{
    struct buffer *out = &writer->out;
    for (const struct sample_type *type = sample_types; type < sample_types + MEASURES; type++) {
        uint64_t name = write_value_type(writer, PPROF_SAMPLE_TYPE, type->name,
                                         measure_is_bytes(type->measure));
        if (type->measure == shown)
            protobuf_number(out, PPROF_DEFAULT_SAMPLE_TYPE, name);
    }
    const struct profile_heap *heap = writer->main.heap;
    write_value_type(writer, PPROF_PERIOD_TYPE, "space", true);
    protobuf_number(out, PPROF_PERIOD, heap && heap->estimated ? heap->sampling.interval : 1);
    if (writer->main.process) {
        protobuf_number(out, PPROF_TIME, writer->main.process->start_time);
        protobuf_number(out, PPROF_DURATION, writer->main.process->duration);
        view_each_note(&writer->main, write_comment, writer);
    }
    writer->keys.pid = add_string(writer, "pid");
    writer->keys.process = add_string(writer, "process");
    writer->keys.heap = add_string(writer, "heap");
    writer->keys.type = add_string(writer, "type");
}

static void write_label(struct buffer *out, uint64_t key, string_id text, uint64_t number)
{
    const uint64_t label[] = {
        [PPROF_LABEL_KEY] = key, [PPROF_LABEL_TEXT] = text, [PPROF_LABEL_NUMBER] = number};
    if (text || number)
        write_numbers(out, PPROF_SAMPLE_LABEL, label, COUNT_OF(label));
}

static uint32_t choose_depth_limit(const struct writer *writer)
{
    for (uint32_t limit = writer->trail.deepest;; limit /= 2) {
        size_t frames = 0;
        VEC_EACH (view, &writer->views)
            VEC_EACH (site, &view->heap->sites)
                frames += MIN(writer->trail.depths[site->stack], limit);
        if (frames <= MAX_SAMPLE_FRAMES || limit == 1)
            return limit;
    }
}

static void write_location_ids(struct writer *writer, stack_id stack)
{
    if (!stack) {
        writer->frame_used[0] = true;
        protobuf_number(&writer->out, PPROF_SAMPLE_LOCATION, 1);
        return;
    }
    struct trail *trail = &writer->trail;
    for (uint32_t depth = trail_move(trail, stack) + 1; depth <= trail->depth; depth++) {
        uint32_t frame = trail_frame(trail, depth);
        writer->frame_used[frame] = true;
        trail->steps[depth].mark = trail->steps[depth - 1].mark + varint_size(frame + 1);
        varint_store(writer->ids_end - trail->steps[depth].mark, frame + 1);
    }
    size_t whole = trail->steps[trail->depth].mark;
    size_t dropped = trail->steps[trail->depth - MIN(trail->depth, writer->depth_limit)].mark;
    protobuf_bytes(&writer->out, PPROF_SAMPLE_LOCATION, writer->ids_end - whole, whole - dropped);
}

static void write_samples(struct writer *writer, const struct view *view)
{
    struct buffer *out = &writer->out, *labels = &writer->scratch;
    labels->size = 0;
    write_label(labels, writer->keys.pid, 0, view->process->pid);
    write_label(labels, writer->keys.process, view->process->name, 0);
    write_label(labels, writer->keys.heap, view->heap->name, 0);

    VEC_EACH (site, &view->heap->sites) {
        uint8_t values[MEASURES * MAX_VARINT_BYTES], *end = values;
        for (size_t i = 0; i < MEASURES; i++)
            end = varint_store(end, MIN(site->values[sample_types[i].measure], INT64_MAX));

        /* In this order, what one sample has in common with the last is one run of bytes. */
        size_t begun = protobuf_begin(out, PPROF_SAMPLE);
        protobuf_bytes(out, PPROF_SAMPLE_VALUE, values, (size_t)(end - values));
        write_location_ids(writer, site->stack);
        buffer_put(out, labels->data, labels->size);
        write_label(out, writer->keys.type, site->type, 0);
        protobuf_end(out, begun);
    }
}

static bool looks_like_program(const struct writer *writer, size_t module, bool strictly)
{
    const struct profile *profile = writer->profile;
    const char *name = path_last_part(profile_text(profile, profile->modules.items[module].path));
    if (!strictly)
        return !strstr(name, ".so");
    return writer->main.process &&
           strcmp(name, profile_text(profile, writer->main.process->name)) == 0;
}

/* pprof takes the first mapping for the program. 0 if there are none. */
static size_t program_module(const struct writer *writer)
{
    for (int strictly = 1; strictly >= 0; strictly--)
        for (size_t module = 1; module < writer->profile->modules.count; module++)
            if (looks_like_program(writer, module, strictly))
                return module;
    return writer->profile->modules.count - 1;
}

static void write_mapping(struct writer *writer, size_t id, bool named)
{
    const struct profile_module *module = &writer->profile->modules.items[id];
    const uint64_t mapping[] = {
        [PPROF_MAPPING_ID] = id,
        [PPROF_MAPPING_START] = module->bias + module->start,
        [PPROF_MAPPING_LIMIT] = module->bias + module->end,
        [PPROF_MAPPING_FILE] = module->path,
        [PPROF_MAPPING_BUILD_ID] = module->build_id,
        [PPROF_MAPPING_HAS_FUNCTIONS] = named,
        [PPROF_MAPPING_HAS_FILES] = named,
        [PPROF_MAPPING_HAS_LINES] = named,
        [PPROF_MAPPING_HAS_INLINES] = named,
    };
    write_numbers(&writer->out, PPROF_MAPPING, mapping, COUNT_OF(mapping));
}

/* Writes the place's function if it is new, and returns its id. */
static uint32_t function_id(struct writer *writer, const struct place *place)
{
    uint64_t function[PPROF_FUNCTION_FIELDS] = {
        [PPROF_FUNCTION_NAME] = place->line.function, [PPROF_FUNCTION_FILE] = place->line.file};
    if (!place->line.function) {
        struct buffer name = {0};
        place_put_name(&name, writer->profile, place);
        function[PPROF_FUNCTION_NAME] = add_string(writer, text_of(&name));
        writer->out.failed |= name.failed;
        buffer_free(&name);
    }
    uint32_t *id = map_slot(&writer->functions,
                            map_pair((uint32_t)function[PPROF_FUNCTION_NAME], place->line.file));
    if (!id) {
        writer->out.failed = true;
        return 0;
    }
    if (!*id) {
        function[PPROF_FUNCTION_ID] = *id = (uint32_t)writer->functions.count;
        write_numbers(&writer->out, PPROF_FUNCTION, function, COUNT_OF(function));
    }
    return *id;
}

/* Scrapers match samples by address, so a frame that has none gets a lasting one from its name. */
static uint64_t location_address(const struct profile *profile, const struct profile_frame *frame)
{
    if (frame->address || frame->module || !frame->line_count)
        return profile->modules.items[frame->module].bias + frame->address;
    const struct profile_line *line = &profile->lines.items[frame->first_line];
    const char *function = profile_text(profile, line->function);
    const char *file = profile_text(profile, line->file);
    uint64_t hash = hash_bytes(file, strlen(file), line->line);
    return hash_bytes(function, strlen(function), hash) >> 16;
}

static void write_location(struct writer *writer, uint32_t index, bool named)
{
    const struct profile *profile = writer->profile;
    const struct profile_frame *frame = &profile->frames.items[index];
    struct buffer *location = &writer->scratch;
    location->size = 0;
    protobuf_number(location, PPROF_LOCATION_ID, (uint64_t)index + 1);
    protobuf_number(location, PPROF_LOCATION_MAPPING, frame->module);
    protobuf_number(location, PPROF_LOCATION_ADDRESS, location_address(profile, frame));
    for (uint32_t i = 0; i < MAX(frame->line_count, named || !frame->module); i++) {
        struct place place = frame_place(profile, index, i);
        const uint64_t line[] = {[PPROF_LINE_FUNCTION] = function_id(writer, &place),
                                 [PPROF_LINE_NUMBER] = place.line.line};
        write_numbers(location, PPROF_LOCATION_LINE, line, COUNT_OF(line));
    }
    protobuf_bytes(&writer->out, PPROF_LOCATION, location->data, location->size);
}

/* An embedded server saves native frames unnamed, and then pprof may name them from the binaries.
 * Otherwise the file stands alone, and a frame without a name is called module+offset. */
static void write_code(struct writer *writer)
{
    const struct profile *profile = writer->profile;
    bool named = false;
    VEC_EACH (frame, &profile->frames)
        named |= frame->module && frame->line_count;

    size_t program = program_module(writer);
    if (program)
        write_mapping(writer, program, named);
    for (size_t module = 1; module < profile->modules.count; module++)
        if (module != program)
            write_mapping(writer, module, named);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        if (writer->frame_used[frame])
            write_location(writer, frame, named);
}

/* Readers add up all samples, so these are the heaps of one name: they cannot overlap. */
static int choose_views(struct writer *writer, struct selection selection, struct error *error)
{
    const struct profile *profile = writer->profile;
    int result = profile_select(profile, selection, &writer->main, error);
    if (result < 0) /* A run in which nothing was tracked is still saved, with the reason. */
        return selection.pid || selection.heap ? result : 0;
    VEC_EACH (process, &profile->processes)
        VEC_EACH (heap, &process->heaps)
            if (heap->name == writer->main.heap->name &&
                (!selection.pid || process->pid == selection.pid) &&
                !vec_push(&writer->views, (struct view){profile, process, heap}))
                return error_no_memory(error);
    return 0;
}

/* With ten million stacks or so, the samples would make the file too large for us to read back. */
static void write_body(struct writer *writer)
{
    size_t header_size = writer->out.size, header_strings = writer->string_count;
    VEC_EACH (view, &writer->views)
        write_samples(writer, view);
    write_code(writer);
    if (writer->out.size >= MAX_PROFILE_BYTES) {
        writer->out.size = header_size;
        writer->string_count = header_strings;
        write_comment(writer, "There are too many stacks to list as samples: use heapwire top.");
    }
}

static bool write_file(struct writer *writer, const struct pprof_options *options)
{
    const struct profile *profile = writer->profile;
    if (!trail_start(&writer->trail, profile))
        return false;
    size_t id_room = ((size_t)writer->trail.deepest + 1) * MAX_ID_BYTES;
    writer->ids = malloc(id_room);
    writer->frame_used = calloc(profile->frames.count, sizeof *writer->frame_used);
    if (!writer->ids || !writer->frame_used)
        return false;
    writer->ids_end = writer->ids + id_room;
    writer->depth_limit = choose_depth_limit(writer);

    (options->standard_only ? encode_strings : profile_encode)(profile, &writer->out);
    writer->string_count = profile->strings.count;
    write_header(writer, options->shown      ? *options->shown
                         : writer->main.heap ? view_default_measure(&writer->main)
                                             : MEASURE_LIVE);
    write_body(writer);
    return !profile->failed && !writer->out.failed && !writer->scratch.failed;
}

int profile_to_pprof(const struct profile *profile, const struct pprof_options *options,
                     struct buffer *out, struct error *error)
{
    struct writer writer = {.profile = profile};
    int result = choose_views(&writer, options->selection, error);
    if (result == 0 && !write_file(&writer, options))
        result = error_no_memory(error);
    if (result == 0) {
        gzip_pack(out, writer.out.data, writer.out.size);
        result = out->failed ? error_no_memory(error) : 0;
    }
    buffer_free(&writer.out);
    buffer_free(&writer.scratch);
    vec_free(&writer.views);
    trail_free(&writer.trail);
    map_free(&writer.functions);
    free(writer.ids);
    free(writer.frame_used);
    return result;
}
