/* Guesses a stack from its innermost frame. A call site at a given stack depth nearly always has
 * the callers that it had last time, and confirming that is a few instructions for each frame:
 * no rule, hash or lookup. A guess is a copy of a trail, and is confirmed as a trail is. */
#pragma once

#include "tracker/unwind.h"

enum {
    GUESS_SLOTS = 512,
    GUESS_GROUP = 4
};

struct guess_group {
    uint16_t positions[GUESS_GROUP]; /* in words above the stack pointer */
    uintptr_t values[GUESS_GROUP];
};

struct guess {
    uintptr_t pc, sp;
    struct ledger_tally *tally;
    struct guess_group *end;
    uint32_t tally_id;
    uint32_t bp;        /* as in a trail word */
    uint32_t room;      /* in groups */
    struct guess *next; /* an older guess for the same slot */
    struct guess_group groups[];
};

struct guesses {
    uint32_t misses;
    uint32_t pool_used;
    char *pool;
    struct guess *slots[GUESS_SLOTS];
};

void guesses_forget(struct guesses *guesses);
void guesses_learn(struct guesses *guesses, const struct unwinder *unwinder, uint32_t tally_id);

ALWAYS_INLINE size_t guess_slot(uintptr_t pc, uintptr_t sp)
{
    return (pc ^ sp >> 4) % GUESS_SLOTS;
}

ALWAYS_INLINE bool guess_holds(const struct guess *guess, struct caller caller)
{
    if (guess->pc != caller.pc || guess->sp != caller.sp ||
        (guess->bp && guess->bp != bp_mark(caller.bp)))
        return false;
    const uintptr_t *stack = (const uintptr_t *)caller.sp;
    const struct guess_group *group = guess->groups, *end = guess->end;
    do {
#pragma GCC unroll 4
        for (size_t index = 0; index < GUESS_GROUP; index++)
            if (unlikely(stack[group->positions[index]] != group->values[index]))
                return false;
    } while (++group < end);
    return true;
}

ALWAYS_INLINE const struct guess *guesses_find(const struct guesses *guesses, struct caller caller)
{
    const struct guess *guess = guesses->slots[guess_slot(caller.pc, caller.sp)];
    while (guess && !guess_holds(guess, caller))
        guess = guess->next;
    return guess;
}

/* Learning from a few of the misses finds the frequent stacks, and costs little when none is. */
ALWAYS_INLINE void guesses_missed(struct guesses *guesses, const struct unwinder *unwinder,
                                  uint32_t tally_id)
{
    enum {
        MISSES_PER_LESSON = 61
    };
    if (unlikely(++guesses->misses == MISSES_PER_LESSON)) {
        guesses->misses = 0;
        guesses_learn(guesses, unwinder, tally_id);
    }
}
