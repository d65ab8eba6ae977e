/* A recycled block still holds the allocator's links and its last user's pointers. Until the
 * program overwrites them, a scan takes them for references and misses the leaks that they point
 * to. So under `run --leaks`, this stands between the hooks and the allocator and clears them. */
#include "preload/attach.h"
#include "preload/next.h"
#include "tracker/system.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    MAX_CLEARED = 256 << 10 /* a huge buffer must not cost its size each time it is allocated */
};

static struct next real;
static int fill;                           /* zero, or what MALLOC_PERTURB_ asks for */
static size_t (*usable_size)(void *block); /* NULL if the allocator does not tell */

/* A page of equal bytes holds no pointer and is left alone, so an untouched one stays unused. */
static void *cleared(void *block, size_t from, size_t size)
{
    if (!block)
        return NULL;
    size = usable_size ? usable_size(block) : size;
    char *end = (char *)block + MIN(size, from + MAX_CLEARED);
    for (char *at = (char *)block + from, *next_page; at < end; at = next_page) {
        next_page = at + PAGE_BYTES - (uintptr_t)at % PAGE_BYTES;
        size_t length = MIN(next_page, end) - at;
        if (memcmp(at, at + 1, length - 1) != 0)
            memset(at, fill, length);
    }
    return block;
}

static void *clearing_malloc(size_t size)
{
    return cleared(real.malloc(size), 0, size);
}

/* The program may have used all of the old block, not only what it asked for. */
static void *clearing_realloc(void *block, size_t size)
{
    size_t kept = !block ? 0 : usable_size ? usable_size(block) : size;
    return cleared(real.realloc(block, size), kept, size);
}

static int clearing_posix_memalign(void **block, size_t alignment, size_t size)
{
    int failure = real.posix_memalign(block, alignment, size);
    if (!failure)
        cleared(*block, 0, size);
    return failure;
}

static void *clearing_aligned_alloc(size_t alignment, size_t size)
{
    return cleared(real.aligned_alloc(alignment, size), 0, size);
}

static void *clearing_memalign(size_t alignment, size_t size)
{
    return cleared(real.memalign(alignment, size), 0, size);
}

__attribute__((constructor)) static void start_clearing(void)
{
    if (!parent_wants(ATTACH_HOLD_AT_EXIT) || !next_is_ready())
        return;
    void *found = dlsym(RTLD_NEXT, "malloc_usable_size");
    if (module_range(found).start == module_range(next.malloc).start)
        usable_size = found;
    const char *perturbation = getenv("MALLOC_PERTURB_");
    long freed_fill = perturbation ? strtol(perturbation, NULL, 0) : 0;
    fill = freed_fill ? (uint8_t)~freed_fill : 0;

    real = next;
    atomic_thread_fence(memory_order_release); /* another library may have started threads */
    next.malloc = clearing_malloc;
    next.realloc = clearing_realloc;
    next.posix_memalign = clearing_posix_memalign;
    next.aligned_alloc = clearing_aligned_alloc;
    next.memalign = clearing_memalign;
}
