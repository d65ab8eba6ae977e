/* The arithmetic of sampling. Gaps are exponential, so every byte is equally likely to be picked,
 * whatever came before it. */
#pragma once

#include "tracker/ledger.h"

uint64_t random_next(uint64_t *state);

/* How many bytes to let pass before the next sample. */
uint64_t sampler_gap(uint64_t *random, uint64_t interval);

/* Sets what a sample of entry->size bytes stands for, so that sums of samples are unbiased. */
void sampler_weigh(uint64_t *random, uint64_t interval, struct ledger_entry *entry);
