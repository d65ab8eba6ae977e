/* Walks the calling thread's stack, reusing its previous walk.
 *
 * A walk is kept as a trail: the words that it read, outermost first. The next walk unwinds only
 * until it stands where a kept frame stood, then confirms that the rest of the trail is still on
 * the stack. It does so from the inside out, and so reads nothing that a full walk would not.
 * Each kept frame carries a hash of the stack up to itself, so naming a whole stack costs only
 * its new frames. */
#pragma once

#include "tracker/ledger.h"
#include "tracker/readable.h"
#include "tracker/rules.h"

/* A return address, or a word that decides where the next one is found. */
struct trail_word {
    uintptr_t address, value;
    uint64_t hash;  /* of the frames up to here */
    uint32_t depth; /* how many those are */
    uint32_t bp;    /* the frame's bp_mark if an outer frame depends on its bp, else 0 */
};

/* Worked out only for stacks that are too deep. It is right while `hash` is its word's. */
struct trail_sum {
    uint64_t hash, sum;
};

struct fresh_frame {
    struct caller registers;
    uintptr_t rule;
};

struct unwinder {
    struct trail_word *trail; /* trail[0] stands for whatever is beyond the outermost frame */
    struct trail_word *top;
    struct trail_word *resolved; /* `nodes` is right for the words before this one */
    struct fresh_frame *fresh, *fresh_end;
    uint32_t depth_limit;
    uint32_t kept_limit; /* above depth_limit, so that a deep stack is reused as it moves */
    uint64_t ending;     /* the place that trail[0] stands for; 0 if the stack is whole */
    uint32_t *nodes;     /* for each word of the trail, the tree node of the stack up to it */
    struct trail_sum *sums;
    uint64_t base_power;
    struct readable readable;
};

size_t unwinder_memory_size(uint32_t depth_limit);
void unwinder_init(struct unwinder *unwinder, uint32_t depth_limit, void *memory);
void unwinder_forget(struct unwinder *unwinder);

/* The rare cases of `unwind`. */
uintptr_t unwind_special(struct unwinder *unwinder, struct fresh_frame *frame);
struct trail_word *unwind_begin_trail(struct unwinder *unwinder, const struct fresh_frame *last);
struct trail_word *unwind_keep_special(struct trail_word *top, const struct fresh_frame *frame);
uint64_t unwind_deep(struct unwinder *unwinder, bool kept_all);

ALWAYS_INLINE uintptr_t stack_word(uintptr_t address)
{
    return *(const volatile uintptr_t *)address;
}

ALWAYS_INLINE uint32_t bp_mark(uintptr_t bp)
{
    return (uint32_t)bp | 1;
}

/* Returns the innermost word outside `word` that has changed, or the start of the trail. */
ALWAYS_INLINE struct trail_word *first_change(struct trail_word *word, struct trail_word *trail)
{
    for (; word - trail > 4; word -= 4) {
#pragma GCC unroll 4
        for (struct trail_word *outer = word - 1; outer >= word - 4; outer--)
            if (unlikely(stack_word(outer->address) != outer->value))
                return outer;
    }
    while (--word > trail && stack_word(word->address) == word->value)
        continue;
    return word;
}

ALWAYS_INLINE struct trail_word *keep_check(struct trail_word *top, uintptr_t address,
                                            uintptr_t value)
{
    top[1] = (struct trail_word){address, value, top->hash, top->depth, 0};
    return top + 1;
}

/* Puts the fresh frames before `end` on the trail, inside `top`. `end` holds top's registers. */
ALWAYS_INLINE void keep_fresh(struct unwinder *unwinder, struct trail_word *top,
                              const struct fresh_frame *end)
{
    if (unwinder->resolved > top)
        unwinder->resolved = top + 1;
    uint64_t hash = top->hash;
    uint32_t depth = top->depth;
    uintptr_t needs_bp = top->bp;
    for (const struct fresh_frame *frame = end, *first = unwinder->fresh; frame-- > first;) {
        uint32_t mark = 0;
        if (unlikely(needs_bp | (frame->rule & (RULE_SPECIAL | RULE_FROM_BP)))) {
            const struct caller *caller = &frame[1].registers;
            uintptr_t bp_distance = rule_bp_distance(frame->rule);
            if (frame->rule & RULE_SPECIAL)
                top = unwind_keep_special(top, frame);
            else if (needs_bp && bp_distance)
                top = keep_check(top, caller->sp - WORD - bp_distance, caller->bp);
            needs_bp = (frame->rule & RULE_FROM_BP) || (needs_bp && !bp_distance);
            mark = needs_bp ? bp_mark(frame->registers.bp) : 0;
        }
        hash = hash_in(hash, frame->registers.pc);
        *++top = (struct trail_word){frame->registers.sp - WORD, frame->registers.pc, hash, ++depth,
                                     mark};
    }
    unwinder->top = top;
}

/* Brings the trail up to date. False if it has no room for that, and is unchanged. */
ALWAYS_INLINE bool unwind_trail(struct unwinder *unwinder, struct caller at)
{
    struct trail_word *kept = unwinder->top;
    struct fresh_frame *frame = unwinder->fresh;
    uintptr_t end = readable_end(&unwinder->readable, at.sp - WORD);
    for (;;) {
        frame->registers = at;
        uintptr_t address = at.sp - WORD;
        while (kept->address < address)
            kept--;
        if (kept->address == address && kept->value == at.pc &&
            (!kept->bp || kept->bp == bp_mark(at.bp))) {
            struct trail_word *change = first_change(kept, unwinder->trail);
            if (likely(change == unwinder->trail))
                break;
            kept = change - 1;
        }

        unwind_rule rule = rule_for(at.pc);
        frame->rule = rule;
        uintptr_t caller_sp = (rule & RULE_FROM_BP ? at.bp : at.sp) + rule_size(rule);
        if (likely(!(rule & RULE_SPECIAL) && caller_sp - at.sp - 1 < end - at.sp &&
                   frame < unwinder->fresh_end)) {
            uintptr_t saved_bp = stack_word(caller_sp - WORD - rule_bp_distance(rule));
            at.bp = rule_bp_distance(rule) ? saved_bp : at.bp;
            at.pc = stack_word(caller_sp - WORD);
            at.sp = caller_sp;
            frame++;
        } else if ((end = unwind_special(unwinder, frame))) {
            at = (++frame)->registers;
        } else {
            kept = unwind_begin_trail(unwinder, frame++);
            break;
        }
    }
    if (unlikely(kept->depth + (size_t)(frame - unwinder->fresh) > unwinder->kept_limit))
        return false;
    keep_fresh(unwinder, kept, frame);
    return true;
}

/* Walks from `start` and returns a hash of the innermost depth_limit frames. */
ALWAYS_INLINE uint64_t unwind(struct unwinder *unwinder, struct caller start)
{
    bool kept_all = unwind_trail(unwinder, start);
    if (likely(kept_all && unwinder->top->depth <= unwinder->depth_limit &&
               unwinder->ending != place_of(PLACE_TRUNCATED, 0)))
        return unwinder->top->hash;
    return unwind_deep(unwinder, kept_all);
}

static inline bool trail_word_is_frame(const struct trail_word *word)
{
    return word->depth != word[-1].depth;
}

/* Whether the latest walk met code from `start` to `end` beyond a signal's frame. */
bool unwind_was_interrupted_in(const struct unwinder *unwinder, uintptr_t start, uintptr_t end);

/* The first word of the trail that belongs to its innermost `depth` frames. */
const struct trail_word *unwind_innermost(const struct unwinder *unwinder, uint32_t depth);
