#include "tracker/readable.h"

#include "tracker/system.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    DESCRIPTOR_WORDS = 256,
    KERNEL_SIGSET_BYTES = 8,
    NO_SUCH_OPERATION = -1
};
#define LARGEST_MAIN_STACK (UINT64_C(1) << 30)

/* pthread_getattr_np allocates and locks, so the bounds come from glibc's thread descriptor. */
struct stack_block {
    uintptr_t start, size, guard_size;
};

static uintptr_t main_stack_size;
static _Atomic size_t block_position; /* in words; 0 until it is known */

void readable_start(void)
{
    /* The kernel keeps other mappings at least this far from the main stack. */
    struct rlimit limit = {0};
    system_call(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
    main_stack_size = MIN(limit.rlim_cur, LARGEST_MAIN_STACK);
}

/* glibc gives the first thread no block, and puts the end of its stack in place of a size. */
static bool is_main_thread(const struct stack_block *block)
{
    return !block->start && block->size == (uintptr_t)__libc_stack_end;
}

/* Every other thread has its descriptor at the top of its stack. */
static bool holds_descriptor(const struct stack_block *block, uintptr_t descriptor)
{
    uintptr_t above = block->start + block->size - descriptor;
    return block->start && block->start < descriptor && above < 4 * (uintptr_t)PAGE_BYTES &&
           block->guard_size < descriptor - block->start && block->guard_size % PAGE_BYTES == 0;
}

void readable_begin(struct readable *readable)
{
    readable->stack_low = readable->stack_high = 0;
    const uintptr_t *descriptor = (const uintptr_t *)pthread_self();
    for (size_t position = block_position; position < DESCRIPTOR_WORDS; position++) {
        const struct stack_block *block = (const void *)(descriptor + position);
        if (is_main_thread(block)) {
            readable->stack_high = round_up(block->size, PAGE_BYTES);
            readable->stack_low = readable->stack_high - main_stack_size;
        } else if (holds_descriptor(block, (uintptr_t)descriptor)) {
            readable->stack_high = (uintptr_t)descriptor;
            readable->stack_low = block->start + block->guard_size;
        } else {
            continue;
        }
        block_position = position;
        return;
    }
}

bool readable_word(struct readable *readable, uintptr_t address, uintptr_t pc)
{
    uintptr_t sp = (uintptr_t)__builtin_frame_address(0);
    if (address >= sp && address <= readable_end(readable, sp) - WORD)
        return true;

    /* A fiber's stack can be unmapped at any time, so an answer is trusted again only for the
     * same word of the same function's frame. */
    uint64_t hash = hash_in(hash_in(0, address), pc);
    uint32_t *probed = &readable->probed[hash % PROBE_CACHE_ENTRIES];
    uint32_t fingerprint = (uint32_t)(hash >> 32) | 1;
    if (*probed == fingerprint)
        return true;
    /* The kernel reads the set before it rejects the operation. swapcontext makes this call too. */
    if (!address || address % WORD ||
        system_call(SYS_rt_sigprocmask, NO_SUCH_OPERATION, address, NULL, KERNEL_SIGSET_BYTES) !=
            -EINVAL)
        return false;
    *probed = fingerprint;
    return true;
}

void readable_forget(struct readable *readable)
{
    memset(readable->probed, 0, sizeof readable->probed);
}
