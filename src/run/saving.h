/* Names and writes a run's profiles: the one at its end, and those of --save-every. */
#pragma once

#include "run/archive.h"

#include <limits.h>

struct saving;

/* Fails if the profile could not be written where it is to go. */
int saving_new(const struct run_options *options, struct saving **out, struct error *error);
/* Free the worker first. */
void saving_free(struct saving *saving);

/* Completes the generated name, and starts the periodic saves if there are to be any. */
int saving_start(struct saving *saving, pid_t pid, struct event_base *base, struct worker *worker,
                 struct archive *archive, struct error *error);

/* Gives the file's name in `path`. If it cannot go where it should, this fails but tries the
 * temporary folder: `path` is empty only if the profile was saved nowhere. */
int saving_finish(struct saving *saving, const struct profile *profile, char path[PATH_MAX],
                  struct error *error);
