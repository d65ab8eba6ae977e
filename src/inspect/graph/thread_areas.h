/* Finds the stacks and thread-local storage of a process's threads, those that have ended too. */
#pragma once

#include "inspect/graph/areas.h"

/* The modules' globals must have been claimed already. Returns 0 or -ENOMEM. */
int claim_thread_areas(const struct remote_memory *memory, const struct thread_position *threads,
                       size_t thread_count, area_list *areas);
