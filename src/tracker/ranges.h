/* The mmap heap, whose blocks are address ranges that can be cut anywhere.
 * Hold the lock across the system call too, or another thread could map the same addresses between
 * the call and its record. The thread must have entered the tracker. */
#pragma once

#include "tracker/thread.h"

void ranges_start(void);
void ranges_lock(void);
void ranges_unlock(void);

/* The new range replaces whatever it overlaps. */
void ranges_add(struct thread *thread, uintptr_t start, size_t size, const struct caller *caller);
void ranges_remove(struct thread *thread, uintptr_t start, size_t size);
