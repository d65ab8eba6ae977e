/* The mmap heap, whose blocks are address ranges that can be cut anywhere.
 * The thread must have entered the tracker. */
#pragma once

#include "tracker/thread.h"

void ranges_start(void);

/* The new range replaces whatever it overlaps. */
void ranges_add(struct thread *thread, uintptr_t start, size_t size, const struct caller *caller);

/* Another thread may map the addresses that a call gave up before that call is recorded. So read
 * the clock before the call, and the ranges added since then stay. */
uint64_t ranges_clock(void);
void ranges_remove(struct thread *thread, uintptr_t start, size_t size, uint64_t clock);
