/* A limit applies to each process on its own, and never passes unmeasured. */
#include "run/verdict.h"

#include "base/units.h"
#include "profile/select.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_FINDINGS = 20 /* of each kind */
};

struct hearing {
    struct verdict *verdict;
    const struct profile *profile;
    const struct profile_process *process;
};

__attribute__((format(printf, 3, 4))) static void find(const struct hearing *hearing,
                                                       size_t *counter, const char *format, ...)
{
    if (++*counter > MAX_FINDINGS)
        return;
    struct error finding;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding.text, sizeof finding.text, format, arguments);
    va_end(arguments);
    const struct profile_process *process = hearing->process;
    error_describe(&finding, "%s (%spid %" PRIu32 ") %s",
                   profile_text(hearing->profile, process->name), process->pid ? "" : "started by ",
                   process->pid ? process->pid : process->parent_pid, finding.text);
    (void)vec_push(&hearing->verdict->findings, finding);
}

static bool is_over(const struct hearing *hearing, const struct size_limit *limit, uint64_t bytes,
                    const char *deed, const char *option)
{
    if (!limit->given || bytes <= limit->bytes)
        return false;
    find(hearing, &hearing->verdict->over_limit, "%s %s, which is %s over %s %s", deed,
         format_size(bytes).text, format_size(bytes - limit->bytes).text, option,
         format_size(limit->bytes).text);
    return true;
}

/* NULL if the figures are whole. An image that exec replaced has no leaks to look for. */
static const char *why_unmeasured(const struct hearing *hearing, const struct run_options *options)
{
    const struct profile_process *process = hearing->process;
    if (process->problem || !process->heaps.count)
        return profile_text(hearing->profile, process->problem);
    if (process->losses[LOSS_NO_ROOM])
        return "its ledger was full";
    if (process->losses[LOSS_UNTRACKED_CHILD])
        return "it forked a child that could not be tracked";
    const struct profile_heap *heap = &process->heaps.items[HEAP_MALLOC];
    if (options->max_leaked.given && !heap->scanned && process->state != PROCESS_REPLACED)
        return profile_text(hearing->profile, heap->scan_problem);
    return NULL;
}

void verdict_judge(struct verdict *verdict, const struct run_options *options,
                   const struct profile *profile, const struct profile_process *process)
{
    verdict->judged++;
    verdict->tracked += process->heaps.count > 0;
    if (!run_has_limits(options))
        return;
    const struct hearing hearing = {verdict, profile, process};
    bool over = false;
    if (process->heaps.count) {
        const struct profile_heap *heap = &process->heaps.items[HEAP_MALLOC];
        over |= is_over(&hearing, &options->max_peak, heap->totals[MEASURE_PEAK], "peaked at",
                        "--max-peak");
        over |= is_over(&hearing, &options->max_leaked, heap_leak_total(heap).bytes, "leaked",
                        "--max-leaked");
    }
    const char *reason = over ? NULL : why_unmeasured(&hearing, options);
    if (reason)
        find(&hearing, &verdict->unmeasured, "could not be checked against the limit: %s", reason);
}

void verdict_free(struct verdict *verdict)
{
    vec_free(&verdict->findings);
}

int verdict_announce(const struct verdict *verdict, const struct run_options *options)
{
    VEC_EACH (finding, &verdict->findings)
        options->say("%s", finding->text);
    size_t unlisted = verdict->over_limit + verdict->unmeasured - verdict->findings.count;
    if (unlisted)
        options->say("and %zu more", unlisted);
    if (verdict->gap)
        options->say("the results are incomplete: %s", verdict->gap);
    bool none_matched = options->only_count && !verdict->judged && run_reads_ended(options);
    if (none_matched)
        options->say("no process had a name that matches --only %s%s", options->only[0],
                     options->only_count > 1 ? " or the other patterns" : "");

    if (verdict->over_limit)
        return EXIT_OVER_LIMIT;
    bool unmeasured = verdict->unmeasured || verdict->gap || !verdict->judged;
    return run_has_limits(options) && unmeasured ? EXIT_RUN_FAILED : EXIT_SUCCESS;
}
