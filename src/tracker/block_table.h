/* Maps the blocks that the shadow map does not: samples, and those of named heaps.
 * Each heap has a hash table in several shards, each with a lock of its own. */
#pragma once

#include "tracker/ledger.h"

void block_tables_start(void);

/* False if the ledger is full. `*stale` gets the entry that was replaced, or an address of 0. */
bool block_table_put(uint32_t heap, const struct ledger_entry *entry, struct ledger_entry *stale);
bool block_table_take(uint32_t heap, uintptr_t address, struct ledger_entry *entry);

/* True only if the block is certainly not there. It takes no lock. */
bool block_table_rules_out(uint32_t heap, const void *block);
size_t block_table_count(uint32_t heap);
/* Copies out up to `room` entries, and returns how many. */
size_t block_table_copy(uint32_t heap, struct ledger_entry *entries, size_t room);
