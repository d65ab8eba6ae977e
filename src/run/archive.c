/* Gathers ended processes into one profile of bounded size. */
#include "run/archive.h"

#include "profile/merge.h"
#include "run/watched.h"

#include <stdatomic.h>
#include <string.h>

enum {
    KEPT_APART = 64, /* ended images; the rest are merged by name */
    SITES_KEPT_APART = 1 << 21,
    MERGES_PER_COMPACTION = 32,
};

struct archive {
    const struct run_options *options;
    struct symbols *symbols;
    struct worker *worker;
    _Atomic(const char *) gap;

    pthread_mutex_t lock; /* guards `unread` */
    VEC(struct process *) unread;

    /* The worker's. */
    struct profile *profile;
    struct verdict verdict;
    size_t merged_count, merged_sites; /* the profile's size after the last merge */
    unsigned merges;
};

struct archive *archive_new(const struct run_options *options, struct symbols *symbols,
                            struct worker *worker)
{
    struct archive *archive = malloc(sizeof *archive);
    struct profile *profile = archive ? profile_new() : NULL;
    if (!profile) {
        free(archive);
        return NULL;
    }
    *archive = (struct archive){
        .options = options,
        .symbols = symbols,
        .worker = worker,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .profile = profile,
    };
    return archive;
}

void archive_free(struct archive *archive)
{
    if (!archive)
        return;
    VEC_EACH (process, &archive->unread)
        process_release(*process);
    vec_free(&archive->unread);
    verdict_free(&archive->verdict);
    profile_free(archive->profile);
    free(archive);
}

void archive_note_gap(struct archive *archive, const char *reason)
{
    archive->gap = reason;
}

static void note_no_memory(struct archive *archive)
{
    archive_note_gap(archive, "heapwire ran out of memory");
}

void archive_begin(struct archive *archive, struct process *process)
{
    pthread_mutex_lock(&archive->lock);
    if (vec_push(&archive->unread, process))
        process_hold(process);
    pthread_mutex_unlock(&archive->lock);
}

static void mark_read(struct archive *archive, struct process *process)
{
    pthread_mutex_lock(&archive->lock);
    VEC_EACH (unread, &archive->unread) {
        if (*unread == process) {
            *unread = archive->unread.items[--archive->unread.count];
            process_release(process);
            break;
        }
    }
    pthread_mutex_unlock(&archive->lock);
}

static size_t count_sites(const struct profile *profile)
{
    size_t count = 0;
    VEC_EACH (process, &profile->processes)
        VEC_EACH (heap, &process->heaps)
            count += heap->sites.count;
    return count;
}

static struct profile *copy_of(const struct profile *profile)
{
    struct profile *copy = profile_new();
    for (size_t i = 0; copy && i < profile->processes.count; i++) {
        if (!profile_copy_process(copy, profile, &profile->processes.items[i])) {
            profile_free(copy);
            return NULL;
        }
    }
    return copy;
}

static void merge(struct archive *archive, size_t sites)
{
    size_t affordable = SITES_KEPT_APART / (sites / archive->profile->processes.count + 1);
    if (profile_merge_ended(archive->profile, MAX(MIN(affordable, KEPT_APART), 1)) < 0)
        note_no_memory(archive);
    archive->merged_count = archive->profile->processes.count;
    archive->merged_sites = count_sites(archive->profile);
}

/* Merging leaves behind the command lines and stacks that nothing refers to any more. */
static void keep_bounded(struct archive *archive)
{
    size_t sites = count_sites(archive->profile);
    if (archive->profile->processes.count < archive->merged_count * 2 + KEPT_APART &&
        sites < archive->merged_sites * 2 + SITES_KEPT_APART)
        return;
    merge(archive, sites);
    struct profile *compact =
        ++archive->merges % MERGES_PER_COMPACTION ? NULL : copy_of(archive->profile);
    if (compact) {
        profile_free(archive->profile);
        archive->profile = compact;
    }
}

static void drop_from(struct profile *profile, size_t count)
{
    while (profile->processes.count > count)
        profile_process_free(&profile->processes.items[--profile->processes.count]);
}

static void add_untracked(struct profile *profile, const struct untracked *untracked)
{
    struct profile_process *entry = profile_add_process(profile);
    if (!entry)
        return;
    entry->pid = untracked->pid;
    entry->parent_pid = untracked->parent_pid;
    entry->name = entry->command = profile_string(profile, untracked->name);
    entry->problem = profile_string(profile, untracked->problem.text);
    entry->state = untracked->state;
    entry->status = untracked->status;
    entry->start_time = untracked->start_time;
    entry->duration = untracked->duration;
}

static void suppress(struct archive *archive, struct profile *profile, struct profile_heap *heap)
{
    if (!archive->options->suppressions.patterns.count)
        return;
    VEC(stack_id) stacks = {0};
    VEC_EACH (leak, &heap->leaks)
        profile->failed |= !vec_push(&stacks, leak->stack);
    symbols_name_stacks(archive->symbols, profile, stacks.items, stacks.count);
    vec_free(&stacks);
    suppressions_apply(&archive->options->suppressions, profile, heap);
}

/* A ledger that cannot be read leaves an entry that says so. */
static void add_tracked(struct archive *archive, struct process *process, unsigned parts,
                        struct profile *profile)
{
    size_t count = profile->processes.count;
    struct untracked unread = {.pid = process->pid,
                               .parent_pid = process->parent_pid,
                               .state = process->state,
                               .status = process->status};
    if (watched_read(process, parts, profile, &unread.problem) < 0) {
        drop_from(profile, count);
        memcpy(unread.name, process->name, strnlen(process->name, sizeof unread.name - 1));
        add_untracked(profile, &unread);
    } else if (parts & PART_LEAKS && vec_last(&profile->processes)->heaps.count) {
        suppress(archive, profile, &vec_last(&profile->processes)->heaps.items[HEAP_MALLOC]);
    }
}

/* What a shell does between fork and exec is not worth an entry of its own. */
static bool is_trifle(const struct archive *archive, struct process *process)
{
    const struct size_limit *limit = &archive->options->max_peak;
    uint64_t trifle = MIN(limit->given ? limit->bytes : UINT64_MAX, 1 << 20);
    struct ledger_heap_summary heap;
    return process->state == PROCESS_REPLACED && ledger_identity(process->reader)->forked &&
           ledger_heap_summary(process->reader, HEAP_MALLOC, &heap) && heap.peak_bytes <= trifle;
}

struct entry_job {
    struct job job;
    struct archive *archive;
    struct process *process; /* NULL: see `untracked` */
    struct untracked untracked;
};

static void enter(struct archive *archive, const struct entry_job *job, struct profile *profile,
                  unsigned parts)
{
    size_t count = profile->processes.count;
    if (job->process)
        add_tracked(archive, job->process, parts | (archive->options->leaks ? PART_LEAKS : 0),
                    profile);
    else
        add_untracked(profile, &job->untracked);
    if (profile->failed || profile->processes.count == count)
        note_no_memory(archive);
    else
        verdict_judge(&archive->verdict, archive->options, profile, vec_last(&profile->processes));
}

static void enter_and_forget(struct archive *archive, const struct entry_job *job)
{
    struct profile *scratch = profile_new();
    if (scratch)
        enter(archive, job, scratch, 0);
    else
        note_no_memory(archive);
    profile_free(scratch);
}

static void entry_work(struct job *work)
{
    struct entry_job *job = (struct entry_job *)work;
    struct archive *archive = job->archive;
    if (!job->process || !is_trifle(archive, job->process)) {
        if (run_keeps_profiles(archive->options)) {
            enter(archive, job, archive->profile, PARTS_WITHOUT_STOPPING);
            keep_bounded(archive);
        } else {
            enter_and_forget(archive, job);
        }
    }
    mark_read(archive, job->process);
    process_release(job->process);
}

static void entry_finish(struct job *job)
{
    free(job);
}

static void submit(struct archive *archive, struct process *process,
                   const struct untracked *untracked)
{
    struct entry_job *job = calloc(1, sizeof *job);
    if (!job) {
        note_no_memory(archive);
        return;
    }
    job->job = (struct job){.work = entry_work, .finish = entry_finish};
    job->archive = archive;
    if (untracked)
        job->untracked = *untracked;
    else
        job->process = process_hold(process);
    if (worker_submit(archive->worker, &job->job, NULL) < 0) { /* so there is no other thread */
        entry_work(&job->job);
        entry_finish(&job->job);
    }
}

void archive_end(struct archive *archive, struct process *process)
{
    submit(archive, process, NULL);
}

void archive_add_untracked(struct archive *archive, const struct untracked *untracked)
{
    if (run_reads_ended(archive->options))
        submit(archive, NULL, untracked);
}

/* Only the worker removes processes, so an index stays good while the lock is not held. */
static struct process *unread_at(struct archive *archive, size_t index)
{
    pthread_mutex_lock(&archive->lock);
    struct process *process = index < archive->unread.count ? archive->unread.items[index] : NULL;
    pthread_mutex_unlock(&archive->lock);
    return process;
}

int archive_snapshot(void *context, unsigned parts, struct profile **out, struct error *error)
{
    struct archive *archive = context;
    if (parts)
        symbols_name_all(archive->symbols, archive->profile);
    struct profile *profile = parts ? copy_of(archive->profile) : profile_new();
    if (!profile)
        return error_no_memory(error);
    struct process *process;
    for (size_t i = 0; (process = unread_at(archive, i)); i++)
        add_tracked(archive, process, parts, profile);
    symbols_name_all(archive->symbols, profile);
    if (profile->failed) {
        profile_free(profile);
        return error_no_memory(error);
    }
    *out = profile;
    return 0;
}

struct profile *archive_profile(struct archive *archive)
{
    if (archive->profile->processes.count > KEPT_APART)
        merge(archive, count_sites(archive->profile));
    symbols_name_all(archive->symbols, archive->profile);
    return archive->profile;
}

const struct verdict *archive_verdict(struct archive *archive)
{
    archive->verdict.gap = archive->gap;
    return &archive->verdict;
}
