/* Allocates as it is told on standard input, and nothing else. It answers each line with a pid.
 *     hold COUNT SIZE     keeps blocks
 *     drop                frees them all
 *     churn COUNT DEPTH   allocates 1, 2, ... COUNT bytes from that deep, and frees each
 *     fork COUNT SIZE     starts a child that keeps blocks, and answers with the child's pid
 *     thread              starts a thread that allocates once and stays
 *     exec PATH */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define APART __attribute__((noinline, noclone))

static void *held[1 << 20];
static size_t held_count;
static volatile int returns;

static APART void hold(size_t count, size_t size)
{
    while (count--)
        held[held_count++] = malloc(size);
}

/* DDMS would read this name as Java's int. */
static APART void I(size_t size)
{
    free(malloc(size));
    returns++;
}

static APART void churn(size_t count, size_t depth)
{
    if (depth)
        churn(count, depth - 1);
    for (size_t size = 1; !depth && size <= count; size++)
        I(size);
    returns++;
}

static void answer(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
}

static void *stay(void *unused)
{
    free(malloc(1));
    answer();
    while (pause())
        ;
    return unused;
}

static void be_child(size_t count, size_t size)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    hold(count, size);
    answer();
    while (pause())
        ;
}

static void obey(const char *verb, char *rest)
{
    char *end;
    size_t first = strtoul(rest, &end, 10), second = strtoul(end, NULL, 10);
    pthread_t thread;
    if (strcmp(verb, "hold") == 0)
        hold(first, second);
    if (strcmp(verb, "churn") == 0)
        churn(first, second);
    while (strcmp(verb, "drop") == 0 && held_count)
        free(held[--held_count]);
    if (strcmp(verb, "exec") == 0)
        execl(rest, rest, NULL);

    if (strcmp(verb, "thread") == 0)
        pthread_create(&thread, NULL, stay, NULL);
    else if (strcmp(verb, "fork") != 0)
        answer();
    else if (fork() == 0)
        be_child(first, second);
}

int main(void)
{
    static char input[4096], output[64], line[4096];
    setvbuf(stdin, input, _IOLBF, sizeof input);
    setvbuf(stdout, output, _IOFBF, sizeof output);
    answer();
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = '\0';
        char *rest = line, *verb = strsep(&rest, " ");
        obey(verb, rest ? rest : verb);
    }
    return 0;
}
