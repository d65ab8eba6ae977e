/* Preloaded into heapwire, fails its allocation number FAIL_AT and then creates the file FAILED.
 * It takes itself out of the environment, so the program is not affected. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

#ifndef IN_ELFUTILS
#define IN_ELFUTILS 0
#endif

static atomic_long countdown;

__attribute__((constructor)) static void arm(void)
{
    unsetenv("LD_PRELOAD");
    const char *number = getenv("FAIL_AT");
    countdown = number ? strtol(number, NULL, 10) : 0;
}

/* Its allocations, of which there can be thousands, count only with -DIN_ELFUTILS=1. */
static bool is_in_elfutils(const void *code)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)code, &object) != 0)
        return false;
    const char *path = object.dlfo_link_map->l_name;
    return strstr(path, "/libdw.") || strstr(path, "/libelf.") || strstr(path, "/libz.");
}

static bool must_fail(const void *caller)
{
    if (is_in_elfutils(caller) != IN_ELFUTILS || --countdown != 0)
        return false;
    close(open("FAILED", O_WRONLY | O_CREAT, 0600));
    errno = ENOMEM;
    return true;
}

void *malloc(size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    return must_fail(__builtin_return_address(0)) ? NULL : __libc_realloc(block, size);
}
