/* malloc and its relatives. Results and errno are the real allocator's: the tracker touches
 * neither. */
#include "preload/hooks.h"

#include "tracker/system.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* From C23. */
void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

NOINLINE void *hook_allocated(void *block, size_t size, struct caller caller)
{
    if (likely(block))
        exact_allocated(block, size, caller);
    return block;
}

NOINLINE void *hook_malloc(size_t size)
{
    void *block = next.malloc(size);
    if (likely(block))
        exact_allocated(block, size, THIS_CALLER());
    return block;
}

EXPORTED void *malloc(size_t size)
{
    return passes_unsampled(size) ? next.malloc(size) : hook_malloc(size);
}

static NOINLINE void free_slowly(void *block, bool is_loader)
{
    if (arena_holds(block))
        return;
    if (is_loader)
        record_loader_free(block);
    record_free(HEAP_MALLOC, block);
    next.free(block);
}

NOINLINE void hook_free(void *block)
{
    struct ledger_entry entry;
    bool is_loader = range_holds(&next.loader, (uintptr_t)__builtin_return_address(0));
    if (!block)
        return;
    if (unlikely(is_loader || !exact_take(block, &entry))) {
        free_slowly(block, is_loader);
        return;
    }
    exact_freed(&entry);
    next.free(block);
}

/* The loader is known by hook_free's return address, so this must be a jump at any -O level. */
EXPORTED __attribute__((optimize("O2"))) void free(void *block)
{
    release(block);
}

EXPORTED void free_sized(void *block, size_t size)
{
    (void)size;
    free(block);
}

EXPORTED void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    (void)alignment;
    (void)size;
    free(block);
}

static NOINLINE void *hook_calloc(size_t count, size_t size)
{
    void *block = next.calloc(count, size);
    if (likely(block))
        exact_allocated(block, count * size, THIS_CALLER());
    return block;
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return passes_unsampled(count * size) ? next.calloc(count, size) : hook_calloc(count, size);
}

static void *move_out_of_arena(void *block, size_t size, struct caller caller)
{
    void *moved = hook_allocated(next.malloc(size), size, caller);
    if (moved)
        memcpy(moved, block, MIN(size, arena_block_size(block)));
    return moved;
}

/* Interpreters allocate everything this way. */
static NOINLINE void *hook_realloc_of_nothing(size_t size)
{
    void *block = next_is_ready() ? next.realloc(NULL, size) : next.malloc(size);
    if (likely(block))
        exact_allocated(block, size, THIS_CALLER());
    return block;
}

static NOINLINE void *hook_realloc(void *block, size_t size)
{
    if (unlikely(arena_holds(block) || !next_is_ready()))
        return move_out_of_arena(block, size, THIS_CALLER());

    struct reallocation reallocation;
    record_realloc_begins(&reallocation, block);
    void *moved = next.realloc(block, size);
    /* NULL for a size of 0 means that the block was freed. */
    record_realloc_ends(&reallocation, moved || !size);
    hook_allocated(moved, size, THIS_CALLER());
    record_realloc_recorded(&reallocation);
    return moved;
}

EXPORTED void *realloc(void *block, size_t size)
{
    if (filter_rules_out(malloc_filter, block) && passes_unsampled(size))
        return next.realloc(block, size);
    return block ? hook_realloc(block, size) : hook_realloc_of_nothing(size);
}

/* Like libc's, it calls the program's own realloc if there is one, and otherwise ours. */
EXPORTED void *reallocarray(void *block, size_t count, size_t size)
{
    if (__builtin_mul_overflow(count, size, &size)) {
        errno = ENOMEM;
        return NULL;
    }
    return realloc(block, size); // NOLINT(clang-analyzer-optin.portability.UnixAPI): 0 is allowed
}

ALWAYS_INLINE void *allocated(void *block, size_t size, struct caller caller)
{
    return passes_unsampled(size) ? block : hook_allocated(block, size, caller);
}

EXPORTED int posix_memalign(void **block, size_t alignment, size_t size)
{
    if (!next_is_ready())
        return (*block = arena_allocate(alignment, size)) ? 0 : ENOMEM;
    int failure = next.posix_memalign(block, alignment, size);
    if (!failure)
        allocated(*block, size, THIS_CALLER());
    return failure;
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return next_is_ready() ? allocated(next.aligned_alloc(alignment, size), size, THIS_CALLER())
                           : arena_allocate(alignment, size);
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return next_is_ready() ? allocated(next.memalign(alignment, size), size, THIS_CALLER())
                           : arena_allocate(alignment, size);
}

EXPORTED void *valloc(size_t size)
{
    return next_is_ready() ? allocated(next.valloc(size), size, THIS_CALLER())
                           : arena_allocate(PAGE_BYTES, size);
}

EXPORTED void *pvalloc(size_t size)
{
    return next_is_ready() ? allocated(next.pvalloc(size), size, THIS_CALLER())
                           : arena_allocate(PAGE_BYTES, round_up(size, PAGE_BYTES));
}
