/* Waiting for a word of shared memory to change. */
#include "inspect/runtime_area.h"

#include "tracker/system.h"

#include <limits.h>
#include <linux/futex.h>

bool shared_word_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline)
{
    struct timespec until = {.tv_sec = deadline / SECOND, .tv_nsec = deadline % SECOND};
    while (atomic_load(word) == value) {
        if (clock_now(CLOCK_MONOTONIC) >= deadline)
            return false;
        system_call(SYS_futex, word, FUTEX_WAIT_BITSET, value, &until, 0, FUTEX_BITSET_MATCH_ANY);
    }
    return true;
}

void shared_word_wake(_Atomic uint32_t *word)
{
    system_call(SYS_futex, word, FUTEX_WAKE, INT_MAX);
}

void shared_word_set(_Atomic uint32_t *word, uint32_t value)
{
    atomic_store(word, value);
    shared_word_wake(word);
}
