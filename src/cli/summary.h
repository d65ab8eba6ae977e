/* What `run` says when its program has ended. */
#pragma once

#include "profile/profile.h"

#include <stdio.h>

/* Prints the headline figures, top sites, collectors, leak totals and notes of the process with
 * the highest peak, the other processes, and the commands to try next. `path` is the saved file,
 * or NULL. */
void print_summary(FILE *out, const struct profile *profile, const char *path);
