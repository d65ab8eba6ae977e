/* Builds the graph of a process's malloc heap conservatively: every aligned word that points at or
 * into a block counts as a reference. The process is stopped only while its memory is read. */
#pragma once

#include "inspect/graph/heap_graph.h"

#include <sys/types.h>

struct symbols;

/* A thread that waits in its exit path for the scan. It has pushed its callee-saved registers, so
 * only its stack from `stack_pointer` up is live; the rest would only hide leaks. */
struct exiting_thread {
    uint64_t thread_pointer;
    uint64_t stack_pointer;
};

/* `exiting` may be NULL. */
int malloc_graph_capture(pid_t pid, struct ledger_reader *reader, struct symbols *symbols,
                         const struct capture_request *request,
                         const struct exiting_thread *exiting, struct heap_graph **out,
                         struct error *error);
