#include "inspect/symbols/guard.h"

#include "base/vec.h"

#include <setjmp.h>
#include <signal.h>

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGABRT};

static _Thread_local sigjmp_buf *escape;

static void on_crash(int number)
{
    if (escape)
        siglongjmp(*escape, 1);
    /* Another thread's crash takes its course. */
    signal(number, SIG_DFL);
    raise(number);
}

static bool attempt(void (*work)(void *context), void *context)
{
    sigjmp_buf start;
    if (sigsetjmp(start, false))
        return false;
    escape = &start;
    work(context);
    return true;
}

bool run_guarded(void (*work)(void *context), void *context)
{
    struct sigaction actions[COUNT_OF(crash_signals)];
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        sigaction(crash_signals[i], &(struct sigaction){.sa_handler = on_crash}, &actions[i]);
    /* A fault that is blocked kills. abort unblocks its own signal. */
    sigset_t faults, blocked;
    sigemptyset(&faults);
    sigaddset(&faults, SIGSEGV);
    sigaddset(&faults, SIGBUS);
    pthread_sigmask(SIG_UNBLOCK, &faults, &blocked);

    bool finished = attempt(work, context);
    escape = NULL;

    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    for (size_t i = 0; i < COUNT_OF(crash_signals); i++)
        sigaction(crash_signals[i], &actions[i], NULL);
    return finished;
}
