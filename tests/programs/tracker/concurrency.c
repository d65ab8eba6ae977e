/* Threads, forks and signals around the allocator. */
#include "scenario.h"

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SLOTS = 64,
    MAX_THREADS = 1000
};

static _Atomic(void *) slots[SLOTS];
static atomic_bool stop;

static void in_threads(int count, void *(*work)(void *))
{
    pthread_t threads[MAX_THREADS];
    for (long index = 0; index < count; index++)
        CHECK(pthread_create(&threads[index], NULL, work, (void *)index) == 0);
    for (int index = 0; index < count; index++)
        pthread_join(threads[index], NULL);
}

static SITE void *pass_around(void *seed)
{
    unsigned state = (unsigned)(long)seed;
    for (int round = 0; round < 50000; round++) {
        void *theirs = atomic_exchange(&slots[rand_r(&state) % SLOTS], malloc(24));
        free(keep(realloc(theirs, 200)));
    }
    return NULL;
}

static void hand_over(void)
{
    in_threads(8, pass_around);
    for (int slot = 0; slot < SLOTS; slot++)
        free(slots[slot]);
}

static void *pass_until_stopped(void *seed)
{
    while (!stop)
        pass_around(seed);
    return NULL;
}

static void *stop_at_end_of_input(void *unused)
{
    getchar();
    stop = true;
    return unused;
}

static void hand_over_until_told(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, stop_at_end_of_input, NULL);
    in_threads(3, pass_until_stopped);
    for (int slot = 0; slot < SLOTS; slot++)
        free(slots[slot]);
}

static pthread_barrier_t all_started;

static SITE void *hold_together(void *unused)
{
    void *block = keep(malloc(100000));
    pthread_barrier_wait(&all_started);
    free(block);
    return unused;
}

static void crowd(void)
{
    pthread_barrier_init(&all_started, NULL, MAX_THREADS);
    in_threads(MAX_THREADS, hold_together);
}

static SITE void *busy(void *unused)
{
    while (!stop) {
        free(keep(malloc(4800)));
        munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    }
    return unused;
}

static SITE void in_fork_handler(void)
{
    free(keep(malloc(5)));
}

static SITE void in_child(void)
{
    keep(malloc(3 << 20));
    munmap(mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
}

static SITE void *inherited(void)
{
    return malloc(9 << 20);
}

/* Meanwhile another thread keeps taking the tracker's locks. */
static void fork_children(pid_t (*fork_once)(void))
{
    void *block = inherited();
    pthread_t thread;
    pthread_create(&thread, NULL, busy, NULL);
    for (int status, count = (int)strtol(scenario_arguments[0], NULL, 10); count--;) {
        pid_t child = fork_once();
        if (!child) {
            free(block);
            in_child();
            _exit(0);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    keep(block);
    stop = true;
    pthread_join(thread, NULL);
}

static void forks(void)
{
    pthread_atfork(in_fork_handler, in_fork_handler, in_fork_handler);
    fork_children(fork);
}

static void forks_without_handlers(void)
{
    fork_children(_Fork);
}

static pid_t clone_directly(void)
{
    return (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
}

static void clones(void)
{
    fork_children(clone_directly);
}

static SITE void *map_and_move(void *unused)
{
    for (int round = 0; round < 5000; round++) {
        void *pages = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pages = mremap(pages, 4096, 8192, MREMAP_MAYMOVE);
        if (round % 10)
            munmap(pages, 8192);
    }
    return unused;
}

static void mappers(void)
{
    in_threads(8, map_and_move);
}

static SITE void *nearly_full(void *unused)
{
    pthread_attr_t attributes;
    char *bottom;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, (void **)&bottom, &size);
    keep(alloca((size_t)((char *)__builtin_frame_address(0) - bottom) - 2048));
    keep(malloc(3 << 20));
    return unused;
}

static void small_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN);
    CHECK(pthread_create(&thread, &attributes, nearly_full, NULL) == 0);
    pthread_join(thread, NULL);
}

static pthread_key_t key;

/* Sets the key once more, so that it runs again after every other destructor. */
static SITE void key_destructor(void *block)
{
    free(block);
    free(keep(malloc(16)));
    if (atomic_exchange(&stop, false))
        pthread_setspecific(key, malloc(16));
}

static SITE void *brief(void *block)
{
    stop = !block;
    if (block)
        free(block);
    else
        pthread_setspecific(key, malloc(40));
    return NULL;
}

static SITE void short_threads(void)
{
    pthread_key_create(&key, key_destructor);
    for (long count = strtol(scenario_arguments[0], NULL, 10); count > 0; count--) {
        pthread_t thread;
        CHECK(pthread_create(&thread, NULL, brief, count % 2 ? malloc(8) : NULL) == 0);
        pthread_join(thread, NULL);
    }
}

static volatile sig_atomic_t ticks;

static SITE void on_tick(int number)
{
    (void)number;
    free(atomic_exchange(&slots[0], NULL)); // NOLINT(bugprone-signal-handler): the point
    free(keep(malloc(8)));                  // NOLINT(bugprone-signal-handler)
    ticks++;
}

static SITE void interrupted(void)
{
    long rounds = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_tick}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 50}, {0, 50}}, NULL);
    for (; ticks < 2000 && rounds < 30000000; rounds++)
        free(atomic_exchange(&slots[0], malloc(8)));
    setitimer(ITIMER_REAL, &(struct itimerval){{0}}, NULL);
    free(slots[0]);
    free(keep(malloc(8)));
    printf("%ld %d\n", rounds + 1, (int)ticks);
}

SCENARIOS(NAMED(hand_over), NAMED(hand_over_until_told), NAMED(crowd), NAMED(forks),
          NAMED(forks_without_handlers), NAMED(clones), NAMED(mappers), NAMED(small_stack),
          NAMED(short_threads), NAMED(interrupted))
