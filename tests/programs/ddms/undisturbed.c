/* Sits in the calls that a stop would interrupt, and passes signals around, until its input ends.
 * Then it says how many calls failed and how many signals went missing. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    HOUR = 3600,
    BURST = 16,
};

static atomic_long returns, sent, received;
static atomic_bool finishing;
static sem_t taken;
static pthread_t receiver;

static void *wait_in_epoll(void *unused)
{
    struct epoll_event event;
    for (int poller = epoll_create1(0);; returns++)
        epoll_wait(poller, &event, 1, -1);
    return unused;
}

static void *wait_for_signal(void *unused)
{
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    for (;; returns++)
        sigtimedwait(&never, NULL, &(struct timespec){HOUR});
    return unused;
}

static void *wait_on_socket(void *unused)
{
    int ends[2];
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){HOUR}, sizeof(struct timeval));
    for (char byte;; returns++)
        recv(ends[0], &byte, 1, 0);
    return unused;
}

static void *sleep_long(void *unused)
{
    for (;; returns++)
        nanosleep(&(struct timespec){HOUR}, NULL);
    return unused;
}

static void count_signal(int number)
{
    (void)number;
    received++;
}

static void *receive_signals(void *unused)
{
    for (;;)
        pause();
    return unused;
}

/* Real-time signals queue, so each one sent must arrive. The last of a burst is another kind,
 * which is delivered after the rest. */
static void end_burst(int number)
{
    (void)number;
    sem_post(&taken);
}

static void *send_signals(void *unused)
{
    while (!finishing) {
        for (int i = 0; i < BURST; i++)
            sent += pthread_kill(receiver, SIGRTMIN) == 0;
        pthread_kill(receiver, SIGRTMIN + 1);
        sem_wait(&taken);
    }
    return unused;
}

static void *do_nothing(void *unused)
{
    return unused;
}

static void *churn_threads(void *unused)
{
    for (pthread_t brief; !finishing; usleep(100)) {
        if (pthread_create(&brief, NULL, do_nothing, NULL) == 0)
            pthread_join(brief, NULL);
    }
    return unused;
}

int main(void)
{
    sem_init(&taken, 0, 0);
    struct sigaction action = {.sa_handler = count_signal};
    sigfillset(&action.sa_mask);
    sigaction(SIGRTMIN, &action, NULL);
    action.sa_handler = end_burst;
    sigaction(SIGRTMIN + 1, &action, NULL);

    pthread_t other, sender;
    void *(*const bodies[])(void *) = {wait_in_epoll, wait_for_signal, wait_on_socket, sleep_long,
                                       churn_threads};
    for (size_t i = 0; i < sizeof bodies / sizeof *bodies; i++)
        pthread_create(&other, NULL, bodies[i], NULL);
    pthread_create(&receiver, NULL, receive_signals, NULL);
    pthread_create(&sender, NULL, send_signals, NULL);
    puts("ready");
    fflush(stdout);

    while (getchar() != EOF)
        continue;
    finishing = true;
    pthread_join(sender, NULL);
    printf("%ld calls returned, %ld signals lost, %s sent\n", returns, sent - received,
           sent ? "some" : "none");
    return 42;
}
