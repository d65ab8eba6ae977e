#include "tracker/exact.h"

uint32_t exact_walk(struct thread *thread, uintptr_t pc, uintptr_t sp, uintptr_t bp)
{
    uint64_t key = unwind(&thread->unwinder, (struct caller){pc, sp, bp});
    uint32_t tally = tallies_find(&thread->tallies, key);
    if (unlikely(!tally))
        return record_new_stack(thread, &thread->unwinder, &(struct stack_label){0}, key);
    guesses_missed(&thread->guesses, &thread->unwinder, tally);
    return tally;
}
