/* Another preload, which allocates inside the functions that it wraps. */
#include "scenario.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    free(keep(malloc(11)));
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

int open(const char *path, int flags, ...)
{
    free(keep(malloc(11)));
    return openat(AT_FDCWD, path, flags, 0600);
}

static void *early_blocks[2];

void *dlsym(void *handle, const char *name)
{
    if (!early_blocks[0]) {
        early_blocks[0] = memcpy(calloc(1, 40), "early", sizeof "early");
        early_blocks[1] = realloc(malloc(8), 80);
    }
    __typeof__(dlsym) *real = (__typeof__(dlsym) *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5");
    return real(handle, name);
}

__attribute__((destructor)) static void free_early_blocks(void)
{
    char *text = realloc(early_blocks[0], 4000);
    CHECK(strcmp(text, "early") == 0);
    free(text);
    free(early_blocks[1]);
    puts("wrapped");
}
