/* round_trip PORT: times HPIF on a loopback port against a bare echo of the same request.
 * The two take turns in batches. Prints the median nanoseconds of each: echo, then HPIF. */
#include <arpa/inet.h>
#include <err.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    BATCHES = 41,
    BATCH_SIZE = 500,
};

static const char handshake[] = "JDWP-Handshake";
static const char request[] = "\0\0\0\x14\0\0\0\1\0\xC7\1HPIF\0\0\0\1\1";

static int dial(const struct sockaddr_in *address)
{
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) < 0)
        err(1, "connect");
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return fd;
}

static int start_echo(struct sockaddr_in address)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof address;
    setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(listener, (struct sockaddr *)&address, size) < 0 || listen(listener, 1) < 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) < 0)
        err(1, "listen");
    if (fork())
        return dial(&address);
    int fd = accept(listener, NULL, NULL);
    char bytes[4096];
    for (ssize_t count; (count = recv(fd, bytes, sizeof bytes, 0)) > 0;)
        send(fd, bytes, count, 0);
    exit(0);
}

/* Each answer is sent in one small piece, so it arrives in one. */
static void exchange(int fd, const char *bytes, size_t size)
{
    char answer[4096];
    if (send(fd, bytes, size, 0) < 0 || recv(fd, answer, sizeof answer, 0) < (ssize_t)size)
        errx(1, "no answer");
}

static long time_batch(int fd)
{
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < BATCH_SIZE; i++)
        exchange(fd, request, sizeof request - 1);
    clock_gettime(CLOCK_MONOTONIC, &end);
    return ((end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec) / BATCH_SIZE;
}

static int rising(const void *first, const void *second)
{
    return (int)(*(const long *)first - *(const long *)second);
}

int main(int argc, char **argv)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int peers[2] = {start_echo(address)};
    address.sin_port = htons(strtoul(argv[argc - 1], NULL, 10));
    peers[1] = dial(&address);
    exchange(peers[1], handshake, sizeof handshake - 1);

    long times[2][BATCHES];
    for (int batch = 0; batch < BATCHES; batch++)
        for (int peer = 0; peer < 2; peer++)
            times[peer][batch] = time_batch(peers[peer]);
    for (int peer = 0; peer < 2; peer++) {
        qsort(times[peer], BATCHES, sizeof(long), rising);
        printf("%ld\n", times[peer][BATCHES / 2]);
    }
    return 0;
}
