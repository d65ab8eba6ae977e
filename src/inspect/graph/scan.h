/* Scans a served process's heap, whichever kind it is, and puts the findings in a profile.
 * All of it is slow, and belongs on the worker thread. */
#pragma once

#include "inspect/graph/heap_graph.h"
#include "inspect/process.h"

/* Captures the heap called `heap`: a runtime's through its visitor, and malloc's through the
 * process's operations. NULL picks malloc, or else the first heap that has a visitor. */
int scan_capture(struct process *process, const char *heap, const struct capture_request *request,
                 struct heap_graph **out, struct error *error);

/* Does what ledger_read does, sites included, and fills in the leaks of the graph's heap, and its
 * retainers if they are asked for. The process may have ended since the capture. */
int scan_report(struct process *process, const struct heap_graph *graph,
                const struct profile_request *request, struct profile *profile,
                struct profile_process *entry, struct error *error);

/* Both steps: it stands in for ledger_read when PART_LEAKS or PART_RETAINERS is asked for. */
int scan_process(struct process *process, const struct profile_request *request,
                 struct profile *profile, struct profile_process *entry, struct error *error);
