/* Reads the text heap profiles of gperftools and jemalloc: a header, stacks of addresses with their
 * figures, then the process's memory map. The frames are left for the caller to name. */
#include "profile/codecs.h"

#include "base/text.h"
#include "profile/merge.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#define GPERFTOOLS_START "heap profile:"
#define JEMALLOC_START "heap_v2/"
#define MAP_START "\nMAPPED_LIBRARIES:"
#define FIGURES " %" SCNu64 ": %" SCNu64 " [ %" SCNu64 ": %" SCNu64 " ]"
/* Only a program that is linked for a fixed address lies this low. */
#define HIGHEST_FIXED_ADDRESS UINT32_MAX

struct code_range {
    uint64_t start, end;
    uint32_t module;
    uint64_t bias;
};

struct reader {
    struct decoding *decoding;
    struct profile *profile;
    struct profile_heap *heap;
    VEC(struct code_range) ranges; /* by rising address */
    VEC(uint32_t) frames;          /* of one stack */
};

static bool starts_with(struct cursor file, const char *start)
{
    return file.size >= strlen(start) && memcmp(file.data, start, strlen(start)) == 0;
}

bool is_text_profile(struct cursor file)
{
    return starts_with(file, GPERFTOOLS_START) || starts_with(file, JEMALLOC_START);
}

/* A file's first mapping tells where it was loaded, and its executable ones hold the frames. */
static void read_map(struct reader *reader, char *lines)
{
    uint64_t bias = 0, previous_end = 0;
    const char *previous_path = "";
    for (char *line; !reader->decoding->failure && (line = strsep(&lines, "\r\n"));) {
        struct code_range range = {0};
        uint64_t offset;
        char access[5] = "";
        const char *path = strchr(line, '/');
        // NOLINTNEXTLINE(cert-err34-c): a number out of range only misplaces a frame
        if (!path || sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64, &range.start, &range.end,
                            access, &offset) != 4)
            continue;
        /* With some linkers, a file's second segment starts on its first page too. */
        if (!offset && (range.start != previous_end || strcmp(path, previous_path) != 0))
            bias = range.start > HIGHEST_FIXED_ADDRESS ? range.start : 0;
        previous_end = range.end;
        previous_path = path;
        if (access[2] != 'x' || !decoding_spend(reader->decoding, 1, 4 * sizeof range))
            continue;
        struct profile_module module = {
            .path = profile_string(reader->profile, path), .bias = bias, .end = range.end - bias};
        range.module = profile_module(reader->profile, &module);
        range.bias = bias;
        if (!vec_push(&reader->ranges, range))
            decoding_fail(reader->decoding, ENOMEM);
    }
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct code_range *range = element;
    return address < range->start ? -1 : address >= range->end;
}

static uint32_t frame_at(struct reader *reader, uint64_t address)
{
    const struct code_range *range =
        reader->ranges.count ? bsearch(&address, reader->ranges.items, reader->ranges.count,
                                       sizeof *range, compare_address)
                             : NULL;
    return range ? profile_native_frame(reader->profile, range->module, address - range->bias)
                 : profile_native_frame(reader->profile, 0, address);
}

/* The addresses are those to return to, innermost first. */
static stack_id read_stack(struct reader *reader, char *text)
{
    reader->frames.count = 0;
    for (uint64_t address;
         reader->frames.count < MAX_STACK_FRAMES && (address = strtoull(text, &text, 16));)
        if (!vec_push(&reader->frames, frame_at(reader, address - 1)))
            return decoding_fail(reader->decoding, ENOMEM);

    size_t known_nodes = reader->profile->nodes.count;
    stack_id stack = 0;
    for (size_t i = reader->frames.count; i--;)
        stack = profile_node(reader->profile, stack, reader->frames.items[i]);
    decoding_spend_on_calls(reader->decoding, known_nodes);
    return stack;
}

/* Each sampled block stands for as many as were likely to be passed over at its size. */
static void scale_up(uint64_t *objects, uint64_t *bytes, uint64_t interval)
{
    if (!interval || !*objects || !*bytes)
        return;
    double factor = -1 / expm1(-(double)*bytes / (double)*objects / (double)interval);
    *objects = (uint64_t)fmin(round((double)*objects * factor), (double)INT64_MAX);
    *bytes = (uint64_t)fmin(round((double)*bytes * factor), (double)INT64_MAX);
}

static void read_figures(struct reader *reader, const char *text, stack_id stack)
{
    struct profile_site site = {.stack = stack};
    uint64_t *values = site.values, interval = reader->heap->sampling.interval;
    // NOLINTNEXTLINE(cert-err34-c): a number out of range saturates
    if (sscanf(text, FIGURES, &values[MEASURE_LIVE_OBJECTS], &values[MEASURE_LIVE],
               &values[MEASURE_COUNT], &values[MEASURE_TOTAL]) != 4)
        decoding_fail(reader->decoding, EBADMSG);
    scale_up(&values[MEASURE_LIVE_OBJECTS], &values[MEASURE_LIVE], interval);
    scale_up(&values[MEASURE_COUNT], &values[MEASURE_TOTAL], interval);
    add_measures(reader->heap->totals, values);
    if (decoding_spend(reader->decoding, 1, sizeof site) && !vec_push(&reader->heap->sites, site))
        decoding_fail(reader->decoding, ENOMEM);
}

/* gperftools writes "FIGURES @ STACK". jemalloc writes "@ STACK", then "t*: FIGURES" for all
 * threads and a line for each. */
static void read_sites(struct reader *reader, char *lines)
{
    char *pending = NULL;
    for (char *line; !reader->decoding->failure && (line = strsep(&lines, "\r\n"));) {
        line += strspn(line, " \t");
        char *mark = strchr(line, '@');
        if (mark == line) {
            pending = mark + 1;
        } else if (pending && strncmp(line, "t*:", 3) == 0) {
            read_figures(reader, line + 3, read_stack(reader, pending));
            pending = NULL;
        } else if (mark && *line != 't') {
            read_figures(reader, line, read_stack(reader, mark + 1));
        }
    }
}

static void read_profile(struct reader *reader, char *lines, char *map)
{
    struct profile *profile = reader->profile;
    struct profile_process *process = profile_add_process(profile);
    reader->heap = process ? profile_add_heap(profile, process) : NULL;
    if (!reader->heap)
        return;
    *map = '\0';
    const char *sampling = strstr(strsep(&lines, "\n"), JEMALLOC_START);
    read_map(reader, map + 1);
    describe_foreign(profile, process,
                     sampling ? strtoull(sampling + strlen(JEMALLOC_START), NULL, 10) : 0);
    read_sites(reader, lines);
    heap_combine_rows(reader->heap);
    process->problem = profile_string(
        profile,
        "this profile is another tool's, with no figures for peak or temporary; its frames "
        "are named from the files that are at their paths now");
}

int decode_text(struct decoding *decoding, struct cursor file, struct error *error)
{
    char *text = strndup((const char *)file.data, file.size);
    if (!text)
        return error_no_memory(error);
    struct reader reader = {.decoding = decoding, .profile = decoding->profile};
    char *map = strstr(text, MAP_START);
    int result = 0;
    if (map && text_ends_with(map, "\n"))
        read_profile(&reader, text, map);
    else if (strstr(text, "# runtime.MemStats"))
        result = error_set(error, EBADMSG, "this is Go's text view: fetch it without ?debug=1");
    else
        decoding_fail(decoding, EBADMSG);
    vec_free(&reader.ranges);
    vec_free(&reader.frames);
    free(text);
    return result;
}
