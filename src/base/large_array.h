/* Arrays with an item for every block of a heap, where page faults would cost as much as the work.
 * Huge pages would be cheaper still, but may first have to be compacted or fetched from a
 * hypervisor, which takes several times as long as a scan. */
#pragma once

#include <stddef.h>

/* As calloc, for an array that will be used whole. Never NULL for a count of 0. */
void *large_array(size_t count, size_t item_size);
/* Makes memory resident in one go. */
void prefault(void *memory, size_t size);
