#include "server/worker.h"

#include "server/private_fd.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

STAILQ_HEAD(job_queue, job);

struct worker {
    pid_t owner; /* a forked child has neither the thread nor a sound lock */
    int wake_fd;
    struct event *woken;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct job_queue waiting, done;
    bool stopping;
};

static struct job *take_first(struct job_queue *queue)
{
    struct job *job = STAILQ_FIRST(queue);
    if (job)
        STAILQ_REMOVE_HEAD(queue, link);
    return job;
}

static void *work(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), "heapwire-worker");
    for (;;) {
        pthread_mutex_lock(&worker->lock);
        while (STAILQ_EMPTY(&worker->waiting) && !worker->stopping)
            pthread_cond_wait(&worker->changed, &worker->lock);
        struct job *job = take_first(&worker->waiting);
        pthread_mutex_unlock(&worker->lock);
        if (!job)
            return NULL;

        job->work(job);

        pthread_mutex_lock(&worker->lock);
        STAILQ_INSERT_TAIL(&worker->done, job, link);
        pthread_mutex_unlock(&worker->lock);
        eventfd_write(worker->wake_fd, 1);
    }
}

/* Takes only those that are done now, so that a stream of jobs cannot keep the loop here. */
static void finish_jobs(struct worker *worker)
{
    struct job_queue done = STAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&worker->lock);
    STAILQ_CONCAT(&done, &worker->done);
    pthread_mutex_unlock(&worker->lock);
    for (struct job *job; (job = take_first(&done));)
        job->finish(job);
}

static void on_woken(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    eventfd_t count;
    if (eventfd_read(fd, &count) == 0)
        finish_jobs(context);
}

int worker_new(struct event_base *base, struct worker **out, struct error *error)
{
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return error_set(error, errno, "cannot start the server: %s", strerror(errno));
    if (!private_fd_adopt(fd))
        return error_no_memory(error);
    struct worker *worker = malloc(sizeof *worker);
    if (!worker) {
        private_fd_close(fd);
        return error_no_memory(error);
    }
    *worker = (struct worker){
        .owner = getpid(),
        .wake_fd = fd,
        .woken = event_new(base, fd, EV_READ | EV_PERSIST, on_woken, worker),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .waiting = STAILQ_HEAD_INITIALIZER(worker->waiting),
        .done = STAILQ_HEAD_INITIALIZER(worker->done),
    };
    if (!worker->woken || event_add(worker->woken, NULL) < 0) {
        worker_free(worker);
        return error_no_memory(error);
    }
    *out = worker;
    return 0;
}

static void stop(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_cond_signal(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    pthread_join(worker->thread, NULL);
    worker->started = false;
    finish_jobs(worker); /* which may submit more, and so start the thread again */
}

void worker_free(struct worker *worker)
{
    if (!worker)
        return;
    while (worker->started && worker->owner == getpid())
        stop(worker);
    if (worker->woken)
        event_free(worker->woken);
    private_fd_close(worker->wake_fd);
    free(worker);
}

static int start(struct worker *worker, struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    worker->stopping = false;
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int problem = pthread_create(&worker->thread, NULL, work, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (problem)
        return error_set(error, problem, "cannot start a thread: %s", strerror(problem));
    worker->started = true;
    return 0;
}

int worker_submit(struct worker *worker, struct job *job, struct error *error)
{
    if (worker->owner != getpid())
        return error_set(error, ECHILD, "the server stayed in the parent process");
    int result = worker->started ? 0 : start(worker, error);
    if (result < 0)
        return result;
    pthread_mutex_lock(&worker->lock);
    STAILQ_INSERT_TAIL(&worker->waiting, job, link);
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_signal(&worker->changed);
    return 0;
}
