/* The environment that makes a program load the preload and find the launcher. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

struct environment {
    VEC(char *) entries; /* ends with NULL */
    char *preload, *attach;
    char own_pid_entries[2][32];
};

/* Ours, with the preload put first in LD_PRELOAD and `attach_value` in ATTACH_VARIABLE; or
 * with neither, if `attach_value` is NULL. Free it on failure too. */
int environment_build(struct environment *environment, const char *attach_value,
                      struct error *error);
void environment_free(struct environment *environment);

/* In the child: systemd names the one process that may use its sockets and its watchdog, and what
 * it said of the launcher is meant for the program. */
void environment_pass_on_pid(struct environment *environment, int launcher_pid, int own_pid);
