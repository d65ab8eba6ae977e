#include "inspect/process.h"

#include "base/clock.h"
#include "inspect/graph/scan.h"
#include "inspect/procfs.h"
#include "inspect/residency.h"
#include "inspect/runtime.h"
#include "inspect/threads.h"

struct process *process_new(uint32_t pid, struct ledger_reader *reader,
                            const struct process_operations *operations, void *context)
{
    struct process *process = malloc(sizeof *process);
    struct thread_table *threads = process ? thread_table_new() : NULL;
    if (!threads) {
        free(process);
        ledger_reader_free(reader);
        return NULL;
    }
    const char *name = ledger_identity(reader)->name;
    *process = (struct process){
        .pid = pid,
        .name = *name ? name : "unnamed",
        .reader = reader,
        .operations = operations,
        .context = context,
        .threads = threads,
        .selected = true,
        .references = 1,
        .timeline_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return process;
}

struct process *process_hold(struct process *process)
{
    process->references++;
    return process;
}

void process_release(struct process *process)
{
    if (!process || --process->references)
        return;
    if (process->operations->release)
        process->operations->release(process);
    timeline_free(&process->timeline);
    thread_table_free(process->threads);
    ledger_reader_free(process->reader);
    free(process);
}

void process_end(struct process *process, enum process_state state, int status,
                 uint64_t peak_rss_bytes)
{
    if (peak_rss_bytes > process->peak_rss_bytes)
        process->peak_rss_bytes = peak_rss_bytes;
    process->end_time = clock_now(CLOCK_REALTIME);
    process->status = status;
    process->state = state;
}

void process_measure(struct process *process)
{
    if (process->state != PROCESS_RUNNING)
        return;
    struct buffer status = {0};
    uint64_t peak = 0, resident = 0;
    int result = procfs_read(&status, "/proc/%u/status", process->pid);
    if (result == 0 && !procfs_field(&status, "VmRSS"))
        result = procfs_read(&status, "/proc/%d/status", procfs_living_thread((pid_t)process->pid));
    if (result == 0) {
        peak = procfs_field(&status, "VmHWM") * 1024;
        resident = procfs_field(&status, "VmRSS") * 1024;
    }
    buffer_free(&status);
    if (resident) /* a zombie has none */
        process->rss_bytes = resident;
    if (peak > process->peak_rss_bytes)
        process->peak_rss_bytes = peak;
}

/* Of malloc, or where that is not tracked, of the named heaps together. */
static uint64_t take_recent_peak(struct ledger_reader *reader)
{
    uint64_t bytes = 0;
    for (uint32_t index = 0; index < MAX_HEAPS; index++) {
        struct ledger_heap_summary heap;
        if (!ledger_heap_summary(reader, index, &heap))
            continue;
        bytes += MAX(heap.recent_peak_bytes, heap.live_bytes);
        ledger_restart_recent_peak(reader, index);
        if (index == HEAP_MALLOC)
            break;
    }
    return bytes;
}

void process_chart(struct process *process)
{
    process_measure(process);
    pthread_mutex_lock(&process->timeline_lock);
    struct profile_point point = {.heap_bytes = take_recent_peak(process->reader),
                                  .rss_bytes = process->rss_bytes};
    if (process->peak_rss_bytes > process->charted_peak_rss)
        point.rss_bytes = process->charted_peak_rss = process->peak_rss_bytes;
    uint64_t now = clock_now(CLOCK_REALTIME);
    uint64_t start = MIN(ledger_identity(process->reader)->start_time, now);
    point.time = process->charted_time = MAX(now - start, process->charted_time);
    timeline_add(&process->timeline, point);
    pthread_mutex_unlock(&process->timeline_lock);
}

uint64_t process_live_bytes(struct process *process)
{
    uint64_t totals[] = {[BACKED_BY_SYSTEM] = 0, [BACKED_BY_MALLOC] = 0, [BACKED_BY_MMAP] = 0};
    bool preloaded = false;
    for (uint32_t index = 0; index < MAX_HEAPS; index++) {
        struct ledger_heap_summary heap;
        if (!ledger_heap_summary(process->reader, index, &heap))
            continue;
        preloaded |= index == HEAP_MALLOC;
        /* Mappings are often mere reservations, so those that a named heap uses count instead. */
        if (index != HEAP_MMAP && heap.backing < COUNT_OF(totals))
            totals[heap.backing] += heap.live_bytes;
    }
    return totals[BACKED_BY_SYSTEM] + totals[BACKED_BY_MMAP] +
           (preloaded ? 0 : totals[BACKED_BY_MALLOC]);
}

uint64_t process_collections(struct process *process)
{
    return process->empty_collections + runtime_collections(process->reader);
}

int process_collect(struct process *process, struct error *error)
{
    uint64_t before = runtime_collections(process->reader);
    int result = runtime_collect(process->reader, error);
    if (result == 0 && runtime_collections(process->reader) == before)
        process->empty_collections++;
    return result;
}

static int copy_timeline(struct process *process, struct profile_process *entry,
                         struct error *error)
{
    pthread_mutex_lock(&process->timeline_lock);
    bool copied = timeline_copy(&process->timeline, entry);
    pthread_mutex_unlock(&process->timeline_lock);
    return copied ? 0 : error_no_memory(error);
}

static int read_thread_stacks(struct process *process, uint32_t thread, struct profile *profile,
                              struct profile_process *entry, struct error *error)
{
    if (!process->operations->thread_stacks)
        return error_set(error, ENOTSUP,
                         "an embedded server cannot stop its own threads to read their stacks: "
                         "start the program with heapwire run");
    if (entry->state != PROCESS_RUNNING)
        return error_set(error, ESRCH, "process %u has ended", process->pid);
    return process->operations->thread_stacks(process, thread, profile, entry, error);
}

static void describe(struct process *process, struct profile_process *entry)
{
    process_measure(process);
    entry->pid = process->pid;
    entry->parent_pid = process->parent_pid;
    entry->state = process->state;
    entry->status = process->status;
    entry->rss_bytes = process->rss_bytes;
    entry->peak_rss_bytes = process->peak_rss_bytes;
    uint64_t end = entry->state == PROCESS_RUNNING ? clock_now(CLOCK_REALTIME) : process->end_time;
    entry->duration = end > entry->start_time ? end - entry->start_time : 0;
}

/* Stacks belong to threads, so asking for the one implies the other. */
static unsigned needed_parts(const struct profile_request *request)
{
    return request->parts | (request->parts & PART_THREAD_STACKS ? PART_THREADS : 0);
}

int process_complete(struct process *process, const struct profile_request *request,
                     struct profile *profile, struct profile_process *entry, struct error *error)
{
    unsigned parts = needed_parts(request);
    describe(process, entry);
    runtime_read_collectors(process->reader, profile, entry);

    pid_t live_pid = entry->state == PROCESS_RUNNING ? process->pid : 0;
    if (live_pid && parts & PART_RESIDENCY)
        residency_read(live_pid, process->reader, profile, entry, NULL); /* no rows on failure */
    int result =
        threads_read(process->threads, live_pid, process->reader, parts, profile, entry, error);
    if (result == 0 && parts & PART_THREAD_STACKS)
        result = read_thread_stacks(process, request->thread, profile, entry, error);
    if (result == 0 && parts & PART_TIMELINE)
        result = copy_timeline(process, entry, error);
    return result == 0 && profile->failed ? error_no_memory(error) : result;
}

int process_gather_unnamed(struct process *process, const struct profile_request *request,
                           struct profile *profile, struct error *error)
{
    struct profile_process *entry = profile_add_process(profile);
    if (!entry)
        return error_no_memory(error);
    int result =
        request->parts & (PART_LEAKS | PART_RETAINERS)
            ? scan_process(process, request, profile, entry, error)
            : ledger_read(process->reader, needed_parts(request), profile, entry, NULL, error);
    return result < 0 ? result : process_complete(process, request, profile, entry, error);
}

void process_name_frames(struct process *process, struct profile *profile)
{
    if (process->operations->name_frames)
        process->operations->name_frames(process, profile);
}

int process_gather(struct process *process, const struct profile_request *request,
                   struct profile *profile, struct error *error)
{
    int result = process_gather_unnamed(process, request, profile, error);
    if (result < 0)
        return result;
    process_name_frames(process, profile);
    return profile->failed ? error_no_memory(error) : 0;
}
