/* The ledger numbers a thread at its first allocation, which may come long after a client has heard
 * of it, so clients get ids of our own: handed out in turn, and reused only after they run out. */
#include "inspect/threads.h"

#include "inspect/procfs.h"

#include <pthread.h>

struct known_thread {
    uint32_t id;       /* 0 until it has one */
    uint32_t host_tid; /* as the host and its ledger see it */
    uint32_t tid;      /* as we see it */
    struct thread_stat stat;
    struct ledger_thread_summary counted;
    bool living, in_ledger;
};

struct thread_table {
    pthread_mutex_t lock;
    VEC(struct known_thread) threads; /* the first `sorted` are in order of host_tid */
    size_t sorted;
    uint32_t last_id;
};

/* The host_tid of each of the ledger's ids, and later our id for it. */
typedef VEC(uint32_t) ledger_id_map;

struct thread_table *thread_table_new(void)
{
    struct thread_table *table = calloc(1, sizeof *table);
    if (table)
        pthread_mutex_init(&table->lock, NULL);
    return table;
}

void thread_table_free(struct thread_table *table)
{
    if (!table)
        return;
    vec_free(&table->threads);
    free(table);
}

static int compare_host_tids(const void *left, const void *right)
{
    const struct known_thread *a = left, *b = right;
    return ORDER(a->host_tid, b->host_tid);
}

static void sort_threads(struct thread_table *table)
{
    vec_sort(&table->threads, compare_host_tids);
    table->sorted = table->threads.count;
}

static struct known_thread *find_thread(struct thread_table *table, uint32_t host_tid)
{
    struct known_thread key = {.host_tid = host_tid};
    if (!table->sorted)
        return NULL;
    return bsearch(&key, table->threads.items, table->sorted, sizeof key, compare_host_tids);
}

static struct known_thread *find_or_add_thread(struct thread_table *table, uint32_t host_tid)
{
    struct known_thread *thread = find_thread(table, host_tid);
    if (!thread &&
        vec_push(&table->threads, (struct known_thread){.host_tid = host_tid, .tid = host_tid}))
        thread = vec_last(&table->threads);
    return thread;
}

static uint32_t innermost_tid(pid_t pid, pid_t tid)
{
    struct buffer status = {0};
    procfs_read(&status, "/proc/%d/task/%d/status", pid, tid);
    uint32_t innermost = procfs_field(&status, "NSpid");
    buffer_free(&status);
    return innermost;
}

static bool note_living_threads(struct thread_table *table, pid_t pid, bool in_own_namespace)
{
    VEC_EACH (thread, &table->threads)
        thread->living = false;

    tid_list tids = {0};
    bool enough_memory = !pid || procfs_threads(pid, &tids) != -ENOMEM;
    VEC_EACH (tid, &tids) {
        struct thread_stat stat;
        uint32_t host_tid = in_own_namespace ? innermost_tid(pid, *tid) : (uint32_t)*tid;
        if (!host_tid || procfs_thread_stat(pid, *tid, &stat) < 0)
            continue;
        struct known_thread *thread = find_or_add_thread(table, host_tid);
        if (!thread) {
            enough_memory = false;
            break;
        }
        thread->tid = *tid;
        thread->stat = stat;
        thread->living = !thread_has_ended(&stat);
    }
    vec_free(&tids);
    sort_threads(table);
    return enough_memory;
}

static bool note_ledger_threads(struct thread_table *table, struct ledger_reader *ledger,
                                ledger_id_map *ids)
{
    VEC_EACH (thread, &table->threads)
        thread->in_ledger = false;

    bool enough_memory = true;
    for (uint32_t id = 0, count = ledger_thread_count(ledger); id <= count && enough_memory; id++) {
        struct ledger_thread_summary summary;
        if (id == 0 || !ledger_thread_summary(ledger, id, &summary) || !summary.tid) {
            enough_memory = vec_push(ids, 0);
            continue;
        }
        struct known_thread *thread = find_or_add_thread(table, summary.tid);
        enough_memory = thread && vec_push(ids, summary.tid);
        /* The kernel may have given an ended thread's tid to a new one. */
        if (thread && !(thread->in_ledger && summary.ended)) {
            thread->counted = summary;
            thread->in_ledger = true;
        }
    }
    sort_threads(table);
    return enough_memory;
}

static void forget_departed_threads(struct thread_table *table)
{
    size_t kept = 0;
    VEC_EACH (thread, &table->threads) {
        bool repeated = kept && table->threads.items[kept - 1].host_tid == thread->host_tid;
        if ((thread->living || thread->in_ledger) && !repeated)
            table->threads.items[kept++] = *thread;
    }
    table->sorted = table->threads.count = kept;
}

static void assign_ids(struct thread_table *table)
{
    uint8_t taken[MAX_THREADS / 8 + 1] = {0};
    size_t spare = MAX_THREADS;
    VEC_EACH (thread, &table->threads) {
        setbit(taken, thread->id);
        spare -= thread->id != 0;
    }
    VEC_EACH (thread, &table->threads) {
        if (thread->id || !spare)
            continue;
        do
            table->last_id = table->last_id % MAX_THREADS + 1;
        while (isset(taken, table->last_id));
        thread->id = table->last_id;
        setbit(taken, thread->id);
        spare--;
    }
}

static void renumber_records(struct thread_table *table, ledger_id_map *ids,
                             struct profile_process *process)
{
    VEC_EACH (id, ids) {
        const struct known_thread *thread = find_thread(table, *id);
        *id = thread ? thread->id : 0;
    }
    for (size_t list = 0; list < LIST_COUNT; list++) {
        VEC_EACH (record, &process->lists[list].records)
            record->thread = record->thread < ids->count ? ids->items[record->thread] : 0;
    }
}

static int compare_ids(const void *left, const void *right)
{
    const struct profile_thread *a = left, *b = right;
    return ORDER(a->id, b->id);
}

static bool list_threads(const struct thread_table *table, struct profile *profile,
                         struct profile_process *process)
{
    process->threads.count = 0;
    VEC_EACH (thread, &table->threads) {
        struct profile_thread row = {
            .id = thread->id,
            .tid = thread->tid,
            .name = profile_string(profile, thread->stat.name),
            .state = thread->living ? thread->stat.state : 0,
            .user_ticks = thread->stat.user_ticks,
            .system_ticks = thread->stat.system_ticks,
            .allocations = thread->counted.allocations,
            .allocated_bytes = thread->counted.allocated_bytes,
        };
        /* The main thread has the program's name unless it was seen with another. */
        if (!row.name && row.tid == process->pid)
            row.name = process->name;
        if (row.id && !vec_push(&process->threads, row))
            return false;
    }
    vec_sort(&process->threads, compare_ids);
    return true;
}

int threads_read(struct thread_table *table, pid_t pid, struct ledger_reader *ledger,
                 unsigned parts, struct profile *profile, struct profile_process *process,
                 struct error *error)
{
    if (!(parts & (PART_THREADS | PART_RECENT | PART_GARBAGE)))
        return 0;

    ledger_id_map ids = {0};
    bool in_own_namespace = ledger_identity(ledger)->pid != (uint32_t)pid;
    pthread_mutex_lock(&table->lock);
    bool done = (!(parts & PART_THREADS) || note_living_threads(table, pid, in_own_namespace)) &&
                note_ledger_threads(table, ledger, &ids);
    if (done) {
        forget_departed_threads(table);
        assign_ids(table);
        renumber_records(table, &ids, process);
        done = !(parts & PART_THREADS) || list_threads(table, profile, process);
    }
    pthread_mutex_unlock(&table->lock);
    vec_free(&ids);
    return done ? 0 : error_no_memory(error);
}
