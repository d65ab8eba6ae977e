/* The witness leaves its signals pending, and takes one when the launcher asks about it. The kernel
 * signals a group's newest member first, so by then a signal to the group is there. */
#include "run/witness.h"

#include "base/clock.h"
#include "inspect/procfs.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WITNESS_NAME "signal-witness"

enum {
    ANSWER_PATIENCE_MS = 5000
};

struct question {
    int number;
    pid_t sender;
    int patience_ms;
};

/* `pkill heapwire` must miss the witness, or its signal would not be passed on. */
static void change_name(char **command)
{
    while (command[1])
        command++;
    size_t size = (size_t)(strchr(*command, '\0') - program_invocation_name);
    memset(program_invocation_name, 0, size);
    snprintf(program_invocation_name, size, WITNESS_NAME);
    prctl(PR_SET_NAME, WITNESS_NAME);
}

static bool take_pending(int number, int patience_ms, siginfo_t *info)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, number);
    struct timespec patience = {.tv_nsec = patience_ms * (long)MILLISECOND};
    return sigtimedwait(&one, info, &patience) > 0;
}

static bool answer(const struct question *question)
{
    for (siginfo_t info; take_pending(question->number, question->patience_ms, &info);)
        if (info.si_pid == question->sender)
            return true;
    return false;
}

static _Noreturn void testify(int connection, char **command)
{
    dup2(connection, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    change_name(command);
    for (struct question question; read(STDIN_FILENO, &question, sizeof question) > 0;)
        send(STDIN_FILENO, &(bool){answer(&question)}, sizeof(bool), MSG_NOSIGNAL);
    _exit(0);
}

struct witness witness_start(char **command)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct witness){0};
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        testify(ends[1], command);
    }
    close(ends[1]);
    if (pid > 0)
        return (struct witness){pid, ends[0]};
    close(ends[0]);
    return (struct witness){0};
}

void witness_stop(struct witness *witness)
{
    if (!witness->pid)
        return;
    /* If it was killed and has been reaped, its pid may be another process's by now. */
    struct pollfd hang_up = {.fd = witness->connection};
    if (poll(&hang_up, 1, 0) == 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
    close(witness->connection);
    witness->pid = 0;
}

static bool ask(struct witness *witness, struct question question)
{
    if (!witness->pid)
        return false;
    bool asked = send(witness->connection, &question, sizeof question, MSG_NOSIGNAL) > 0;
    if (asked && procfs_is_stopped(witness->pid))
        kill(witness->pid, SIGCONT);
    struct pollfd reply = {.fd = witness->connection, .events = POLLIN};
    bool seen;
    if (asked && poll(&reply, 1, ANSWER_PATIENCE_MS) > 0 &&
        read(witness->connection, &seen, sizeof seen) > 0)
        return seen;
    witness_stop(witness);
    return false;
}

bool witness_saw(struct witness *witness, const struct signalfd_siginfo *signal, int patience_ms)
{
    int number = (int)signal->ssi_signo;
    if (!ask(witness, (struct question){number, (pid_t)signal->ssi_pid, patience_ms}))
        return false;
    /* A standard signal that came again meanwhile may have merged with the first in the witness. */
    siginfo_t repeat;
    if (number < SIGRTMIN && take_pending(number, 0, &repeat))
        ask(witness, (struct question){number, repeat.si_pid, 0});
    return true;
}
