/* Knows which memory an unwinder may read, with no fault handler to catch a mistake.
 * A thread's own stack is known. On any other, a fiber's or a signal's, the kernel is asked. */
#pragma once

#include "tracker/common.h"
#include "tracker/x86_64.h"

#include <stdbool.h>

enum {
    PROBE_CACHE_ENTRIES = 256
};

struct readable {
    uintptr_t stack_low, stack_high;
    uint32_t probed[PROBE_CACHE_ENTRIES];
};

/* Call it once, before readable_begin. */
void readable_start(void);
/* Finds the calling thread's stack. */
void readable_begin(struct readable *readable);

/* Whether the word at `address` can be read while unwinding the frame at `pc`. */
bool readable_word(struct readable *readable, uintptr_t address, uintptr_t pc);

/* Drops what the kernel has said. */
void readable_forget(struct readable *readable);

/* The end of the memory known to be readable, given that the byte at `address` is. */
ALWAYS_INLINE uintptr_t readable_end(const struct readable *readable, uintptr_t address)
{
    if (likely(address - readable->stack_low < readable->stack_high - readable->stack_low))
        return readable->stack_high;
    return (address | (PAGE_BYTES - 1)) + 1;
}
