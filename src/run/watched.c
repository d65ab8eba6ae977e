/* What the launcher can do to a process that it watches from outside. */
#include "run/watched.h"

#include "base/clock.h"
#include "inspect/graph/scan.h"
#include "inspect/thread_stacks.h"

#include <sys/socket.h>
#include <unistd.h>

#define FIRST_SURVEY_AGE (100 * MILLISECOND)
/* While the kernel counts pages, the process cannot map memory, and nobody asked for this. */
#define LARGEST_SURVEYED_RSS (UINT64_C(1) << 30)

struct watched {
    struct symbols *symbols;

    /* The loop's. */
    uint32_t modules_held;
    uint64_t surveyed_age, surveyed_rss;

    /* The worker's. */
    struct profile *survey; /* the latest, with one process */
    struct heap_graph *exit_graph;
    struct error scan_problem;
};

static struct symbols *symbols_of(const struct process *process)
{
    return ((const struct watched *)process->context)->symbols;
}

static void name_frames(struct process *process, struct profile *profile)
{
    symbols_name_all(symbols_of(process), profile);
}

static int thread_stacks(struct process *process, uint32_t thread, struct profile *profile,
                         struct profile_process *entry, struct error *error)
{
    return thread_stacks_read(symbols_of(process), (pid_t)process->pid, thread, profile, entry,
                              error);
}

static int capture_malloc(struct process *process, const struct capture_request *request,
                          struct heap_graph **out, struct error *error)
{
    return malloc_graph_capture((pid_t)process->pid, process->reader, symbols_of(process), request,
                                NULL, out, error);
}

static void release(struct process *process)
{
    struct watched *watched = process->context;
    if (watched->exit_graph)
        heap_graph_free(watched->exit_graph);
    profile_free(watched->survey);
    free(watched);
}

static const struct process_operations operations = {
    .name_frames = name_frames,
    .thread_stacks = thread_stacks,
    .capture_malloc = capture_malloc,
    .release = release,
};

int watched_new(pid_t pid, int ledger_fd, struct symbols *symbols, struct process **out,
                struct error *error)
{
    struct ledger_reader *reader;
    int result = ledger_reader_open(ledger_fd, &reader, error);
    if (result < 0)
        return result;
    struct watched *watched = calloc(1, sizeof *watched);
    if (!watched) {
        ledger_reader_free(reader);
        return error_no_memory(error);
    }
    watched->symbols = symbols;
    *out = process_new((uint32_t)pid, reader, &operations, watched);
    if (*out)
        return 0;
    free(watched);
    return error_no_memory(error);
}

void watched_hold_modules(struct process *process)
{
    struct watched *watched = process->context;
    struct ledger_module_summary module;
    while (watched->modules_held < ledger_module_count(process->reader) &&
           ledger_module_summary(process->reader, watched->modules_held + 1, &module)) {
        symbols_hold(watched->symbols, (pid_t)process->pid, module.path, module.build_id,
                     module.start);
        watched->modules_held++;
    }
}

struct process_job {
    struct job job;
    struct process *process;
    struct exiting_thread thread; /* these two are for a scan */
    int connection;
};

static void finish(struct job *job)
{
    process_release(((struct process_job *)job)->process);
    free(job);
}

static bool submit(struct worker *worker, struct process_job job)
{
    struct process_job *copy = malloc(sizeof *copy);
    if (!copy)
        return false;
    *copy = job;
    copy->job.finish = finish;
    process_hold(job.process);
    if (worker_submit(worker, &copy->job, NULL) == 0)
        return true;
    finish(&copy->job);
    return false;
}

/* The thread table remembers the names that it has read. */
static void survey(struct job *job)
{
    struct process *process = ((struct process_job *)job)->process;
    struct watched *watched = process->context;
    struct profile_request request = {.parts = PART_THREADS | PART_RESIDENCY};
    struct profile *profile = profile_new();
    if (profile && process_gather_unnamed(process, &request, profile, NULL) == 0 &&
        profile->processes.items[0].residency.count && process->state == PROCESS_RUNNING) {
        profile_free(watched->survey);
        watched->survey = profile;
    } else {
        profile_free(profile);
    }
}

void watched_survey(struct process *process, uint64_t age, struct worker *worker)
{
    struct watched *watched = process->context;
    if (age < FIRST_SURVEY_AGE || process->rss_bytes > LARGEST_SURVEYED_RSS ||
        (age < watched->surveyed_age * 4 && process->rss_bytes <= watched->surveyed_rss / 2 * 3))
        return;
    watched->surveyed_age = age;
    watched->surveyed_rss = MAX(watched->surveyed_rss, process->rss_bytes);
    submit(worker, (struct process_job){.job.work = survey, .process = process});
}

static void recall_survey(const struct profile *survey, struct profile *profile,
                          struct profile_process *entry)
{
    const struct profile_process *surveyed = &survey->processes.items[0];
    entry->rss_bytes = surveyed->rss_bytes;
    VEC_EACH (share, &surveyed->residency) {
        string_id name = profile_string(profile, profile_text(survey, share->name));
        profile->failed |= !vec_push(&entry->residency, (struct profile_share){name, share->bytes});
    }
}

static void scan_at_exit(struct job *job)
{
    struct process_job *scan = (struct process_job *)job;
    struct process *process = scan->process;
    struct watched *watched = process->context;
    if (!watched->exit_graph && process->state == PROCESS_RUNNING &&
        malloc_graph_capture((pid_t)process->pid, process->reader, watched->symbols,
                             &(struct capture_request){.names = true}, &scan->thread,
                             &watched->exit_graph, &watched->scan_problem) < 0)
        watched->exit_graph = NULL;
    close(scan->connection);
}

void watched_scan_at_exit(struct process *process, const struct exiting_thread *thread,
                          int connection, struct worker *worker)
{
    send(connection, "", 1, MSG_NOSIGNAL);
    if (!submit(worker, (struct process_job){{.work = scan_at_exit}, process, *thread, connection}))
        close(connection);
}

static const char *why_not_scanned(const struct process *process)
{
    const struct watched *watched = process->context;
    if (*watched->scan_problem.text)
        return watched->scan_problem.text;
    switch ((uint32_t)process->state) {
    case PROCESS_RUNNING:
        return "it was still running";
    case PROCESS_KILLED:
        return "a signal killed it";
    case PROCESS_REPLACED:
        return "it was replaced by exec";
    default:
        return "it ended without waiting for the scan, as after a signal, under a seccomp filter "
               "of its own, or by a direct system call";
    }
}

static int read_scanned(struct process *process, unsigned parts, struct profile *profile,
                        struct error *error)
{
    const struct watched *watched = process->context;
    struct profile_request request = {.parts = parts | PART_SITES | PART_RETAINERS};
    struct profile_process *entry = profile_add_process(profile);
    if (!entry)
        return error_no_memory(error);
    int result = scan_report(process, watched->exit_graph, &request, profile, entry, error);
    return result < 0 ? result : process_complete(process, &request, profile, entry, error);
}

static int read_unscanned(struct process *process, unsigned parts, struct profile *profile,
                          struct error *error)
{
    struct profile_request request = {.parts = parts & PARTS_WITHOUT_STOPPING};
    int result = process_gather_unnamed(process, &request, profile, error);
    if (result == 0 && parts & PART_LEAKS && vec_last(&profile->processes)->heaps.count)
        vec_last(&profile->processes)->heaps.items[HEAP_MALLOC].scan_problem =
            profile_string(profile, why_not_scanned(process));
    return result;
}

int watched_read(struct process *process, unsigned parts, struct profile *profile,
                 struct error *error)
{
    const struct watched *watched = process->context;
    int result = parts & PART_LEAKS && watched->exit_graph
                     ? read_scanned(process, parts, profile, error)
                     : read_unscanned(process, parts, profile, error);
    if (result == 0 && parts & PART_RESIDENCY && watched->survey &&
        !vec_last(&profile->processes)->residency.count)
        recall_survey(watched->survey, profile, vec_last(&profile->processes));
    return result;
}
