/* A plugin. NAME names its allocating function, and FRAME sets the size of that one's frame. */
#include "scenario.h"

#ifndef NAME
#define NAME plugin_site
#define FRAME 200
#endif

SITE void *NAME(size_t size)
{
    volatile char frame[FRAME];
    for (size_t index = 0; index < sizeof frame; index++)
        frame[index] = 0x5a;
    return malloc(size);
}

void *plugin_allocate(size_t size)
{
    return keep(NAME(size));
}

/* FRAME also decides where its call lies. */
SITE void plugin_call(void (*function)(void))
{
    char frame[FRAME];
    __asm__ volatile(".rept %c0 / 100\n nop\n .endr" : : "i"(FRAME), "r"(frame) : "memory");
    function();
}

void plugin_free(void *block)
{
    free(block);
}

__attribute__((constructor)) SITE void plugin_constructor(void)
{
    keep(malloc(1000));
}

__attribute__((destructor)) SITE void plugin_destructor(void)
{
    free(keep(malloc(3000)));
}
