/* heapwire report: writes the page for a target. */
#include "base/output.h"
#include "cli/print.h"
#include "cli/subject.h"
#include "web/page.h"

static struct {
    const char *output;
    unsigned measure;
    bool measure_given;
    bool scan;
} options;

static int save(const struct view *view, const struct buffer *page, struct error *error)
{
    if (options.output)
        return output_save(options.output, page, error);
    char stem[32], path[PATH_MAX];
    snprintf(stem, sizeof stem, "heapwire.%u", view->process->pid);
    int result = output_save_new(stem, ".html", page, path, error);
    if (result == 0)
        print_line(stdout, STYLE_PLAIN, "%s", path);
    return result;
}

static int run_report(const struct invocation *invocation)
{
    if (would_replace_target(invocation, options.output))
        return EXIT_USAGE;
    struct error error;
    if (options.output && output_check(options.output, &error) < 0)
        return print_failure(&error);
    struct subject subject;
    unsigned parts = PAGE_PARTS | (options.scan ? PART_LEAKS | PART_RETAINERS : 0);
    if (!subject_open(&subject, invocation, invocation->operands[0], parts))
        return EXIT_FAILURE;

    struct buffer page = {0};
    enum measure measure =
        options.measure_given ? options.measure : view_default_measure(&subject.view);
    progress_begin("Writing the page");
    int result = page_write(&(struct page_subject){subject.name, subject.view}, measure, PAGE_FILE,
                            &page, &error);
    progress_end();
    if (result == 0)
        result = save(&subject.view, &page, &error);
    buffer_free(&page);
    subject_close(&subject);
    return result < 0 ? print_failure(&error) : EXIT_SUCCESS;
}

const struct command report_command = {
    .name = "report",
    .operands = "TARGET",
    .summary = "write one self-contained page, with flame graphs",
    .description = "The page works offline, in any current browser. It holds every process and "
                   "heap of a saved run; --pid, --heap and --by choose what it opens on.",
    .options =
        (const struct command_option[]){
            {"output", 'o', "FILE", .text = &options.output,
             .help = "where to write it; by default heapwire.PID.html"},
            {"by", .value = "MEASURE", .choice = &options.measure, .choices = measure_names,
             .given = &options.measure_given, .help = "the measure to open on"},
            {"leaks", .flag = &options.scan,
             .help = "stop a live process for a moment, to find its leaks and retainers"},
            {0},
        },
    .shared_options = OPTION_HEAP | OPTION_PID,
    .run = run_report,
};
