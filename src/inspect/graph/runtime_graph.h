/* Builds the graph of a runtime's heap from the precise roots and references that it gives. */
#pragma once

#include "inspect/graph/heap_graph.h"

#include <sys/types.h>

int runtime_graph_capture(pid_t pid, struct ledger_reader *reader, uint32_t heap,
                          const struct capture_request *request, struct heap_graph **out,
                          struct error *error);
