/* Signals, job control and reaping. The launcher and the program share a process group. */
#include "run/supervisor.h"

#include "base/clock.h"
#include "inspect/procfs.h"
#include "run/ancestry.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* `timeout` and service managers signal the launcher first, and the rest a moment later. */
enum {
    STRAGGLING_SIGNAL_MS = 20
};

/* How long descendants may outlast the program before we mention them, or give up on them. */
static const struct timeval linger_time = {.tv_sec = 1};
static const struct timespec stopped_poll_time = {.tv_nsec = 100 * MILLISECOND};

struct supervisor {
    const struct run_options *options;
    reaped_callback *reaped;
    void *context;
    struct event_base *base;
    int signal_fd;
    struct event *signals, *linger;
    pid_t program, waker;
    struct witness witness;
    struct ending ending;
    bool told_to_end;
};

static bool program_runs(const struct supervisor *supervisor)
{
    return supervisor->ending.state == PROCESS_RUNNING;
}

static bool asks_to_end(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
}

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

static bool shares_our_group(const struct supervisor *supervisor)
{
    return getpgid(supervisor->program) == getpgrp();
}

/* A terminal signals the whole group, but tells only the session's leader of a hang-up. */
static bool reached_program(const struct supervisor *supervisor, int number)
{
    if (number == SIGHUP && getsid(0) == getpid())
        return false;
    bool from_terminal = number == SIGINT || number == SIGQUIT || number == SIGHUP ||
                         number == SIGTSTP || number == SIGTTIN || number == SIGTTOU ||
                         number == SIGWINCH;
    /* A program that makes a group of its own would have been the leader of ours. */
    return from_terminal && (shares_our_group(supervisor) || getpgrp() != getpid());
}

/* A descendant's signal went to the whole group, or was meant for the program's parent. But whoever
 * enters a container signals its pid 1 to reach the program. */
static bool is_outsider(const struct supervisor *supervisor, pid_t sender)
{
    if (sender == getpid() || sender == supervisor->program || sender == supervisor->waker)
        return false;
    return getpid() == 1 || ancestry_of(sender) != ANCESTRY_OURS;
}

/* A stop signal and SIGCONT each discard the other where it is pending, as in the witness. */
static bool is_cancelled(int number)
{
    sigset_t pending;
    sigpending(&pending);
    if (number == SIGTSTP || number == SIGTTIN || number == SIGTTOU)
        return sigismember(&pending, SIGCONT);
    return number == SIGCONT && (sigismember(&pending, SIGTSTP) || sigismember(&pending, SIGTTIN) ||
                                 sigismember(&pending, SIGTTOU));
}

static bool must_forward(struct supervisor *supervisor, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    pid_t sender = (pid_t)signal->ssi_pid;
    bool from_kernel = signal->ssi_code == SI_KERNEL;
    bool from_outside = !from_kernel && is_outsider(supervisor, sender);
    bool witnessed = witness_saw(&supervisor->witness, signal,
                                 from_outside && asks_to_end(number) ? STRAGGLING_SIGNAL_MS : 0);
    if (witnessed && shares_our_group(supervisor))
        return false;
    if (from_kernel && number == SIGCONT)
        return procfs_is_stopped(supervisor->program);
    if (from_kernel)
        return number != SIGXCPU && !reached_program(supervisor, number);
    return from_outside && !is_cancelled(number);
}

static void forward(const struct supervisor *supervisor, const struct signalfd_siginfo *signal)
{
    if (signal->ssi_code == SI_QUEUE)
        sigqueue(supervisor->program, (int)signal->ssi_signo,
                 (union sigval){.sival_ptr = (void *)signal->ssi_ptr});
    else
        kill(supervisor->program, (int)signal->ssi_signo);
}

static void stop_self(int number)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    kill(getpid(), number);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
    pthread_sigmask(SIG_BLOCK, &one, NULL);
}

/* If only the program is continued or killed, nobody else would wake the launcher. */
static _Noreturn void wake_launcher_with_program(pid_t launcher, pid_t program)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    closefrom(0);
    while (getppid() == launcher) {
        nanosleep(&stopped_poll_time, NULL);
        if (!procfs_is_stopped(program))
            kill(launcher, SIGCONT);
    }
    _exit(0);
}

static bool is_in_foreground(void)
{
    int terminal = open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (terminal < 0)
        return false;
    bool foreground = tcgetpgrp(terminal) == getpgrp();
    close(terminal);
    return foreground;
}

/* A shell waits for us to stop. Where none does, a paused program can go on being served. */
static void follow_stop(struct supervisor *supervisor, int number)
{
    if (number == SIGSTOP && !is_in_foreground())
        return;
    pid_t launcher = getpid();
    pid_t waker = supervisor->waker = fork();
    if (waker == 0)
        wake_launcher_with_program(launcher, supervisor->program);
    stop_self(number);
    if (waker > 0) {
        kill(waker, SIGKILL);
        waitpid(waker, NULL, 0);
    }
}

/* Unlike libc's waitid, the system call also gives the resources used. */
static int wait_for_child(idtype_t kind, pid_t pid, int flags, siginfo_t *info,
                          struct ending *ending)
{
    struct rusage usage = {0};
    *info = (siginfo_t){0};
    if (syscall(SYS_waitid, kind, pid, info, flags | WEXITED | WNOHANG, &usage) < 0)
        return -errno;
    bool killed = info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED;
    *ending = (struct ending){
        .state = info->si_code == CLD_EXITED ? PROCESS_EXITED
                 : killed                    ? PROCESS_KILLED
                                             : PROCESS_RUNNING,
        .status = info->si_status,
        .peak_rss_bytes = (uint64_t)usage.ru_maxrss * 1024,
    };
    return info->si_pid;
}

bool supervisor_peek(pid_t pid, struct ending *ending)
{
    siginfo_t info;
    return wait_for_child(P_PID, pid, WNOWAIT, &info, ending) > 0 &&
           ending->state != PROCESS_RUNNING;
}

static void program_ended(struct supervisor *supervisor, const struct ending *ending)
{
    supervisor->ending = *ending;
    witness_stop(&supervisor->witness);
    supervisor->told_to_end |= ending->state == PROCESS_KILLED && asks_to_end(ending->status);
    evtimer_add(supervisor->linger, &linger_time);
}

/* The threads that a scan has stopped turn up here too, and are ignored. */
static void reap(struct supervisor *supervisor)
{
    siginfo_t info;
    struct ending ending = {0};
    int pid;
    while ((pid = wait_for_child(P_ALL, 0, WSTOPPED, &info, &ending)) > 0) {
        bool is_program = pid == supervisor->program && program_runs(supervisor);
        if (is_program && info.si_code == CLD_STOPPED)
            follow_stop(supervisor, info.si_status);
        if (ending.state == PROCESS_RUNNING)
            continue;
        if (is_program)
            program_ended(supervisor, &ending);
        ancestry_note_reaped(pid);
        supervisor->reaped(supervisor->context, pid, &ending);
    }
    if (pid == -ECHILD || (!program_runs(supervisor) && ancestry_only_elders_remain()))
        event_base_loopbreak(supervisor->base);
}

static void handle_signal(struct supervisor *supervisor, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    if (program_runs(supervisor)) {
        supervisor->told_to_end |= number == SIGTERM;
        if (must_forward(supervisor, signal))
            forward(supervisor, signal);
    } else if (asks_to_end(number) && !is_ignored(number)) {
        event_base_loopbreak(supervisor->base);
    } else if (number == SIGTSTP) {
        stop_self(number);
    }
}

static void on_signals(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct signalfd_siginfo signal;
    while (read(fd, &signal, sizeof signal) == sizeof signal)
        if (signal.ssi_signo != SIGCHLD)
            handle_signal(context, &signal);
    reap(context);
}

static void on_linger(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct supervisor *supervisor = context;
    if (supervisor->told_to_end)
        event_base_loopbreak(supervisor->base);
    else if (!supervisor->options->quiet)
        supervisor->options->say("%s has ended, but processes that it started have not; "
                                 "press Ctrl-C to stop watching them",
                                 supervisor->options->command[0]);
}

int supervisor_new(struct event_base *base, const struct run_options *options,
                   reaped_callback *reaped, void *context, struct supervisor **out,
                   struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    int fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return error_set(error, errno, "cannot watch for signals: %m");
    struct supervisor *supervisor = malloc(sizeof *supervisor);
    if (!supervisor) {
        close(fd);
        return error_no_memory(error);
    }
    *supervisor = (struct supervisor){
        .options = options,
        .reaped = reaped,
        .context = context,
        .base = base,
        .signal_fd = fd,
        .waker = -1,
        .signals = event_new(base, fd, EV_READ | EV_PERSIST, on_signals, supervisor),
        .linger = evtimer_new(base, on_linger, supervisor),
    };
    if (!supervisor->signals || !supervisor->linger || event_add(supervisor->signals, NULL) < 0) {
        supervisor_free(supervisor);
        return error_no_memory(error);
    }
    ancestry_note_elders();
    *out = supervisor;
    return 0;
}

void supervisor_free(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    if (supervisor->signals)
        event_free(supervisor->signals);
    if (supervisor->linger)
        event_free(supervisor->linger);
    witness_stop(&supervisor->witness);
    close(supervisor->signal_fd);
    free(supervisor);
}

void supervisor_set_program(struct supervisor *supervisor, pid_t pid, struct witness witness)
{
    supervisor->program = pid;
    supervisor->witness = witness;
}

const struct ending *supervisor_program_ending(const struct supervisor *supervisor)
{
    return &supervisor->ending;
}
