/* heapwire run: its options. The work is in src/run. */
#include "run/run.h"
#include "base/clock.h"
#include "cli/command.h"
#include "cli/print.h"
#include "cli/summary.h"

#include <string.h>

static struct run_options options = {.say = print_notice};
static text_list allowed, only, suppression_files;
static uint64_t recent, depth = DEFAULT_DEPTH;

static const struct command_option run_options[] = {
    {"output", 'o', "FILE", .text = &options.output,
     .help = "save the profile as FILE, or in that folder (default: heapwire.NAME.PID.pb.gz)"},
    {"no-save", .flag = &options.no_save, .help = "save no profile"},
    {"quiet", 'q', .flag = &options.quiet, .help = "print no summary"},
    {"sample", .value = "BYTES", .implied = "512K", .size = &options.settings.sample_interval,
     .minimum = 1, .maximum = UINT64_C(1) << 40,
     .help = "record one allocation in about every BYTES allocated, not all"},
    {"recent", .value = "N", .implied = "65535", .count = &recent, .minimum = 1,
     .maximum = MAX_LIST_CAPACITY, .help = "keep the latest N allocations from the start"},
    {"depth", .value = "N", .count = &depth, .minimum = 1, .maximum = MAX_DEPTH,
     .help = "keep the innermost N frames of each stack (default: 512)"},
    {"listen", .value = "[HOST:]PORT", .text = &options.listen,
     .help = "also serve JDWP on TCP; port 0 picks one"},
    {"http", .value = "[HOST:]PORT", .text = &options.http,
     .help = "serve the live page, pprof endpoints and metrics"},
    {"allow", .value = "CIDR", .list = &allowed,
     .help = "admit any TCP client from these addresses"},
    {"wait", .flag = &options.wait,
     .help = "hold the program until a client connects; implies --recent"},
    {"only", .value = "PATTERN", .list = &only,
     .help = "count only the processes whose name matches, such as 'test_*'"},
    {"leaks", .flag = &options.leaks, .help = "look for unreachable blocks as each process exits"},
    {"suppressions", .value = "FILE", .list = &suppression_files,
     .help = "overlook the leaks that match FILE's leak:PATTERN lines; implies --leaks"},
    {"max-leaked", .value = "SIZE", .size = &options.max_leaked.bytes,
     .given = &options.max_leaked.given,
     .help = "return 23 if a process leaks more than SIZE; implies --leaks"},
    {"max-peak", .value = "SIZE", .size = &options.max_peak.bytes, .given = &options.max_peak.given,
     .help = "return 23 if a process's heap grows past SIZE"},
    {"save-every", .value = "DURATION", .duration = &options.save_every,
     .minimum = 10 * MILLISECOND, .help = "also save a numbered profile this often"},
    {"keep", .value = "N", .count = &options.keep, .minimum = 1,
     .help = "keep only the first numbered profile and the latest N"},
    {0},
};

static const char *conflict(void)
{
    if (options.leaks && options.settings.sample_interval)
        return "a leak scan needs every block, so it cannot be combined with --sample";
    if (options.no_save && (options.output || options.save_every))
        return "--no-save cannot be combined with -o or --save-every";
    if (options.output && !*options.output)
        return "-o needs the name of a file or a folder";
    if (options.save_every && options.output && strcmp(options.output, "-") == 0)
        return "--save-every cannot write to standard output";
    if (options.keep && !options.save_every)
        return "--keep needs --save-every";
    if (allowed.count && !options.listen && !options.http)
        return "--allow needs --listen or --http";
    return NULL;
}

static int read_lists(struct error *error)
{
    int result = 0;
    for (size_t i = 0; result == 0 && i < allowed.count; i++)
        result = access_allow(&options.access, allowed.items[i], error);
    for (size_t i = 0; result == 0 && i < suppression_files.count; i++)
        result = suppressions_read(&options.suppressions, suppression_files.items[i], error);
    return result;
}

static void summarise(const struct profile *profile, const char *path)
{
    print_summary(stderr, profile, path);
}

static int run(const struct invocation *invocation)
{
    options.command = invocation->operands;
    options.only = only.items;
    options.only_count = only.count;
    options.leaks |= options.max_leaked.given || suppression_files.count;
    options.settings.depth = (uint32_t)depth;
    options.settings.recent_capacity = !recent && options.wait ? DEFAULT_RECENT : (uint32_t)recent;
    if (conflict())
        return command_misused(invocation->command, "%s", conflict());

    struct error error;
    if (read_lists(&error) < 0) {
        print_failure(&error);
        return EXIT_RUN_FAILED;
    }
    return run_program(&options, summarise);
}

const struct command run_command = {
    .name = "run",
    .operands = "[--] PROGRAM [ARGS...]",
    .summary = "run a program, serve its heap and save a profile",
    .description =
        "Tracks the allocations of PROGRAM and of every process that it starts, and serves them to "
        "the other commands while they run. When the last has ended, even by a crash, it saves one "
        "profile and prints a summary on standard error.\n"
        "Input, output, signals and the exit status pass through. The status is 125 if heapwire "
        "failed or a limit could not be checked, 126 if PROGRAM cannot be executed, 127 if it was "
        "not found, and 23 if it succeeded but a process broke a limit.",
    .options = run_options,
    .wraps_program = true,
    .run = run,
};
