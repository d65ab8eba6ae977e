#include "tracker/guess.h"

#include "tracker/tallies.h"

#include <string.h>
#include <sys/param.h>

enum {
    POOL_BYTES = 128 * 1024,
    MAX_GROUPS = 48,
    GUESSES_PER_SLOT = 3
};

void guesses_forget(struct guesses *guesses)
{
    if (guesses->pool_used)
        memset(guesses->slots, 0, sizeof guesses->slots);
    guesses->pool_used = 0;
}

/* Takes the oldest guess out of a full slot. */
static struct guess *evict(struct guess **link)
{
    for (unsigned count = 1; *link && count < GUESSES_PER_SLOT; count++)
        link = &(*link)->next;
    struct guess *oldest = *link;
    *link = NULL;
    return oldest;
}

static struct guess *take_room(struct guesses *guesses, uint32_t groups)
{
    size_t size = sizeof(struct guess) + groups * sizeof(struct guess_group);
    if (!guesses->pool && !(guesses->pool = storage_allocate(POOL_BYTES, NULL)))
        return NULL;
    if (size > POOL_BYTES - guesses->pool_used)
        guesses_forget(guesses);
    struct guess *guess = (struct guess *)(guesses->pool + guesses->pool_used);
    guesses->pool_used += (uint32_t)size;
    guess->room = groups;
    return guess;
}

static bool is_worth_guessing(const struct unwinder *unwinder, size_t word_count)
{
    if (!word_count || word_count > MAX_GROUPS * GUESS_GROUP ||
        unwinder->top->depth > unwinder->depth_limit)
        return false;
    uintptr_t sp = unwinder->top->address + WORD;
    for (const struct trail_word *word = unwinder->trail + 1; word < unwinder->top; word++)
        if (word->address - sp > UINT16_MAX * WORD || word->address % WORD != sp % WORD ||
            stack_word(word->address) != word->value)
            return false;
    return true;
}

void guesses_learn(struct guesses *guesses, const struct unwinder *unwinder, uint32_t tally_id)
{
    const struct trail_word *top = unwinder->top;
    size_t word_count = (size_t)(top - unwinder->trail) - 1;
    if (!is_worth_guessing(unwinder, word_count))
        return;
    uintptr_t sp = top->address + WORD;
    uint32_t groups = (uint32_t)howmany(word_count, GUESS_GROUP);
    struct guess **slot = &guesses->slots[guess_slot(top->value, sp)];
    struct guess *guess = evict(slot);
    if (!guess || guess->room < groups)
        guess = take_room(guesses, groups);
    if (!guess)
        return;

    *guess = (struct guess){.pc = top->value,
                            .sp = sp,
                            .tally = tally_entry(tally_id),
                            .end = guess->groups + groups,
                            .tally_id = tally_id,
                            .bp = top->bp,
                            .room = guess->room,
                            .next = *slot};
    /* The last group is filled up with repeats of the outermost word. */
    for (size_t index = 0; index < (size_t)groups * GUESS_GROUP; index++) {
        const struct trail_word *word = top - MIN(index + 1, word_count);
        struct guess_group *group = &guess->groups[index / GUESS_GROUP];
        group->positions[index % GUESS_GROUP] = (uint16_t)((word->address - sp) / WORD);
        group->values[index % GUESS_GROUP] = word->value;
    }
    *slot = guess;
}
