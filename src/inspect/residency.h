/* Explains a running process's resident size, without stopping it. */
#pragma once

#include "inspect/ledger_reader.h"

#include <sys/types.h>

/* Fills in process->residency, and sets process->rss_bytes to the sum of its rows.
 * On failure, as when the process has ended or is closed to us, it changes neither. */
int residency_read(pid_t pid, struct ledger_reader *reader, struct profile *profile,
                   struct profile_process *process, struct error *error);
