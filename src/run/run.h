/* Runs a program and its descendants under the tracker, and serves them until they end. */
#pragma once

#include "run/options.h"

/* Shows the final profile. `path` is the saved file, or NULL. */
typedef void run_summary(const struct profile *profile, const char *path);

/* Returns the exit status, or ends this process by the signal that killed the program. */
int run_program(const struct run_options *options, run_summary *summarise);
