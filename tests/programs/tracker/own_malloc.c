/* A malloc that is built into the program, and refuses blocks that are not its own. */
#include <stdlib.h>
#include <string.h>

static _Alignas(16) char pool[16 << 20];
static size_t used, calls;

void *malloc(size_t size)
{
    calls++;
    used += (size + 31) / 16 * 16;
    return pool + used - (size + 31) / 16 * 16;
}

void free(void *block)
{
    if (block && (size_t)((char *)block - pool) >= sizeof pool)
        abort();
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size);
}

void *realloc(void *block, size_t size)
{
    free(block);
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

size_t own_malloc_calls(void)
{
    return calls;
}
