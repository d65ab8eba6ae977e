/* heapwire dump */
#include "base/clock.h"
#include "base/text.h"
#include "cli/dump_json.h"
#include "cli/subject.h"
#include "profile/encoding.h"
#include "profile/export.h"
#include "profile/merge.h"
#include "profile/notes.h"
#include "profile/recent_chunk.h"

#include <poll.h>
#include <unistd.h>

enum format {
    FORMAT_PPROF,
    FORMAT_FOLDED,
    FORMAT_JSON,
    FORMAT_ALLOC,
    FORMAT_HPROF,
    FORMAT_HEAPPROFD,
    FORMATS
};

static const char *const format_names[FORMATS + 1] = {"pprof", "folded", "json",
                                                      "alloc", "hprof",  "heapprofd"};

static struct {
    const char *path;
    unsigned format, measure;
    bool has_format, has_measure, contents, android;
} options;

static int load(struct subject *subject, unsigned parts, struct error *error)
{
    int result = subject_load(subject, (struct profile_request){.parts = parts}, error);
    progress_begin("Writing");
    return result;
}

static void pass_on(void *context, const char *note)
{
    (void)context;
    print_notice("%s", note);
}

/* For the formats that hold one process, and have no room for the notes on its figures. */
static int load_bare_sites(struct subject *subject, struct error *error)
{
    int result = load(subject, PART_SITES, error);
    if (result < 0)
        return result;
    const struct profile_process *process = subject->view.process;
    if (subject->profile->processes.count > 1 && !subject->selection.pid)
        print_notice("writing only the largest process, %s (pid %u); --pid chooses another",
                     profile_text(subject->profile, process->name), process->pid);
    view_each_note(&subject->view, pass_on, NULL);
    return 0;
}

static int write_pprof(struct subject *subject, struct output *output, struct error *error)
{
    int result = load(subject, PARTS_WITHOUT_STOPPING, error);
    if (result < 0)
        return result;
    /* A file for one process must not carry the others along. */
    struct profile *single = subject->selection.pid ? profile_new() : NULL;
    if (subject->selection.pid)
        must(single && profile_copy_process(single, subject->profile, subject->view.process));

    enum measure measure = options.measure;
    struct pprof_options choices = {subject->selection, options.has_measure ? &measure : NULL,
                                    false};
    struct buffer file = {0};
    result = profile_to_pprof(single ? single : subject->profile, &choices, &file, error);
    if (result == 0)
        result = output_drain(output, &file, 0, error);
    buffer_free(&file);
    profile_free(single);
    return result;
}

static int write_folded(struct subject *subject, struct output *output, struct error *error)
{
    int result = load_bare_sites(subject, error);
    if (result < 0)
        return result;
    enum measure measure =
        options.has_measure ? options.measure : view_default_measure(&subject->view);
    if (!subject->view.heap->totals[measure])
        print_notice("no stack has anything by %s, so there are no lines", measure_names[measure]);
    return export_folded(&subject->view, measure, output, error);
}

static int write_json(struct subject *subject, struct output *output, struct error *error)
{
    int result = load(subject, PART_SITES | PART_TIMELINE | PART_RESIDENCY, error);
    return result < 0 ? result : export_json(&subject->view, output, error);
}

static int write_alloc(struct subject *subject, struct output *output, struct error *error)
{
    bool switched;
    int result = subject_load_list(subject, LIST_RECENT, SECOND, &switched, error);
    if (result < 0)
        return result;
    if (switched)
        print_notice("recording was off, so the file has the allocations of one second");
    struct buffer file = {0};
    if (recent_chunk_write(&file, subject->profile, subject->view.process, LIST_RECENT))
        print_notice("some sizes or names did not fit this format's fields, and were clamped");
    result = output_drain(output, &file, 0, error);
    buffer_free(&file);
    return result;
}

static int write_hprof(struct subject *subject, struct output *output, struct error *error)
{
    struct dump_request request = {
        .heap = subject->selection.heap, .android = options.android, .contents = options.contents};
    progress_begin("Dumping the heap");
    return target_write_hprof(subject->target, &request, output, error);
}

static int write_heapprofd(struct subject *subject, struct output *output, struct error *error)
{
    int result = load_bare_sites(subject, error);
    return result < 0 ? result : export_heapprofd(&subject->view, output, error);
}

static const struct {
    int (*write)(struct subject *subject, struct output *output, struct error *error);
    const char *endings[5];
    bool is_text;
} formats[FORMATS] = {
    [FORMAT_PPROF] = {write_pprof, {".pb.gz", ".pprof", ".pprof.gz", ".prof", ".pb"}, false},
    [FORMAT_FOLDED] = {write_folded, {".folded", ".collapsed", ".txt"}, true},
    [FORMAT_JSON] = {write_json, {".json"}, true},
    [FORMAT_ALLOC] = {write_alloc, {".alloc"}, false},
    [FORMAT_HPROF] = {write_hprof, {".hprof"}, false},
    [FORMAT_HEAPPROFD] = {write_heapprofd, {".heapprofd", ".pftrace", ".perfetto-trace"}, false},
};

/* A name with no ending at all, such as "-" or /dev/stdout, means pprof. */
static bool guess_format(void)
{
    for (options.format = 0; options.format < FORMATS; options.format++) {
        const char *const *endings = formats[options.format].endings;
        for (size_t i = 0; i < COUNT_OF(formats[0].endings) && endings[i]; i++)
            if (text_ends_with(options.path, endings[i]))
                return true;
    }
    options.format = FORMAT_PPROF;
    return !strchr(path_last_part(options.path), '.');
}

static const char *misuse(void)
{
    if (!options.path)
        return "-o FILE is missing";
    if (!options.has_format && !guess_format())
        return text_ends_with(options.path, ".html")
                   ? "pages are written by 'heapwire report'"
                   : "the file's ending names no format, so give --format";
    if ((options.contents || options.android) && options.format != FORMAT_HPROF)
        return "--contents and --android are for the hprof format";
    if (strcmp(options.path, "-") == 0 && !formats[options.format].is_text && isatty(STDOUT_FILENO))
        return "this format is binary: redirect it, or choose --format folded or json";
    return NULL;
}

static int write_file(struct subject *subject, struct error *error)
{
    struct output output;
    int result = output_open(&output, options.path, error);
    if (result < 0)
        return result;
    result = formats[options.format].write(subject, &output, error);
    if (result == 0)
        return output_commit(&output, error);
    output_abandon(&output);
    return result;
}

static int dump(const struct invocation *invocation)
{
    const char *mistake = misuse();
    if (mistake)
        return command_misused(invocation->command, "%s", mistake);
    if (would_replace_target(invocation, options.path))
        return EXIT_USAGE;
    struct subject subject;
    if (!subject_connect(&subject, invocation, invocation->operands[0]))
        return EXIT_FAILURE;
    struct error error;
    int result = write_file(&subject, &error);
    subject_close(&subject);
    if (result == -EPIPE && poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, 0) > 0)
        return EXIT_FAILURE; /* the reader, such as head, has seen enough */
    return result < 0 ? print_failure(&error) : EXIT_SUCCESS;
}

static const struct command_option dump_options[] = {
    {"output", 'o', "FILE", .text = &options.path, .help = "where to write; - is standard output"},
    {"format", .value = "FORMAT", .choice = &options.format, .choices = format_names,
     .given = &options.has_format, .help = "what to write (default: by the file's ending)"},
    {"by", .value = "MEASURE", .choice = &options.measure, .choices = measure_names,
     .given = &options.has_measure,
     .help = "the figure in folded lines, and pprof's default view (default: as for top)"},
    {"contents", .flag = &options.contents,
     .help = "hprof: include what the blocks hold, secrets and all"},
    {"android", .flag = &options.android,
     .help = "hprof: write Android's version 1.0.3, for hprof-conv"},
    {0},
};

const struct command dump_command = {
    .name = "dump",
    .operands = "TARGET",
    .summary = "save a profile or a heap dump for other tools",
    .description =
        "Writes the file that -o names: pprof (.pb.gz), which is also heapwire's own format; "
        "folded stacks for flame graph tools (.folded); JSON (.json); recent allocations for "
        "Android Studio (.alloc); a heap dump of a running process for VisualVM and Eclipse MAT "
        "(.hprof); or a trace for Perfetto and Android Studio (.heapprofd).",
    .options = dump_options,
    .shared_options = OPTION_HEAP | OPTION_PID,
    .run = dump,
};
