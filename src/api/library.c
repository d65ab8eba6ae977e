/* Finds the tracker, and keeps what belongs to the library as a whole. */
#include "api/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

const struct tracker_api *tracker;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local struct error latest_error;

static struct process *self;
static uint32_t self_ledger_number;

bool tracker_configure(struct tracker_settings *settings)
{
    *settings = (struct tracker_settings){.depth = DEFAULT_DEPTH};
    return true;
}

bool tracker_publish(int ledger_fd)
{
    if (ledger_fd >= 0)
        close(ledger_fd);
    return ledger_fd >= 0;
}

/* Whatever the lock guards is published by its last store, so a child may drop a change that
 * another thread was making. Taking the lock before the fork could deadlock with the tracker's. */
static void unlock_in_child(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

static void find_tracker(void)
{
    const struct tracker_api *(*preloaded)(void) = dlsym(RTLD_DEFAULT, TRACKER_SYMBOL);
    if (!preloaded)
        dlerror(); /* or the host would take our failure for its own */
    /* A preload whose launcher has gone has no ledger, and leaves us on our own. */
    tracker = preloaded && preloaded()->ledger_number() ? preloaded() : &tracker_api;
    pthread_atfork(NULL, NULL, unlock_in_child);
}

void library_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tracker);
}

bool library_under_run(void)
{
    library_start();
    return tracker != &tracker_api;
}

void library_lock(void)
{
    library_start();
    pthread_mutex_lock(&lock);
}

void library_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

struct error *library_error(void)
{
    return &latest_error;
}

const char *heapwire_error(void)
{
    return latest_error.text;
}

int check_name(const char *name)
{
    if (!name || !*name)
        return library_fail(EINVAL, "a name is needed");
    if (strnlen(name, RUNTIME_NAME_SIZE) == RUNTIME_NAME_SIZE)
        return library_fail(ENAMETOOLONG, "a name has at most %d bytes", RUNTIME_NAME_SIZE - 1);
    return 0;
}

int check_reserved(const uint64_t *reserved, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (reserved[i])
            return library_fail(EINVAL, "the options were not zeroed, or need a newer libheapwire");
    return 0;
}

static int refuse_stop(struct error *error)
{
    return error_set(error, ENOTSUP,
                     "this port is served by the program, which cannot stop itself: "
                     "name the process instead, or use heapwire run --listen");
}

static int refuse_stacks(struct process *process, uint32_t thread, struct profile *profile,
                         struct profile_process *entry, struct error *error)
{
    (void)process, (void)thread, (void)profile, (void)entry;
    return refuse_stop(error);
}

static int refuse_scan(struct process *process, const struct capture_request *request,
                       struct heap_graph **out, struct error *error)
{
    (void)process, (void)request, (void)out;
    return refuse_stop(error);
}

static int open_self(void)
{
    /* The refusal of a missing operation would advise `heapwire run`. */
    static const struct process_operations alone,
        under_run = {.thread_stacks = refuse_stacks, .capture_malloc = refuse_scan};
    struct ledger_reader *reader;
    int status = ledger_reader_over(tracker->view, &reader, library_error());
    if (status)
        return status;
    struct process *process =
        process_new(getpid(), reader, library_under_run() ? &under_run : &alone, NULL);
    if (!process)
        return error_no_memory(library_error());
    process->parent_pid = getppid();
    process_release(self); /* a forked child's view of its parent */
    self = process;
    self_ledger_number = tracker->ledger_number();
    return 0;
}

int library_process(struct process **out)
{
    library_lock();
    int status = self && self_ledger_number == tracker->ledger_number() ? 0 : open_self();
    *out = self;
    library_unlock();
    return status;
}
