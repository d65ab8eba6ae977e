/* A program to be launched: it allocates, reports what it inherited, and ends in various ways. */
#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

static void allocate(char **arguments)
{
    keep(number(arguments[0]));
    exit(arguments[1] ? (int)number(arguments[1]) : 0);
}

static void hold(char **arguments)
{
    keep(number(arguments[0]));
    say("ready\n");
    await_end_of_input();
}

static void die(char **arguments)
{
    keep(7000);
    raise((int)number(arguments[0]));
}

__attribute__((noinline)) static void lose_block(size_t size)
{
    kept[15] = malloc(size);
    kept[15] = NULL;
}

static void leak(char **arguments)
{
    lose_block(number(arguments[0]));
    keep(100);
    if (!arguments[1])
        return;
    if (strcmp(arguments[1], "_exit") == 0)
        _exit(0);
    if (strcmp(arguments[1], "_Exit") == 0)
        _Exit(0);
    quick_exit(0);
}

/* The memory is resident for a moment only. */
static void touch(char **arguments)
{
    size_t size = number(arguments[0]);
    char *block = malloc(size);
    CHECK(block);
    memset(block, 1, size);
    free(block);
    if (arguments[1])
        execv(arguments[1], arguments + 1);
}

static pthread_t main_thread;

static void *touch_after_main(void *arguments)
{
    CHECK(pthread_join(main_thread, NULL) == 0);
    size_t size = number(((char **)arguments)[0]);
    free(memset(malloc(size), 1, size));
    hold(arguments);
    exit(0);
}

static void outlive_main(char **arguments)
{
    main_thread = pthread_self();
    CHECK(pthread_create(&(pthread_t){0}, NULL, touch_after_main, arguments) == 0);
    pthread_exit(NULL);
}

static void spike(char **arguments)
{
    free(malloc(number(arguments[0])));
    hold(arguments + 1);
}

static void inheritance(char **arguments)
{
    (void)arguments;
    sigset_t blocked;
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action = {0};
        sigaction(signal, NULL, &action);
        if (action.sa_handler != SIG_DFL || sigismember(&blocked, signal))
            printf("signal %d: %d %d\n", signal, action.sa_handler == SIG_IGN,
                   sigismember(&blocked, signal));
    }
    for (int fd = 0; fd < 256; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            printf("fd %d: %x\n", fd, fcntl(fd, F_GETFL));
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    printf("descriptors %ld %ld\n", (long)limit.rlim_cur, (long)limit.rlim_max);
}

static void close_output(char **arguments)
{
    say("last words\n");
    close(STDOUT_FILENO);
    close((int)number(arguments[0]));
    await_end_of_input();
}

static void report_signal(int signal, siginfo_t *info, void *context)
{
    (void)context;
    char line[32];
    snprintf(line, sizeof line, "%s %d\n", signal == SIGRTMIN ? "RTMIN" : sigabbrev_np(signal),
             info->si_code == SI_QUEUE ? info->si_value.sival_int : 0);
    say(line);
}

/* Prints a line for each signal. */
static void listen_for_signals(char **arguments)
{
    if (arguments[0])
        CHECK(setpgid(0, 0) == 0);
    const int signals[] = {SIGINT,  SIGTERM, SIGHUP,   SIGQUIT, SIGUSR1,
                           SIGUSR2, SIGCONT, SIGWINCH, SIGRTMIN};
    struct sigaction action = {.sa_sigaction = report_signal, .sa_flags = SA_SIGINFO};
    sigfillset(&action.sa_mask);
    for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
        sigaction(signals[i], &action, NULL);
    keep(7000);
    say("ready\n");
    await_end_of_input();
}

enum {
    CHURN_THREADS = 3,
    CHURN_SIZE = 1000
};

/* Each thread counts its finished allocations where the test can read them after a kill. */
static void *churn_forever(void *counter)
{
    for (;;) {
        void *block = malloc(CHURN_SIZE);
        ++*(volatile unsigned long *)counter;
        free(block);
    }
    return NULL;
}

static void churn(char **arguments)
{
    int fd = open(arguments[0], O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(ftruncate(fd, CHURN_THREADS * sizeof(long)) == 0);
    long *counters = mmap(NULL, CHURN_THREADS * sizeof(long), PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(counters != MAP_FAILED);
    pthread_t thread;
    for (int i = 1; i < CHURN_THREADS; i++)
        CHECK(pthread_create(&thread, NULL, churn_forever, &counters[i]) == 0);
    say_pid();
    churn_forever(&counters[0]);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        {"allocate", allocate},
        {"hold", hold},
        {"die", die},
        {"leak", leak},
        {"touch", touch},
        {"outlive-main", outlive_main},
        {"spike", spike},
        {"inheritance", inheritance},
        {"close-output", close_output},
        {"signals", listen_for_signals},
        {"churn", churn},
        {0},
    };
    return act_out(scenarios, arguments);
}
