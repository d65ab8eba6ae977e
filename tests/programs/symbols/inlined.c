/* Allocates through three inlined functions. With LIBRARY it has no main, and with RENAMED it is a
 * different build whose functions have other names. */
#include <stdio.h>
#include <stdlib.h>

#define INLINED static inline __attribute__((always_inline))

#ifdef RENAMED
#define innermost impostor_innermost
#define allocate impostor_allocate
#endif

void *volatile kept;

INLINED void innermost(void)
{
    kept = malloc(123456); /* line: innermost */
}

INLINED void middle(void)
{
    innermost(); /* line: middle */
}

INLINED void outermost(void)
{
    middle(); /* line: outermost */
}

__attribute__((noinline)) static void allocate(void)
{
    outermost(); /* line: allocate */
}

void entry(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
    allocate(); /* line: entry */
    kept = kept;
}

#ifndef LIBRARY
int main(void)
{
    entry(); /* line: main */
    return 0;
}
#endif
