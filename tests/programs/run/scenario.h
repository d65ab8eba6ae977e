/* For programs that act out the scenario named by their first argument. */
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0                                                                         \
                 : (fprintf(stderr, "line %d: %s: %s\n", __LINE__, #condition, strerror(errno)),   \
                    _exit(99)))

struct scenario {
    const char *name;
    void (*act)(char **arguments);
};

static void *volatile kept[16];

/* Allocates a block that stays reachable. Tests know a process by the size. */
static inline void keep(size_t size)
{
    static int count;
    kept[count++] = malloc(size);
}

static inline long number(const char *text)
{
    return strtol(text, NULL, 10);
}

/* Without stdio, whose buffer would count as an allocation. */
static inline void say(const char *line)
{
    CHECK(write(STDOUT_FILENO, line, strlen(line)) > 0);
}

static inline void say_pid(void)
{
    char line[16];
    snprintf(line, sizeof line, "%d\n", getpid());
    say(line);
}

static inline void await_end_of_input(void)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) != 0;)
        continue;
}

static inline void await_success(pid_t child)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == 0);
}

static inline void keep_in_child(size_t size)
{
    pid_t child = fork();
    if (child == 0) {
        keep(size);
        _exit(0);
    }
    await_success(child);
}

static inline int act_out(const struct scenario *scenarios, char **arguments)
{
    for (; scenarios->name; scenarios++) {
        if (arguments[1] && strcmp(scenarios->name, arguments[1]) == 0) {
            scenarios->act(arguments + 2);
            return 0;
        }
    }
    return 98;
}
