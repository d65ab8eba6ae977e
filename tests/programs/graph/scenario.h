/* The frame of a program that plays the scenario its first argument names. With a second argument
 * it then prints its pid and waits for a line, so that it can be scanned while it runs. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline, unused))

struct scenario {
    const char *name;
    void (*play)(void);
};

// NOLINTBEGIN(clang-analyzer-unix.Malloc): leaking is the point

/* Hides a pointer from the compiler, so that the block and the stores into it are kept. */
APART static void *use(void *pointer)
{
    __asm__ volatile("" : "+r"(pointer) : : "memory");
    return pointer;
}

APART static void check(int succeeded)
{
    if (!succeeded)
        abort();
}

APART static void run_thread(void *(*work)(void *))
{
    pthread_t thread;
    check(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
}

APART static void wait_for_scan(void)
{
    char line[2];
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    check(read(STDIN_FILENO, line, sizeof line) >= 0);
}

/* Leaves a frame's litter far below the stack pointer, where later calls do not reach. */
APART static void call_deep(void (*function)(void))
{
    char room[16384];
    memset(use(room), 0, sizeof room);
    function();
    use(room);
}

APART static int play_scenario(const struct scenario *scenarios, int argc, char **argv)
{
    while (strcmp(scenarios->name, argv[1]) != 0)
        scenarios++;
    call_deep(scenarios->play);
    if (argc > 2)
        wait_for_scan();
    return 0;
}

// NOLINTEND(clang-analyzer-unix.Malloc)
