/* heapwire threads */
#include "cli/json.h"
#include "cli/subject.h"
#include "cli/table.h"

#include "base/clock.h"

enum {
    TICK = SECOND / 100 /* the unit of CPU time in /proc and in DDM */
};

static struct {
    bool no_stacks;
    uint64_t depth;
} options;

static const char *state_name(uint32_t letter)
{
    static const struct {
        char letter;
        const char *name;
    } states[] = {{'R', "running"}, {'S', "sleeping"}, {'D', "blocked"}, {'T', "stopped"},
                  {'t', "traced"},  {'Z', "ended"},    {'X', "ended"},   {0, "ended"}};
    for (size_t i = 0; i < COUNT_OF(states); i++)
        if ((uint32_t)states[i].letter == letter)
            return states[i].name;
    return "waiting";
}

static json_t *json_thread(const void *context, size_t row)
{
    const struct view *view = context;
    const struct profile_thread *thread = &view->process->threads.items[row];
    json_t *object = json_pack(
        "{so so ss ss}", "id", json_count(thread->id), "tid", json_count(thread->tid), "name",
        profile_text(view->profile, thread->name), "state", state_name(thread->state));
    json_put_count(object, "user_ns", thread->user_ticks * TICK);
    json_put_count(object, "system_ns", thread->system_ticks * TICK);
    json_put_count(object, "allocations", thread->allocations);
    json_put_count(object, "allocated_bytes", thread->allocated_bytes);
    json_put(object, "stack", json_stack(view->profile, thread->stack));
    return object;
}

static void print_thread_stack(void *context, size_t row, FILE *out)
{
    const struct view *view = context;
    print_stack(out, view->profile, view->process->threads.items[row].stack, 4, options.depth);
}

static void print_threads(struct view *view)
{
    struct table table = {.columns = ">ID|>TID|STATE|>CPU|>ALLOCATIONS|>TOTAL|NAME",
                          .after_row = print_thread_stack,
                          .context = view};
    VEC_EACH (thread, &view->process->threads) {
        uint64_t ticks = thread->user_ticks + thread->system_ticks;
        table_cell(&table, "%u", thread->id);
        table_cell(&table, "%u", thread->tid);
        table_cell(&table, "%s", state_name(thread->state));
        table_cell(&table, "%s", ticks ? format_duration(ticks * TICK).text : "-");
        table_cell(&table, "%s", format_count(thread->allocations).text);
        table_cell(&table, "%s", format_size(thread->allocated_bytes).text);
        table_cell(&table, "%s", profile_text(view->profile, thread->name));
        table_style(&table, STYLE_BOLD);
    }
    print_heading(stdout, &(struct view){view->profile, view->process, NULL});
    putchar('\n');
    table_print(&table, stdout);
    if (!view->process->threads.count)
        puts("The profile tells of no threads.");
    print_notes(stdout, view);
}

/* Stacks need ptrace. Without them, the rest is still worth showing. */
static int load(struct subject *subject, struct error *error)
{
    struct error no_stacks = {0};
    struct profile_request request = {.parts = PART_THREADS | PART_THREAD_STACKS};
    if (!options.no_stacks && subject_load(subject, request, &no_stacks) == 0)
        return 0;
    int result = subject_load(subject, (struct profile_request){.parts = PART_THREADS}, error);
    if (result == 0 && !options.no_stacks)
        print_notice("no stacks: %s", no_stacks.text);
    return result;
}

static int threads(const struct invocation *invocation)
{
    struct subject subject;
    if (!subject_connect(&subject, invocation, invocation->operands[0]))
        return EXIT_FAILURE;
    struct error error;
    int status = EXIT_SUCCESS;
    struct view *view = &subject.view;
    if (load(&subject, &error) < 0)
        status = print_failure(&error);
    else if (invocation->json)
        json_print_rows(json_view(view), (struct json_rows){"threads", view->process->threads.count,
                                                            json_thread, view});
    else
        print_threads(view);
    subject_close(&subject);
    return status;
}

static const struct command_option threads_options[] = {
    {"no-stacks", .flag = &options.no_stacks, .help = "leave out the stacks, and stop nothing"},
    {"depth", .value = "N", .count = &options.depth, .help = "cut stacks after N frames"},
    {0},
};

const struct command threads_command = {
    .name = "threads",
    .operands = "TARGET",
    .summary = "show threads, their stacks and what each allocated",
    .description = "Shows each thread, how much it has allocated and, for a running process, its "
                   "stack. Reading the stacks stops the process for a moment.",
    .options = threads_options,
    .shared_options = REPORT_OPTIONS,
    .run = threads,
};
