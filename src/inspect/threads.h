/* Joins the threads that /proc lists to those that the ledger knows, under one small id each. */
#pragma once

#include "inspect/ledger_reader.h"

#include <sys/types.h>

/* Remembers one process's ids and thread names between reads. Any thread may use it. */
struct thread_table;

/* NULL if memory ran out. */
struct thread_table *thread_table_new(void);
void thread_table_free(struct thread_table *table);

/* Call it after every ledger_read, with the same `parts`. It renumbers the threads in the lists of
 * records, and with PART_THREADS replaces process->threads by the full list, in order of id.
 * A thread keeps its id for life, whether or not it has allocated yet.
 * `pid` is the process as we see it, or 0 once that image has ended. */
int threads_read(struct thread_table *table, pid_t pid, struct ledger_reader *ledger,
                 unsigned parts, struct profile *profile, struct profile_process *process,
                 struct error *error);
