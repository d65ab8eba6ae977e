/* Linux does not say whether a signal was sent to one process or to many. The witness is an idle
 * process beside the program: a signal that it got too went to the whole group or service. */
#pragma once

#include <stdbool.h>
#include <sys/signalfd.h>
#include <sys/types.h>

struct witness {
    pid_t pid; /* 0 if there is none, which has seen nothing */
    int connection;
};

/* Every signal must be blocked. `command` is the tail of main's arguments. */
struct witness witness_start(char **command);
void witness_stop(struct witness *witness);

/* Whether the witness got this signal from the same sender, or does within `patience_ms`.
 * Ask about every signal, because it keeps each one until then. */
bool witness_saw(struct witness *witness, const struct signalfd_siginfo *signal, int patience_ms);
