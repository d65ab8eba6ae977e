/* Signal handlers that do not simply return, and threads that are cancelled. Link it with an
 * allocator that a handler may re-enter. */
#include "scenario.h"

#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    TRAP_FLAG = 0x100,
    LARGE = 64 << 10
};

static void (*interruption)(void);
static int steps_left;

static void on_step(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    if (--steps_left > 0)
        return;
    ((ucontext_t *)context)->uc_mcontext.gregs[REG_EFL] &= ~TRAP_FLAG;
    interruption();
}

/* Runs `work`, and `handler` in a signal after that many instructions. False if there were fewer.
 */
static SITE bool interrupt(void (*work)(void), int steps, void (*handler)(void))
{
    interruption = handler;
    steps_left = steps;
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
    work();
    __builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() & ~(uint64_t)TRAP_FLAG);
    return steps_left <= 0;
}

static SITE void one_block(void)
{
    free(keep(malloc(LARGE)));
}

static SITE void one_mapping(void)
{
    munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
}

static void nothing(void)
{
}

static pid_t child;

static void fork_and_wait(void)
{
    int status;
    child = fork();
    CHECK(!child || (waitpid(child, &status, 0) == child && status == 0));
}

/* Each child returns from the handler, and so finishes the call that its parent was making. */
static void fork_in_handler(void)
{
    int rounds = 0;
    keep(malloc(8 << 20)); /* so that reports open on the parent */
    for (int more = true, steps = 1; more; rounds++, steps += 1 + steps / 30) {
        child = -1;
        more = interrupt(one_block, steps, fork_and_wait);
        if (!child) {
            one_block();
            _exit(0);
        }
    }
    printf("%d\n", rounds);
}

static sigjmp_buf way_out;

static void jump_away(void)
{
    siglongjmp(way_out, 1);
}

static SITE void afterwards(void)
{
    for (int round = 0; round < 100; round++)
        keep(malloc(LARGE));
}

static void many_blocks(void)
{
    for (int round = 0; round < 100; round++)
        free(keep(malloc(2000)));
}

static volatile int round_number;

/* The stack is always the same and is met before any jump, so that no lock is held at one. */
static void jump_from_handler(void)
{
    for (round_number = 0; round_number < 40; round_number++) {
        if (!sigsetjmp(way_out, 1))
            interrupt(one_block, round_number % 2 ? round_number * 3 : 1,
                      round_number % 2 ? jump_away : nothing);
        many_blocks();
    }
    afterwards();
}

static void *blocks[1000];

static void free_everything(void)
{
    for (size_t index = 0; index < sizeof blocks / sizeof *blocks; index++)
        free(blocks[index]);
}

static SITE void fill(void)
{
    for (size_t index = 0; index < sizeof blocks / sizeof *blocks; index++)
        blocks[index] = malloc(100);
}

/* As a handler that calls exit does. */
static void long_handler(void)
{
    for (int steps = 1; steps < 150; steps += 5) {
        interrupt(one_block, 1, nothing);
        fill();
        interrupt(one_block, steps, free_everything);
    }
}

static sem_t parked, resumed;
static bool was_held_up; /* once is enough, since it takes seconds */

static void park(void)
{
    sem_post(&parked);
    sem_wait(&resumed);
}

static void *mutator(void *unused)
{
    for (int steps = 1; !was_held_up && interrupt(one_mapping, steps, park); steps += 10)
        continue;
    interruption = NULL;
    sem_post(&parked);
    return unused;
}

/* A collector that stops the world with signals, and then maps memory. */
static void stopped_world(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, mutator, NULL);
    while (sem_wait(&parked) == 0 && interruption) {
        time_t start = time(NULL);
        one_mapping();
        was_held_up = time(NULL) - start > 3;
        sem_post(&resumed);
    }
    pthread_join(thread, NULL);
}

static SITE void *with_cancel_pending(void *finished)
{
    pthread_cancel(pthread_self());
    for (int round = 0; round < 2000; round++)
        keep(malloc(LARGE));
    one_mapping();
    *(bool *)finished = true;
    pthread_testcancel();
    return NULL;
}

static void cancelled(void)
{
    pthread_t thread;
    bool finished = false;
    void *result;
    pthread_create(&thread, NULL, with_cancel_pending, &finished);
    pthread_join(thread, &result);
    CHECK(finished && result == PTHREAD_CANCELED);
}

SCENARIOS(NAMED(fork_in_handler), NAMED(jump_from_handler), NAMED(long_handler),
          NAMED(stopped_world), NAMED(cancelled))
