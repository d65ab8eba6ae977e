/* Each stop has a tracer thread of its own, because the kernel lets go of whatever a thread traces
 * when it ends: even of threads that never reached a stop, which PTRACE_DETACH cannot release.
 * The tracer polls with PTRACE_GETREGS, which succeeds only on a stopped thread, and so does not
 * care who consumes the notices that wait would give. */
#include "inspect/stop.h"

#include "base/clock.h"
#include "inspect/procfs.h"
#include "inspect/restart.h"

#include <cpuid.h>
#include <elf.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#define STOP_TIMEOUT (5 * SECOND)

enum {
    FIRST_NAP = 10 * 1000, /* nanoseconds */
    LONGEST_NAP = 5 * MILLISECOND,
    XSAVE_LEAF = 0xd,
};

struct tracer {
    struct stop stop;
    pid_t only;       /* the one thread to stop, or 0 */
    tid_list seized;  /* sorted */
    tid_list pending; /* seized, but not yet seen to stop */
    uint64_t began;
    int result;
    struct error *error;
    pthread_t thread;
    pid_t tid;
    sem_t stopped, released;
};

static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;

static bool has_ended(pid_t pid, pid_t tid)
{
    struct thread_stat stat;
    int result = procfs_thread_stat(pid, tid, &stat);
    return result == -ENOENT || result == -ESRCH || thread_has_ended(&stat);
}

static const char *guess_denial(pid_t tid)
{
    char link[32], target;
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    struct buffer text = {0};
    const char *reason = "a security policy forbids it";
    if (readlink(link, &target, 1) < 0 && errno == EACCES)
        reason = "it has changed its user or made itself non-dumpable; run heapwire as root";
    else if (procfs_read(&text, "/proc/sys/kernel/yama/ptrace_scope") == 0 && text.data[0] >= '2')
        reason = "kernel.yama.ptrace_scope is above 1";
    else if (procfs_read(&text, "/proc/self/status") == 0 && procfs_field(&text, "Seccomp"))
        reason = "a seccomp filter forbids it; in a container, allow SYS_PTRACE";
    buffer_free(&text);
    return reason;
}

static int explain_denial(pid_t pid, pid_t tid, struct error *error)
{
    pid_t debugger = (pid_t)procfs_status(tid, "TracerPid");
    if (debugger)
        return error_set(error, EPERM,
                         "ptrace of process %d is denied: a debugger (process %d) is attached", pid,
                         debugger);
    return error_set(error, EPERM, "ptrace of process %d is denied: %s", pid, guess_denial(tid));
}

static int compare_tids(const void *left, const void *right)
{
    return ORDER(*(const pid_t *)left, *(const pid_t *)right);
}

static int seize_thread(struct tracer *tracer, pid_t tid)
{
    pid_t pid = tracer->stop.pid;
    if (!vec_reserve(&tracer->seized, tracer->seized.count + 1) ||
        !vec_reserve(&tracer->pending, tracer->pending.count + 1))
        return error_no_memory(tracer->error);
    if (ptrace(PTRACE_SEIZE, tid, NULL, NULL) < 0)
        return has_ended(pid, tid) ? 0 : explain_denial(pid, tid, tracer->error);
    ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
    tracer->seized.items[tracer->seized.count++] = tid;
    tracer->pending.items[tracer->pending.count++] = tid;
    return 0;
}

static int seize_newcomers(struct tracer *tracer)
{
    tid_list tids = {0};
    size_t known = tracer->seized.count;
    int result = procfs_threads(tracer->stop.pid, &tids);
    if (result == -ENOENT)
        result = 0;
    else if (result < 0)
        error_describe(tracer->error, "cannot list the threads of process %d: %s", tracer->stop.pid,
                       strerror(-result));
    for (size_t i = 0; i < tids.count && result == 0; i++) {
        pid_t tid = tids.items[i];
        if (!(known && bsearch(&tid, tracer->seized.items, known, sizeof tid, compare_tids)))
            result = seize_thread(tracer, tid);
    }
    vec_free(&tids);
    vec_sort(&tracer->seized, compare_tids);
    return result;
}

static bool read_vector_registers(struct stopped_thread *thread, size_t xsave_size)
{
    size_t size = MAX(xsave_size, sizeof(struct user_fpregs_struct));
    if (!vec_reserve(&thread->vector_words, size / sizeof(uint64_t)))
        return false;
    struct iovec area = {thread->vector_words.items, size & ~(sizeof(uint64_t) - 1)};
    if (ptrace(PTRACE_GETREGSET, thread->tid, NT_X86_XSTATE, &area) == 0 ||
        ptrace(PTRACE_GETREGSET, thread->tid, NT_PRFPREG, &area) == 0)
        thread->vector_words.count = area.iov_len / sizeof(uint64_t);
    return true;
}

/* Returns 1 if the thread has stopped or ended, and 0 if it has yet to. */
static int settle_thread(struct tracer *tracer, pid_t tid)
{
    struct stopped_thread thread = {.tid = tid};
    if (ptrace(PTRACE_GETREGS, tid, NULL, &thread.registers) < 0)
        return has_ended(tracer->stop.pid, tid);
    restart_interrupted_call(tid, thread.registers);
    return vec_push(&tracer->stop.threads, thread) ? 1 : error_no_memory(tracer->error);
}

static int await_pending(struct tracer *tracer)
{
    for (struct timespec nap = {.tv_nsec = FIRST_NAP};;) {
        size_t left = 0;
        VEC_EACH (tid, &tracer->pending) {
            int settled = settle_thread(tracer, *tid);
            if (settled < 0)
                return settled;
            if (!settled)
                tracer->pending.items[left++] = *tid;
        }
        tracer->pending.count = left;
        if (!left)
            return 0;
        if (clock_now(CLOCK_MONOTONIC) - tracer->began > STOP_TIMEOUT)
            return error_set(tracer->error, ETIMEDOUT,
                             "thread %d of process %d is busy in the kernel and would not stop",
                             tracer->pending.items[0], tracer->stop.pid);
        nanosleep(&nap, NULL);
        nap.tv_nsec = MIN(nap.tv_nsec * 2, LONGEST_NAP);
    }
}

/* A listing can skip threads while others end, so one that shows nothing new counts only if the
 * number of threads held still around it. */
static int stop_all(struct tracer *tracer)
{
    pid_t pid = tracer->stop.pid;
    for (bool complete = false; !complete;) {
        size_t seized = tracer->seized.count, stated = procfs_status(pid, "Threads");
        int result = seize_newcomers(tracer);
        if (result == 0)
            result = await_pending(tracer);
        if (result < 0)
            return result;
        complete = seized == tracer->seized.count && stated == procfs_status(pid, "Threads");
    }
    if (!tracer->stop.threads.count)
        return error_set(tracer->error, ESRCH, "process %d has ended", pid);

    unsigned xsave_size = 0, unused[3];
    __get_cpuid_count(XSAVE_LEAF, 0, &unused[0], &xsave_size, &unused[1], &unused[2]);
    VEC_EACH (thread, &tracer->stop.threads) {
        if (!read_vector_registers(thread, xsave_size))
            return error_no_memory(tracer->error);
    }
    return 0;
}

static int stop_one(struct tracer *tracer)
{
    /* Checked first, because an ended thread's id may have gone to a stranger. */
    int result = has_ended(tracer->stop.pid, tracer->only) ? 0 : seize_thread(tracer, tracer->only);
    if (result == 0)
        result = await_pending(tracer);
    if (result == 0 && !tracer->stop.threads.count)
        return error_set(tracer->error, ESRCH, "thread %d has ended", tracer->only);
    return result;
}

/* A thread may have stopped on its way to take a signal, which it must then be handed back. */
static void release_thread(pid_t tid)
{
    siginfo_t reason;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &reason) < 0)
        return;
    long signal_number = reason.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : reason.si_signo;
    ptrace(PTRACE_DETACH, tid, NULL, (void *)signal_number);
}

static void wait_for(sem_t *event)
{
    while (sem_wait(event) < 0 && errno == EINTR)
        continue;
}

static void *trace(void *context)
{
    struct tracer *tracer = context;
    tracer->tid = gettid();
    prctl(PR_SET_TIMERSLACK, FIRST_NAP / 10); /* the default is five times the first nap */
    tracer->result = tracer->only ? stop_one(tracer) : stop_all(tracer);
    if (tracer->result == -EPERM) {
        /* Those seized before the refusal still need their calls restarted. */
        tracer->error = NULL;
        await_pending(tracer);
    }
    sem_post(&tracer->stopped);
    wait_for(&tracer->released);
    VEC_EACH (tid, &tracer->seized)
        release_thread(*tid);
    restart_note_release();
    return NULL;
}

int stop_thread(pid_t pid, pid_t tid, struct stop **out, struct error *error)
{
    *out = NULL;
    struct tracer *tracer = malloc(sizeof *tracer);
    if (!tracer)
        return error_no_memory(error);
    *tracer = (struct tracer){.stop = {.pid = pid, .tracer = tracer}, .only = tid, .error = error};
    sem_init(&tracer->stopped, 0, 0);
    sem_init(&tracer->released, 0, 0);

    pthread_mutex_lock(&one_at_a_time);
    tracer->began = clock_now(CLOCK_MONOTONIC);
    int failure = pthread_create(&tracer->thread, NULL, trace, tracer);
    if (failure) {
        pthread_mutex_unlock(&one_at_a_time);
        free(tracer);
        return error_set(error, failure, "cannot start a thread: %s", strerror(failure));
    }
    wait_for(&tracer->stopped);
    int result = tracer->result;
    if (result < 0)
        stop_resume(&tracer->stop);
    else
        *out = &tracer->stop;
    return result;
}

int stop_process(pid_t pid, struct stop **out, struct error *error)
{
    return stop_thread(pid, 0, out, error);
}

bool stop_holds(const struct stop *stop)
{
    struct thread_stat stat;
    return procfs_thread_stat(stop->pid, stop->threads.items[0].tid, &stat) == 0 &&
           stat.state == 't';
}

size_t stop_read(const struct stop *stop, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) { /* one call moves 2 GiB at most */
        struct iovec local = {(char *)bytes + done, size - done};
        struct iovec remote = {(void *)(address + done), size - done};
        ssize_t count = process_vm_readv(stop->threads.items[0].tid, &local, 1, &remote, 1, 0);
        if (count <= 0)
            break;
        done += count;
    }
    return done;
}

uint64_t stop_resume(struct stop *stop)
{
    if (!stop)
        return 0;
    struct tracer *tracer = stop->tracer;
    sem_post(&tracer->released);
    pthread_join(tracer->thread, NULL);
    uint64_t duration = clock_now(CLOCK_MONOTONIC) - tracer->began;
    /* A thread can be joined a moment before the kernel lets go of what it still traces. */
    while (tracer->pending.count && tgkill(getpid(), tracer->tid, 0) == 0)
        sched_yield();
    pthread_mutex_unlock(&one_at_a_time);

    VEC_EACH (thread, &stop->threads)
        vec_free(&thread->vector_words);
    vec_free(&stop->threads);
    vec_free(&tracer->seized);
    vec_free(&tracer->pending);
    free(tracer);
    return duration;
}
