/* The bounded lists of single allocations: two rings, and a reservoir of garbage. */
#pragma once

#include "tracker/ledger.h"

void lists_start(void);

/* Acts on any new capacities. Returns a bit for each list that is on. */
unsigned lists_refresh(void);

void list_offer(enum record_list list, uint64_t size, uint32_t node, uint32_t thread,
                uint64_t *random);
