/* Arrays with an item for every block of a heap, where page faults would cost more than the work.
 * Release them with free. */
#pragma once

#include <stddef.h>

/* As calloc, but never NULL for a count of 0. */
void *large_array(size_t count, size_t item_size);
/* Asks for huge pages under memory from malloc that has not been touched yet. */
void prefer_huge_pages(void *memory, size_t size);
