/* Finds where threads are now: a short stop, and libdw's unwinder. */
#pragma once

#include "base/error.h"
#include "inspect/symbols.h"

/* Sets the `stack` of each living thread in process->threads, which threads_read has filled, or of
 * the one whose id is `only` if that is not 0. The frames are left unnamed. */
int thread_stacks_read(struct symbols *symbols, pid_t pid, uint32_t only, struct profile *profile,
                       struct profile_process *process, struct error *error);
