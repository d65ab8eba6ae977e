/* Finds the words outside malloc's blocks that point into them, in a stopped process. */
#pragma once

#include "inspect/graph/malloc_graph.h"
#include "inspect/remote_memory.h"
#include "inspect/stop.h"

/* A word among a module's globals. Naming it can wait until the process runs again. */
struct global_slot {
    uint64_t address;
    uint32_t block;
};
typedef VEC(struct global_slot) global_slot_list;

struct root_search {
    const struct stop *stop;
    const struct remote_memory *memory;
    struct ledger_reader *reader;
    const struct exiting_thread *exiting; /* may be NULL */
    struct heap_graph *graph;             /* gains all the roots but globals */
    global_slot_list *globals;
};

/* Returns 0 or a negative errno. */
int malloc_roots_find(const struct root_search *search);
