/* Spreads one job over the processors. The threads inherit the caller's signal mask. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    MAX_SHARES = 8
};

/* Into how many shares to divide a job that goes through `bytes` of memory. At least 1. */
size_t count_shares(uint64_t bytes);

/* Calls `work` on each item of an array, and waits for them all. One that gets no thread is done by
 * the caller's. */
void work_in_parallel(void *(*work)(void *share), void *shares, size_t count, size_t share_size);
