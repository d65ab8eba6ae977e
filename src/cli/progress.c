/* A line on the terminal that shows that long work is still going on. The work itself blocks in
 * many places, so a thread draws the line. */
#include "cli/print.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>

#define CLEAR_LINE "\r\033[K"

static struct {
    bool active;
    pthread_t thread;
    sem_t finished;
    _Atomic(const char *) doing;
} progress;

static void *draw(void *unused)
{
    struct timespec next;
    clock_gettime(CLOCK_MONOTONIC, &next);
    unsigned seconds = 0;
    for (next.tv_sec++; sem_clockwait(&progress.finished, CLOCK_MONOTONIC, &next); next.tv_sec++)
        fprintf(stderr, CLEAR_LINE "%s... %u s", atomic_load(&progress.doing), ++seconds);
    if (seconds)
        fputs(CLEAR_LINE, stderr);
    return unused;
}

void progress_begin(const char *doing)
{
    atomic_store(&progress.doing, doing);
    if (progress.active || !is_terminal(stderr))
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    sem_init(&progress.finished, 0, 0);
    progress.active = pthread_create(&progress.thread, NULL, draw, NULL) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_end(void)
{
    if (!progress.active)
        return;
    sem_post(&progress.finished);
    pthread_join(progress.thread, NULL);
    sem_destroy(&progress.finished);
    progress.active = false;
}
