/* Reads a pprof heap profile that lacks our own field: another tool's, or a scrape of ours.
 * Its fields may come in any order, so each kind gets a pass of its own. */
#include "profile/codecs.h"

#include "base/map.h"
#include "base/text.h"
#include "profile/merge.h"

enum {
    MAX_SAMPLE_TYPES = 64,
    UNUSED_TYPE = MEASURES,
    BYTES_FOR_AN_ID = 64 /* its row, and its entry in a map that has just grown */
};

/* What pprof calls the live figures when it converts a profile that has no others. */
static const struct sample_type converted_types[] = {{"objects", MEASURE_LIVE_OBJECTS},
                                                     {"space", MEASURE_LIVE}};

struct mapping {
    uint32_t module;
    uint64_t bias;
};

struct reader {
    struct decoding *decoding;
    struct profile *profile;
    uint64_t header[PPROF_FIELDS];
    unsigned measures[MAX_SAMPLE_TYPES]; /* of each sample type */
    size_t type_count;
    string_id last_type;
    bool has[MEASURES + 1];
    bool negative;

    /* Each map takes an id to its index plus one; locations go straight to frames. */
    VEC(struct mapping) mappings;
    VEC(struct profile_line) functions;
    struct map mapping_ids, function_ids, location_ids, process_ids;
    VEC(uint32_t) frames; /* of one sample */
};

struct labels {
    uint32_t pid;
    string_id process, heap, type;
};

static void require(struct reader *reader, bool condition, int code)
{
    if (!condition)
        decoding_fail(reader->decoding, code);
}

static void read_numbers(struct reader *reader, struct cursor message, uint64_t *values,
                         size_t count)
{
    protobuf_read_numbers(&message, values, count);
    require(reader, !message.failed, EBADMSG);
}

static void define(struct reader *reader, struct map *ids, uint64_t id, size_t value)
{
    uint32_t *slot =
        decoding_spend(reader->decoding, 1, BYTES_FOR_AN_ID) ? map_slot(ids, id) : NULL;
    require(reader, slot, ENOMEM);
    if (slot)
        *slot = (uint32_t)value;
}

static unsigned find_measure(const char *name, const struct sample_type *types, size_t count,
                             unsigned otherwise)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(types[i].name, name) == 0)
            return types[i].measure;
    return otherwise;
}

static void read_sample_type(struct reader *reader, struct cursor message)
{
    uint64_t type[PPROF_VALUE_FIELDS];
    read_numbers(reader, message, type, COUNT_OF(type));
    reader->last_type = decoding_string(reader->decoding, type[PPROF_VALUE_TYPE]);
    const char *name = profile_text(reader->profile, reader->last_type);
    unsigned measure = find_measure(name, converted_types, COUNT_OF(converted_types), UNUSED_TYPE);
    measure = find_measure(name, sample_types, MEASURES, measure);
    reader->has[measure] = true;
    require(reader, reader->type_count < MAX_SAMPLE_TYPES, EBADMSG);
    if (reader->type_count < MAX_SAMPLE_TYPES)
        reader->measures[reader->type_count++] = measure;
}

static void read_mapping(struct reader *reader, struct cursor message)
{
    uint64_t fields[PPROF_MAPPING_FIELDS];
    read_numbers(reader, message, fields, COUNT_OF(fields));
    uint64_t bias = fields[PPROF_MAPPING_START] - fields[PPROF_MAPPING_OFFSET];
    struct profile_module module = {
        .path = decoding_string(reader->decoding, fields[PPROF_MAPPING_FILE]),
        .build_id = decoding_string(reader->decoding, fields[PPROF_MAPPING_BUILD_ID]),
        .bias = bias,
        .end = fields[PPROF_MAPPING_LIMIT] - bias,
    };
    struct mapping mapping = {profile_module(reader->profile, &module), bias};
    require(reader, vec_push(&reader->mappings, mapping), ENOMEM);
    define(reader, &reader->mapping_ids, fields[PPROF_MAPPING_ID], reader->mappings.count);
}

static void read_function(struct reader *reader, struct cursor message)
{
    uint64_t fields[PPROF_FUNCTION_FIELDS];
    read_numbers(reader, message, fields, COUNT_OF(fields));
    uint64_t name = fields[PPROF_FUNCTION_NAME];
    struct profile_line function = {
        .function =
            decoding_string(reader->decoding, name ? name : fields[PPROF_FUNCTION_SYSTEM_NAME]),
        .file = decoding_string(reader->decoding, fields[PPROF_FUNCTION_FILE]),
    };
    require(reader, vec_push(&reader->functions, function), ENOMEM);
    define(reader, &reader->function_ids, fields[PPROF_FUNCTION_ID], reader->functions.count);
}

static void read_line(struct reader *reader, struct cursor message)
{
    uint64_t fields[PPROF_LINE_FIELDS];
    read_numbers(reader, message, fields, COUNT_OF(fields));
    uint32_t function = map_get(&reader->function_ids, fields[PPROF_LINE_FUNCTION]);
    require(reader, function || !fields[PPROF_LINE_FUNCTION], EBADMSG);
    if (!function || !decoding_spend(reader->decoding, 1, sizeof(struct profile_line)))
        return;
    struct profile_line line = reader->functions.items[function - 1];
    line.line = fields[PPROF_LINE_NUMBER] <= INT32_MAX ? (uint32_t)fields[PPROF_LINE_NUMBER] : 0;
    require(reader, vec_push(&reader->profile->lines, line), ENOMEM);
}

static void read_each(struct reader *reader, struct cursor message, uint32_t number,
                      void (*read)(struct reader *reader, struct cursor message))
{
    for (struct protobuf_field field;
         !reader->decoding->failure && protobuf_next(&message, &field);)
        if (field.number == number)
            read(reader, field.content);
}

static void read_location(struct reader *reader, struct cursor message)
{
    struct profile *profile = reader->profile;
    uint64_t fields[PPROF_LOCATION_FIELDS];
    read_numbers(reader, message, fields, COUNT_OF(fields));
    struct profile_frame frame = {.first_line = (uint32_t)profile->lines.count,
                                  .address = fields[PPROF_LOCATION_ADDRESS]};
    read_each(reader, message, PPROF_LOCATION_LINE, read_line);
    /* The address is an offset in the file, not always the one that its symbols use. An empty line
     * keeps the frame from being named wrongly later. */
    if (profile->lines.count == frame.first_line)
        require(reader, vec_push(&profile->lines, (struct profile_line){0}), ENOMEM);
    frame.line_count = (uint32_t)MIN(profile->lines.count - frame.first_line, MAX_INLINED);

    uint32_t mapping = map_get(&reader->mapping_ids, fields[PPROF_LOCATION_MAPPING]);
    if (mapping && frame.address && reader->mappings.items[mapping - 1].module) {
        frame.module = reader->mappings.items[mapping - 1].module;
        frame.address -= reader->mappings.items[mapping - 1].bias;
    }
    require(reader, vec_push(&profile->frames, frame), ENOMEM);
    define(reader, &reader->location_ids, fields[PPROF_LOCATION_ID], profile->frames.count - 1);
}

static void read_label(struct reader *reader, struct cursor message, struct labels *labels)
{
    uint64_t fields[PPROF_LABEL_FIELDS];
    read_numbers(reader, message, fields, COUNT_OF(fields));
    const char *key =
        profile_text(reader->profile, decoding_string(reader->decoding, fields[PPROF_LABEL_KEY]));
    string_id text = decoding_string(reader->decoding, fields[PPROF_LABEL_TEXT]);
    if (strcmp(key, "pid") == 0)
        labels->pid = (uint32_t)fields[PPROF_LABEL_NUMBER];
    else if (strcmp(key, "process") == 0)
        labels->process = text;
    else if (strcmp(key, "heap") == 0)
        labels->heap = text;
    else if (strcmp(key, "type") == 0)
        labels->type = text;
}

static string_id describe_gaps(struct reader *reader)
{
    struct buffer text = {0};
    for (size_t measure = 0; measure < MEASURE_LIVE_OBJECTS; measure++)
        if (!reader->has[measure])
            buffer_printf(&text, "%s%s",
                          text.size ? ", " : "this profile is another tool's, with no figures for ",
                          measure_names[measure]);
    require(reader, !text.failed, ENOMEM);
    string_id description = profile_string(reader->profile, text_of(&text));
    buffer_free(&text);
    return description;
}

void describe_foreign(struct profile *profile, struct profile_process *process, uint64_t interval)
{
    const char *program =
        profile_text(profile, profile->modules.items[profile->modules.count > 1].path);
    process->name = profile_string(profile, *program ? path_last_part(program) : "unnamed program");
    struct profile_heap *heap = process->heaps.items;
    heap->id = HEAP_MALLOC + 1;
    heap->name = profile_string(profile, "heap");
    heap->estimated = interval > 1;
    if (heap->estimated)
        heap->sampling = (struct profile_sampling){.mode = HEAP_SAMPLED, .interval = interval};
}

static bool add_process(struct reader *reader, const struct labels *labels)
{
    struct profile *profile = reader->profile;
    size_t size = sizeof(struct profile_process) + 4 * sizeof(struct profile_heap);
    struct profile_process *process =
        decoding_spend(reader->decoding, 1, size) ? profile_add_process(profile) : NULL;
    struct profile_heap *heap = process ? profile_add_heap(profile, process) : NULL;
    if (!heap)
        return decoding_fail(reader->decoding, ENOMEM);

    describe_foreign(profile, process, reader->header[PPROF_PERIOD]);
    process->pid = labels->pid;
    process->name = labels->process ? labels->process : process->name;
    process->start_time = reader->header[PPROF_TIME];
    process->duration = reader->header[PPROF_DURATION];
    process->problem = describe_gaps(reader);
    heap->name = labels->heap ? labels->heap : heap->name;
    return true;
}

static struct profile_heap *heap_for(struct reader *reader, const struct labels *labels)
{
    uint32_t *known = map_slot(&reader->process_ids, map_pair(labels->pid, labels->process));
    require(reader, known, ENOMEM);
    if (!known || (!*known && !add_process(reader, labels)))
        return NULL;
    *known = *known ? *known : (uint32_t)reader->profile->processes.count;
    return reader->profile->processes.items[*known - 1].heaps.items;
}

static void read_frames(struct reader *reader, struct cursor ids)
{
    while (cursor_left(&ids) && reader->frames.count < MAX_STACK_FRAMES) {
        uint32_t frame = map_get(&reader->location_ids, cursor_varint(&ids));
        require(reader, frame && !ids.failed, EBADMSG);
        require(reader, vec_push(&reader->frames, frame), ENOMEM);
    }
}

static void read_values(struct reader *reader, struct cursor in, uint64_t *values, size_t *count)
{
    for (; cursor_left(&in); ++*count) {
        uint64_t value = cursor_varint(&in);
        if (*count < reader->type_count && reader->measures[*count] != UNUSED_TYPE) {
            values[reader->measures[*count]] = value;
            reader->negative |= value > INT64_MAX;
        }
    }
    require(reader, !in.failed, EBADMSG);
}

static void read_sample(struct reader *reader, struct cursor message)
{
    struct profile_site site = {0};
    struct labels labels = {0};
    size_t value_count = 0, known_nodes = reader->profile->nodes.count;
    reader->frames.count = 0;
    for (struct protobuf_field field; protobuf_next(&message, &field);) {
        if (field.number == PPROF_SAMPLE_LOCATION)
            read_frames(reader, field.content);
        else if (field.number == PPROF_SAMPLE_VALUE)
            read_values(reader, field.content, site.values, &value_count);
        else if (field.number == PPROF_SAMPLE_LABEL)
            read_label(reader, field.content, &labels);
    }
    require(reader, !message.failed && value_count == reader->type_count, EBADMSG);
    struct profile_heap *heap = reader->decoding->failure ? NULL : heap_for(reader, &labels);
    if (!heap)
        return;

    for (size_t i = reader->frames.count; i--;)
        site.stack = profile_node(reader->profile, site.stack, reader->frames.items[i]);
    site.type = labels.type;
    add_measures(heap->totals, site.values);
    decoding_spend_on_calls(reader->decoding, known_nodes);
    decoding_spend(reader->decoding, 1, sizeof site);
    require(reader, vec_push(&heap->sites, site), ENOMEM);
}

static int read_profile(struct reader *reader, struct cursor file, struct error *error)
{
    read_numbers(reader, file, reader->header, COUNT_OF(reader->header));
    read_each(reader, file, PPROF_SAMPLE_TYPE, read_sample_type);
    require(reader, reader->type_count, EBADMSG);
    if (!memchr(reader->has, true, MEASURES))
        return error_set(error, EBADMSG, "this pprof profile measures '%s', not a heap",
                         profile_text(reader->profile, reader->last_type));
    read_each(reader, file, PPROF_MAPPING, read_mapping);
    read_each(reader, file, PPROF_FUNCTION, read_function);
    read_each(reader, file, PPROF_LOCATION, read_location);
    read_each(reader, file, PPROF_SAMPLE, read_sample);
    if (reader->negative)
        return error_set(error, EBADMSG,
                         "this pprof profile is a difference, with negative values: "
                         "give both originals to 'heapwire diff'");
    if (!reader->profile->processes.count)
        add_process(reader, &(struct labels){0});
    VEC_EACH (process, &reader->profile->processes)
        VEC_EACH (heap, &process->heaps)
            heap_combine_rows(heap);
    return 0;
}

int decode_standard_fields(struct decoding *decoding, struct cursor file, struct error *error)
{
    struct reader reader = {.decoding = decoding, .profile = decoding->profile};
    int result = read_profile(&reader, file, error);
    vec_free(&reader.mappings);
    vec_free(&reader.functions);
    vec_free(&reader.frames);
    map_free(&reader.mapping_ids);
    map_free(&reader.function_ids);
    map_free(&reader.location_ids);
    map_free(&reader.process_ids);
    return result;
}
