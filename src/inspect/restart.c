/* The kernel resumes most calls by itself after a stop. Those here fail with EINTR instead (see
 * signal(7)), having done nothing, so they can be started again.
 *
 * That starts their timeout again too, and the kernel does not say how much of it was left.
 * Frequent stops would thus put a timer off for ever, so a call that has sat through its whole
 * timeout since we first restarted it is made to time out. */
#include "inspect/restart.h"

#include "base/clock.h"
#include "inspect/procfs.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    /* The kernel starts the call again, unless a signal handler runs first: then the program gets
     * the EINTR that it would have got anyway. */
    KERNEL_ERESTARTNOHAND = 514,
};

enum timeout_form {
    MILLISECONDS,
    TIMESPEC,
};

#define IN_REGISTER(name) .timeout_register = offsetof(struct user_regs_struct, name)

static const struct call {
    unsigned number;
    enum timeout_form timeout;
    size_t timeout_register;
    long on_timeout;
} calls[] = {
    {SYS_epoll_wait, MILLISECONDS, IN_REGISTER(r10)},
    {SYS_epoll_pwait, MILLISECONDS, IN_REGISTER(r10)},
    {SYS_epoll_pwait2, TIMESPEC, IN_REGISTER(r10)},
    {SYS_io_getevents, TIMESPEC, IN_REGISTER(r8)},
    {SYS_rt_sigtimedwait, TIMESPEC, IN_REGISTER(rdx), .on_timeout = -EAGAIN},
    {SYS_semtimedop, TIMESPEC, IN_REGISTER(r10), .on_timeout = -EAGAIN},
};

/* These have no timeout among their arguments. Most fail only on a socket that has one. */
static const unsigned other_calls[] = {
    SYS_accept,   SYS_accept4,  SYS_connect, SYS_read,           SYS_readv,
    SYS_preadv2,  SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,       SYS_write,
    SYS_writev,   SYS_pwritev2, SYS_sendto,  SYS_sendmsg,        SYS_sendmmsg,
    SYS_sendfile, SYS_splice,   SYS_semop,   SYS_io_uring_enter,
};

struct restarted {
    pid_t tid;
    uint64_t timeout;
    uint64_t sleeps;      /* how often the thread had slept or stopped, at its last stop */
    uint64_t first, last; /* when it was let go; 0 while it is stopped */
};

static VEC(struct restarted) restarted_calls;

/* 0 if the call may wait for ever. */
static uint64_t timeout_of(pid_t tid, const struct call *call,
                           const struct user_regs_struct *registers)
{
    uint64_t argument;
    memcpy(&argument, (const char *)registers + call->timeout_register, sizeof argument);
    if (call->timeout == MILLISECONDS)
        return MAX((int)argument, 0) * MILLISECOND;
    errno = 0;
    uint64_t seconds = ptrace(PTRACE_PEEKDATA, tid, argument, NULL);
    uint64_t nanoseconds = ptrace(PTRACE_PEEKDATA, tid, argument + sizeof seconds, NULL);
    return errno || seconds > INT32_MAX ? 0 : seconds * SECOND + nanoseconds;
}

/* A thread that is still in the call has slept there once since its last stop, and stopped again.
 */
static bool has_timed_out(pid_t tid, uint64_t timeout)
{
    struct restarted now = {
        .tid = tid, .timeout = timeout, .sleeps = procfs_status(tid, "voluntary_ctxt_switches")};
    VEC_EACH (before, &restarted_calls) {
        if (before->tid != tid)
            continue;
        if (before->timeout == timeout && now.sleeps <= before->sleeps + 2)
            now.first = before->first;
        bool timed_out = now.first && clock_now(CLOCK_MONOTONIC) - now.first >= timeout;
        *before = timed_out ? (struct restarted){.tid = tid} : now;
        return timed_out;
    }
    (void)vec_push(&restarted_calls, now);
    return false;
}

static long result_of(pid_t tid, const struct user_regs_struct *registers)
{
    for (const struct call *call = calls; call < calls + COUNT_OF(calls); call++) {
        if (registers->orig_rax != call->number)
            continue;
        uint64_t timeout = timeout_of(tid, call, registers);
        return timeout && has_timed_out(tid, timeout) ? call->on_timeout : -KERNEL_ERESTARTNOHAND;
    }
    for (size_t i = 0; i < COUNT_OF(other_calls); i++) {
        if (registers->orig_rax == other_calls[i])
            return -KERNEL_ERESTARTNOHAND;
    }
    return (long)registers->rax;
}

void restart_interrupted_call(pid_t tid, struct user_regs_struct registers)
{
    /* It has the second code if it has not run since the stop before. */
    if ((long)registers.rax != -EINTR && (long)registers.rax != -KERNEL_ERESTARTNOHAND)
        return;
    registers.rax = result_of(tid, &registers);
    ptrace(PTRACE_SETREGS, tid, NULL, &registers);
}

void restart_note_release(void)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    size_t kept = 0;
    VEC_EACH (call, &restarted_calls) {
        call->first = call->first ? call->first : now;
        call->last = call->last ? call->last : now;
        if (now - call->last < call->timeout)
            restarted_calls.items[kept++] = *call;
    }
    restarted_calls.count = kept;
}
