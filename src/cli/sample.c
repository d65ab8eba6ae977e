/* heapwire sample: changes how a running process is tracked, and shows how it is now. */
#include "cli/json.h"
#include "cli/subject.h"
#include "cli/table.h"
#include "client/target.h"
#include "protocol/ddm_extension.h"

#include <strings.h>

static struct {
    uint64_t interval;
    bool reset;
    uint64_t recent_garbage, frequent_garbage;
} options = {.recent_garbage = DDM_KEEP_CAPACITY, .frequent_garbage = DDM_KEEP_CAPACITY};

static const char *const switches[] = {
    [HEAP_EXACT] = "exact", [HEAP_SAMPLED] = "on", [HEAP_OFF] = "off"};
static const char *const mode_names[] = {
    [HEAP_EXACT] = "exact", [HEAP_SAMPLED] = "sampled", [HEAP_OFF] = "off"};

static int parse_mode(const char *word)
{
    if (!word)
        return options.interval ? HEAP_SAMPLED : DDM_KEEP_MODE;
    for (int mode = 0; mode < (int)COUNT_OF(switches); mode++)
        if (strcasecmp(word, switches[mode]) == 0 || strcasecmp(word, mode_names[mode]) == 0)
            return mode;
    return -EINVAL;
}

/* Sends the change, then reads the subject again. */
static int apply(struct subject *subject, uint8_t mode, struct error *error)
{
    if (!target_is_heapwire(subject->target))
        return error_set(error, ENOTSUP, "%s is not a running process under heapwire",
                         subject->name);
    const struct ddm_sampling_request request = {
        .mode = mode,
        .interval = options.interval,
        .reset_statistics = options.reset,
        .recent_garbage = options.recent_garbage,
        .frequent_garbage = options.frequent_garbage,
        .heap = (char *)profile_text(subject->profile, subject->view.heap->name),
    };
    struct buffer payload = {0};
    struct ddm_chunk reply;
    ddm_put_sampling_request(&payload, &request);
    int result =
        connection_ask(target_connection(subject->target), DDM_SAMPLING, &payload, &reply, error);
    buffer_free(&payload);

    struct profile *changed;
    if (result >= 0)
        result = target_load(subject->target, &(struct profile_request){0}, &changed, error);
    if (result < 0)
        return result;
    result =
        profile_select(changed, (struct selection){.heap = request.heap}, &subject->view, error);
    profile_free(subject->profile);
    subject->profile = changed;
    return result;
}

static const char *mode_name(const struct profile_sampling *sampling)
{
    return mode_names[MIN(sampling->mode, HEAP_OFF)];
}

static double mean(uint64_t sum, uint64_t count)
{
    return count ? (double)sum / (double)count : 0;
}

static void print_as_json(const struct view *view)
{
    const struct profile_sampling *sampling = &view->heap->sampling;
    const struct profile_list *lists = view->process->lists;
    json_t *report = json_view(view);
    json_put(report, "mode", json_text(mode_name(sampling)));
    json_put_count(report, "interval", sampling->interval);
    json_put_count(report, "samples", sampling->samples);
    json_put_count(report, "samples_freed", sampling->samples_freed);
    json_put_count(report, "mean_interval", mean(sampling->interval_sum, sampling->samples));
    json_put(report, "mean_depth", json_real(mean(sampling->depth_sum, sampling->samples)));
    json_put_count(report, "recent_garbage", lists[LIST_RECENT_GARBAGE].capacity);
    json_put_count(report, "frequent_garbage", lists[LIST_FREQUENT_GARBAGE].capacity);
    json_print(report);
}

static void add_row(struct table *table, const char *label, const char *value)
{
    table_cell(table, "%s", label);
    table_cell(table, "%s", value);
}

static void add_list(struct table *table, const char *label, const struct profile_list *list)
{
    table_cell(table, "%s", label);
    table_cell(table, list->capacity ? "up to %s" : "off", format_count(list->capacity).text);
}

static void print_as_table(const struct view *view)
{
    const struct profile_sampling *sampling = &view->heap->sampling;
    uint64_t samples = sampling->samples;
    struct table table = {.columns = "|", .indent = 2};
    add_row(&table, "tracking", mode_name(sampling));
    if (sampling->mode != HEAP_EXACT || samples) {
        add_row(&table, "interval", format_size(sampling->interval).text);
        add_row(&table, "samples taken", format_count(samples).text);
        add_row(&table, "samples freed", format_count(sampling->samples_freed).text);
    }
    if (samples) {
        add_row(&table, "mean interval", format_size(mean(sampling->interval_sum, samples)).text);
        table_cell(&table, "mean stack depth");
        table_cell(&table, "%.1f", mean(sampling->depth_sum, samples));
    }
    add_list(&table, "recent garbage", &view->process->lists[LIST_RECENT_GARBAGE]);
    add_list(&table, "frequent garbage", &view->process->lists[LIST_FREQUENT_GARBAGE]);
    print_heading(stdout, view);
    table_print(&table, stdout);
}

static int run(const struct invocation *invocation)
{
    int mode = parse_mode(invocation->operands[1]);
    if (mode < 0)
        return command_misused(&sample_command, "'%s' is not on, off or exact",
                               invocation->operands[1]);
    struct subject subject;
    if (!subject_open(&subject, invocation, invocation->operands[0], 0))
        return EXIT_FAILURE;
    struct error error;
    int result = apply(&subject, mode, &error);
    if (result == 0)
        (invocation->json ? print_as_json : print_as_table)(&subject.view);
    subject_close(&subject);
    return result < 0 ? print_failure(&error) : EXIT_SUCCESS;
}

static const struct command_option option_table[] = {
    {"interval", .value = "SIZE", .size = &options.interval, .minimum = 1,
     .maximum = DDM_MAX_INTERVAL, .help = "mean bytes between samples; implies on"},
    {"reset", .flag = &options.reset, .help = "set the sampling statistics to zero"},
    {"recent-garbage", .value = "N", .count = &options.recent_garbage, .maximum = MAX_LIST_CAPACITY,
     .help = "keep the last N freed blocks; 0 keeps none"},
    {"frequent-garbage", .value = "N", .count = &options.frequent_garbage,
     .maximum = MAX_LIST_CAPACITY, .help = "keep a uniform sample of N of all freed blocks"},
    {0},
};

const struct command sample_command = {
    .name = "sample",
    .operands = "TARGET [on|off|exact]",
    .summary = "switch a running process's sampling, and show its statistics",
    .description = "'on' samples a heap's new allocations, 'exact' records every one, and 'off' "
                   "records none. Blocks that were recorded are followed until they are freed, "
                   "whatever the mode. With no mode or option, nothing is changed.\n"
                   "The lists of garbage are read with heapwire allocs.",
    .options = option_table,
    .shared_options = REPORT_OPTIONS,
    .run = run,
};
