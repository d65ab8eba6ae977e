/* The functions that the hooks stand in front of: whatever the host would have called. */
#pragma once

#include "preload/parent.h"
#include "tracker/common.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

struct code_range {
    uintptr_t start, size;
};

/* Until they are looked up, the first three serve a static arena: the lookup may allocate. */
struct next {
    void *(*malloc)(size_t size);
    void *(*calloc)(size_t count, size_t size);
    void (*free)(void *block);
    void *(*realloc)(void *block, size_t size);
    int (*posix_memalign)(void **block, size_t alignment, size_t size);
    void *(*aligned_alloc)(size_t alignment, size_t size);
    void *(*memalign)(size_t alignment, size_t size);
    void *(*valloc)(size_t size);
    void *(*pvalloc)(size_t size);
    void *(*mmap)(void *address, size_t size, int protection, int flags, int fd, off_t offset);
    int (*munmap)(void *address, size_t size);
    void *(*mremap)(void *address, size_t old_size, size_t new_size, int flags, ...);
    void *(*sbrk)(intptr_t increment);
    int (*mlockall)(int flags);
    struct code_range loader;
    struct code_range allocator; /* empty if it is libc */
    _Atomic bool ready;
};
extern INTERNAL struct next next;

/* False only for a call made by the lookup itself. */
bool next_look_up(void);

ALWAYS_INLINE bool next_is_ready(void)
{
    return likely(next.ready) || next_look_up();
}

ALWAYS_INLINE bool range_holds(const struct code_range *range, uintptr_t address)
{
    return address - range->start < range->size;
}

/* The module that holds `address`, or an empty range. */
struct code_range module_range(const void *address);

void *arena_allocate(size_t alignment, size_t size);
enum {
    ARENA_BYTES = 16384
};
extern INTERNAL char arena[ARENA_BYTES];

ALWAYS_INLINE bool arena_holds(const void *block)
{
    return (uintptr_t)block - (uintptr_t)arena < ARENA_BYTES;
}

static inline size_t arena_block_size(const void *block)
{
    return ((const size_t *)block)[-1];
}
