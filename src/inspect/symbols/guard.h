/* Keeps a crash in libdw from ending heapwire, and losing the profile with it. libdw asserts or
 * follows NULL when some of its allocations fail, and a mapped file can be cut short under it. */
#pragma once

#include <stdbool.h>

/* False if `work` faulted or aborted: whatever it was changing must not be used or freed.
 * It replaces signal handlers meanwhile, so one thread uses it at a time. */
bool run_guarded(void (*work)(void *context), void *context);
