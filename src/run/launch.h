/* Starts the program as if the launcher's own parent had started it. */
#pragma once

#include "run/environment.h"
#include "run/witness.h"

#include <signal.h>
#include <sys/resource.h>

/* What the launcher changes about itself, as it was before. */
struct inheritance {
    sigset_t blocked;
    struct sigaction child_action;
    struct rlimit descriptors;
};

/* Makes this process fit to be a launcher: it blocks every signal, adopts orphans and has all the
 * descriptors it can get. Call it before opening anything or starting a thread. */
int launch_prepare(struct inheritance *inheritance, struct error *error);

/* Returns the program's pid, or a negative errno: -ENOENT if there is no such program, -ENOEXEC if
 * it cannot be executed. On success the witness is the caller's to stop. */
pid_t launch_program(char **command, struct environment *environment,
                     const struct inheritance *inheritance, struct witness *witness,
                     struct error *error);

/* Closes our copies of what the program inherited, so that its peers see end of file when it
 * closes its own. Standard error stays, and so does the file named `needed`, unless that is NULL.
 */
void launch_let_go(const char *needed);

/* Ends this process by a signal, with no core dump. Returns only if it is pid 1. */
void launch_die_of(int signal_number);
