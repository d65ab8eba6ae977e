/* One tracked program image among the launcher's descendants, as a `struct process`. */
#pragma once

#include "inspect/graph/malloc_graph.h"
#include "inspect/process.h"
#include "inspect/symbols.h"
#include "server/worker.h"

/* Takes over `ledger_fd`, on failure too. `symbols` must outlive the process. */
int watched_new(pid_t pid, int ledger_fd, struct symbols *symbols, struct process **out,
                struct error *error);

/* These three belong on the loop's thread. */

/* Opens the modules that are new in its stacks, before they can be deleted or replaced. */
void watched_hold_modules(struct process *process);
/* Has the worker note what dies with the process: its threads' names and what its resident size is
 * made of. That is slow, so it happens only if it has grown much larger or much older. */
void watched_survey(struct process *process, uint64_t age, struct worker *worker);
/* Has the worker capture the heap of a process that waits at its exit, and then close
 * `connection`, which this takes over. */
void watched_scan_at_exit(struct process *process, const struct exiting_thread *thread,
                          int connection, struct worker *worker);

/* On the worker: appends the process to the profile, with its frames unnamed. With PART_LEAKS, its
 * malloc heap has what the scan at exit found, or the reason why there was none. */
int watched_read(struct process *process, unsigned parts, struct profile *profile,
                 struct error *error);
