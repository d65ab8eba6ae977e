/* A malloc that a signal handler may re-enter, with blocks aligned to only 8. It never reuses. */
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>

static _Alignas(16) char pool[512 << 20];
static _Atomic size_t used;

void *malloc(size_t size)
{
    size_t rounded = size < 8 ? 8 : (size + 7) / 8 * 8;
    size_t start = atomic_fetch_add(&used, rounded);
    return start + rounded <= sizeof pool ? pool + start : NULL;
}

void *calloc(size_t count, size_t size)
{
    size_t start = atomic_fetch_add(&used, (count * size + 31) / 16 * 16);
    return pool + (start + 15) / 16 * 16;
}

void *realloc(void *block, size_t size)
{
    void *moved = calloc(1, size);
    return block ? memmove(moved, block, size) : moved;
}

void free(void *block)
{
    (void)block;
}
