/* System calls made directly: they leave errno alone, cannot be cancelled, and do not pass through
 * wrappers that the host or another preload may have put around libc's. */
#pragma once

#include <stdbool.h>
#include <sys/syscall.h>

/* Returns the result or a negative errno. Takes up to six arguments, integers or pointers. */
#define system_call(...) SYSTEM_CALL_PADDED(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define SYSTEM_CALL_PADDED(number, a, b, c, d, e, f, ...)                                          \
    system_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))

static inline long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
    register long r10 __asm__("r10") = d;
    register long r8 __asm__("r8") = e;
    register long r9 __asm__("r9") = f;
    long result;
    __asm__ volatile("syscall"
                     : "=a"(result)
                     : "a"(number), "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return result;
}

static inline bool system_call_failed(long result)
{
    return (unsigned long)result > -4096UL;
}

extern void *__libc_stack_end;

/* The arguments as the kernel laid them out, then NULL, then the environment. Unlike `environ`,
 * they are there before any constructor has run. */
static inline char **initial_arguments(void)
{
    return (char **)__libc_stack_end + 1;
}
