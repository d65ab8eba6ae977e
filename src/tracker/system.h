/* System calls made directly: they leave errno alone, cannot be cancelled, and do not pass through
 * wrappers that the host or another preload may have put around libc's. */
#pragma once

#include "tracker/x86_64.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/syscall.h>

/* Returns the result or a negative errno. Takes up to six arguments, integers or pointers. */
#define system_call(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
    system_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline bool system_call_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

/* Zeroed private memory, at `address` unless that is NULL. Returns NULL if there is none. */
static inline void *map_private(void *address, size_t size)
{
    long result = system_call(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1, 0);
    return system_call_failed(result) ? NULL : (void *)result;
}

static inline uintptr_t round_up(uintptr_t value, uintptr_t power_of_two)
{
    return (value + power_of_two - 1) & ~(power_of_two - 1);
}

extern void *__libc_stack_end;

/* The arguments as the kernel laid them out, then NULL, then the environment. Unlike `environ`,
 * they are there before any constructor has run. */
static inline char **initial_arguments(void)
{
    return (char **)__libc_stack_end + 1;
}
