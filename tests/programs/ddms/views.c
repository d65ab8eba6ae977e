/* A host with a known heap and known threads. It obeys one command a line, and answers each. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))

static sem_t started, may_allocate, may_end;
static pthread_t worker;
static pid_t worker_tid;
void *volatile kept;

SEPARATE static void make_blocks(size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++) {
        void **block = malloc(size); /* line: make_blocks */
        *block = kept;
        kept = block;
    }
}

/* Prints the addresses of a row of blocks, from which every third has been freed. */
static void make_comb(size_t count, size_t size)
{
    void **blocks = calloc(count + 1, sizeof *blocks);
    for (size_t i = 0; i < count; i++)
        blocks[i] = malloc(size);
    for (size_t i = 0; i < count; i++) {
        if (i % 3 == 2)
            free(blocks[i]);
        else
            printf("%zu ", (size_t)blocks[i]);
    }
    kept = blocks;
}

SEPARATE static void park(sem_t *until)
{
    sem_post(&started);
    while (sem_wait(until) < 0) /* line: park */
        continue;
}

static void *work(void *name)
{
    prctl(PR_SET_NAME, name);
    worker_tid = gettid();
    park(&may_allocate); /* line: work */
    make_blocks(3, 777);
    park(&may_end);
    return NULL;
}

static void *spin(void *name)
{
    prctl(PR_SET_NAME, name);
    worker_tid = gettid();
    sem_post(&started);
    for (struct timespec now;;)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return NULL;
}

SEPARATE static void descend(int levels)
{
    if (levels)
        descend(levels - 1);
    else
        park(&may_end);
    kept = kept;
}

static void *recurse(void *name)
{
    prctl(PR_SET_NAME, name);
    worker_tid = gettid();
    descend(2000);
    return NULL;
}

static void park_in_handler(int number)
{
    (void)number;
    park(&may_end);
    kept = kept;
}

static void *take_signal(void *name)
{
    prctl(PR_SET_NAME, name);
    worker_tid = gettid();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = park_in_handler}, NULL);
    raise(SIGUSR1);
    return NULL;
}

/* Prints how many milliseconds a wait of `timeout` took. */
static void time_out(size_t timeout)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    if (epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, (int)timeout) != 0)
        abort();
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld",
           (end.tv_sec - start.tv_sec) * 1000 + end.tv_nsec / 1000000 - start.tv_nsec / 1000000);
}

static void start_worker(void *(*body)(void *), char *name)
{
    pthread_create(&worker, NULL, body, name);
    sem_wait(&started);
    printf("%d", worker_tid);
}

/* Makes a child our tracer, as a debugger would be. */
static void attach_debugger(void)
{
    int attached[2];
    pid_t host = getpid();
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (pipe(attached) < 0)
        abort();
    pid_t debugger = fork();
    if (debugger == 0) {
        if (ptrace(PTRACE_SEIZE, host, NULL, NULL) == 0 && write(attached[1], "", 1) == 1)
            waitpid(host, NULL, 0);
        _exit(0);
    }
    close(attached[1]);
    printf("%d", read(attached[0], &(char){0}, 1) == 1 ? debugger : 0);
}

static void obey(const char *command, char *word, size_t count, size_t size)
{
    if (strcmp(command, "blocks") == 0) {
        make_blocks(count, size);
    } else if (strcmp(command, "comb") == 0) {
        make_comb(count, size);
    } else if (strcmp(command, "worker") == 0) {
        start_worker(work, word);
    } else if (strcmp(command, "spinner") == 0) {
        start_worker(spin, word);
    } else if (strcmp(command, "recurser") == 0) {
        start_worker(recurse, word);
    } else if (strcmp(command, "handler") == 0) {
        start_worker(take_signal, word);
    } else if (strcmp(command, "rename") == 0 && word) {
        pthread_setname_np(worker, word);
    } else if (strcmp(command, "wake") == 0) {
        sem_post(&may_allocate);
        sem_wait(&started);
    } else if (strcmp(command, "join") == 0) {
        sem_post(&may_end);
        pthread_join(worker, NULL);
    } else if (strcmp(command, "timeout") == 0) {
        time_out(count);
    } else if (strcmp(command, "undumpable") == 0) {
        prctl(PR_SET_DUMPABLE, 0);
    } else if (strcmp(command, "debugger") == 0) {
        attach_debugger();
    } else if (strcmp(command, "abandon") == 0) {
        puts("");
        fflush(stdout);
        pthread_exit(NULL);
    }
}

int main(void)
{
    sem_init(&started, 0, 0);
    sem_init(&may_allocate, 0, 0);
    sem_init(&may_end, 0, 0);
    for (char line[128]; fgets(line, sizeof line, stdin);) { /* line: main */
        const char *command = strtok(line, " \n");
        char *word = strtok(NULL, " \n");
        const char *size = strtok(NULL, " \n");
        obey(command, word, word ? strtoul(word, NULL, 10) : 0, size ? strtoul(size, NULL, 10) : 0);
        puts("");
        fflush(stdout);
    }
    return 0;
}
