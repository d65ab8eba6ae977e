#include "tracker/unwind.h"

#include "tracker/modules.h"

enum {
    WORDS_PER_FRAME = 3,
    PRIME_BITS = 61
};
#define PRIME ((UINT64_C(1) << PRIME_BITS) - 1)
#define BASE UINT64_C(0x1b873593cc9e2d51)
#define HASH_SEED UINT64_C(0x2545f4914f6cdd1d)

/* A full walk goes somewhat past the limit and the trail holds more still, so a stack that is too
 * deep can grow or shrink for a while before it must be walked again. */
static uint32_t walk_limit(uint32_t depth_limit)
{
    return depth_limit + depth_limit / 4 + 1;
}

static uint32_t kept_limit(uint32_t depth_limit)
{
    return depth_limit + depth_limit / 2 + 2;
}

static size_t trail_length(uint32_t depth_limit)
{
    return (size_t)kept_limit(depth_limit) * WORDS_PER_FRAME + 1;
}

size_t unwinder_memory_size(uint32_t depth_limit)
{
    return trail_length(depth_limit) *
               (sizeof(struct trail_word) + sizeof(struct trail_sum) + sizeof(uint32_t)) +
           (walk_limit(depth_limit) + 2) * sizeof(struct fresh_frame);
}

void unwinder_init(struct unwinder *unwinder, uint32_t depth_limit, void *memory)
{
    unwinder->depth_limit = depth_limit;
    unwinder->kept_limit = kept_limit(depth_limit);
    unwinder->fresh = memory;
    unwinder->fresh_end = unwinder->fresh + walk_limit(depth_limit);
    unwinder->trail = (struct trail_word *)(unwinder->fresh_end + 2);
    unwinder->sums = (struct trail_sum *)(unwinder->trail + trail_length(depth_limit));
    unwinder->nodes = (uint32_t *)(unwinder->sums + trail_length(depth_limit));
    unwinder_forget(unwinder);
}

static struct trail_word *restart_trail(struct unwinder *unwinder, uint64_t ending)
{
    unwinder->ending = ending;
    unwinder->trail[0] =
        (struct trail_word){.address = UINTPTR_MAX, .hash = hash_in(HASH_SEED, ending)};
    return unwinder->top = unwinder->resolved = unwinder->trail;
}

void unwinder_forget(struct unwinder *unwinder)
{
    restart_trail(unwinder, 0);
}

struct frame_reader {
    struct readable *readable;
    uintptr_t pc;
};

static bool read_word(void *context, uintptr_t address, uintptr_t *word)
{
    const struct frame_reader *reader = context;
    if (!readable_word(reader->readable, address, reader->pc))
        return false;
    *word = stack_word(address);
    return true;
}

static bool step_by_rule(struct frame_reader *reader, unwind_rule rule, struct caller *at)
{
    uintptr_t caller_sp, bp_address;
    if (rule & RULE_REALIGNED) {
        if (!read_word(reader, at->bp - rule_size(rule), &caller_sp))
            return false;
        bp_address = at->bp;
    } else {
        caller_sp = (rule & RULE_FROM_BP ? at->bp : at->sp) + rule_size(rule);
        bp_address = rule_bp_distance(rule) ? caller_sp - WORD - rule_bp_distance(rule) : 0;
    }
    if (caller_sp <= at->sp)
        return false;
    at->sp = caller_sp;
    return read_word(reader, caller_sp - WORD, &at->pc) &&
           (!bp_address || read_word(reader, bp_address, &at->bp));
}

static NOINLINE bool step_by_table(struct frame_reader *reader, struct caller *at)
{
    struct eh_row row;
    /* The fast walk takes the word below a stack pointer to be readable. */
    return rule_find_row(at->pc, &row) && eh_step(&row, at, read_word, reader) &&
           readable_word(reader->readable, at->sp - WORD, reader->pc);
}

static bool is_code(uintptr_t pc)
{
    unwind_rule rule = rule_for(pc);
    return (rule && rule != RULE_UNKNOWN) || module_at(pc - 1, NULL);
}

/* A fiber's outermost frame may claim a caller beyond the end of its stack, in memory that can be
 * unmapped before the next walk reads it again. So a step into another page must find code. */
static bool stays_on_stack(struct readable *readable, const struct caller *at,
                           const struct caller *caller)
{
    uintptr_t end = readable_end(readable, caller->sp - WORD);
    if (end == readable->stack_high || end == readable_end(readable, at->sp - WORD) ||
        is_code(caller->pc))
        return true;
    readable_forget(readable);
    return false;
}

/* Puts the caller's registers in the next frame, and returns the end of the memory known to be
 * readable from there. Returns 0 if the walk ends here. */
uintptr_t unwind_special(struct unwinder *unwinder, struct fresh_frame *frame)
{
    /* The zero that ends a fiber's stack matches an empty entry of the cache. */
    if (!frame->rule)
        frame->rule = RULE_UNKNOWN;
    if (frame >= unwinder->fresh_end || frame->rule & (RULE_OUTERMOST | RULE_UNKNOWN))
        return 0;
    struct frame_reader reader = {&unwinder->readable, frame->registers.pc};
    struct caller *caller = &frame[1].registers;
    *caller = frame->registers;
    bool stepped = frame->rule & RULE_IRREGULAR ? step_by_table(&reader, caller)
                                                : step_by_rule(&reader, frame->rule, caller);
    if (stepped && stays_on_stack(&unwinder->readable, &frame->registers, caller))
        return readable_end(&unwinder->readable, caller->sp - WORD);
    /* Where it ended depends on words that the trail does not hold. */
    frame->rule = RULE_IRREGULAR;
    return 0;
}

struct trail_word *unwind_begin_trail(struct unwinder *unwinder, const struct fresh_frame *last)
{
    if (last->rule & RULE_OUTERMOST || !last->registers.pc)
        return restart_trail(unwinder, 0);
    bool too_deep = last >= unwinder->fresh_end;
    return restart_trail(unwinder, place_of(too_deep ? PLACE_TRUNCATED : PLACE_INCOMPLETE, 0));
}

struct trail_word *unwind_keep_special(struct trail_word *top, const struct fresh_frame *frame)
{
    const struct caller *at = &frame->registers, *caller = &frame[1].registers;
    if (!top->depth && !(frame->rule & RULE_IRREGULAR))
        return top;
    if (frame->rule & RULE_REALIGNED) {
        top = keep_check(top, at->bp, caller->bp);
        return keep_check(top, at->bp - rule_size(frame->rule), caller->sp);
    }
    /* A check that always fails, so that an irregular frame is unwound afresh each time. */
    return keep_check(top, at->sp - WORD, ~at->pc);
}

bool unwind_was_interrupted_in(const struct unwinder *unwinder, uintptr_t start, uintptr_t end)
{
    bool past_irregular = false;
    for (const struct trail_word *word = unwinder->top; word > unwinder->trail; word--) {
        if (!trail_word_is_frame(word))
            past_irregular |= word->value == ~word[1].value;
        else if (past_irregular && word->value - start < end - start)
            return true;
    }
    return false;
}

const struct trail_word *unwind_innermost(const struct unwinder *unwinder, uint32_t depth)
{
    const struct trail_word *low = unwinder->trail + 1, *high = unwinder->top;
    uint32_t skipped = high->depth > depth ? high->depth - depth : 0;
    while (low < high) {
        const struct trail_word *middle = low + (high - low) / 2;
        if (middle->depth > skipped)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static uint64_t multiply_modulo(uint64_t left, uint64_t right)
{
    __uint128_t product = (__uint128_t)left * right;
    return (((uint64_t)product & PRIME) + (uint64_t)(product >> PRIME_BITS)) % PRIME;
}

static uint64_t sum_up_to(const struct unwinder *unwinder, const struct trail_word *word)
{
    const struct trail_word *trail = unwinder->trail;
    struct trail_sum *sums = unwinder->sums;
    size_t last = (size_t)(word - trail), index = last;
    while (index && sums[index].hash != trail[index].hash)
        index--;
    while (index++ < last) {
        uint64_t sum = sums[index - 1].sum;
        if (trail_word_is_frame(&trail[index]))
            sum = (multiply_modulo(sum, BASE) + trail[index].value % PRIME) % PRIME;
        sums[index] = (struct trail_sum){trail[index].hash, sum};
    }
    return sums[last].sum;
}

/* The trail's hashes cover frames that are cut off. A polynomial of the frames lets those be taken
 * out again, so a deep stack too costs only its new frames. */
static uint64_t hash_innermost(struct unwinder *unwinder)
{
    if (!unwinder->base_power) {
        unwinder->base_power = 1;
        for (uint32_t depth = 0; depth < unwinder->depth_limit; depth++)
            unwinder->base_power = multiply_modulo(unwinder->base_power, BASE);
    }
    uint64_t outer = sum_up_to(unwinder, unwind_innermost(unwinder, unwinder->depth_limit) - 1);
    uint64_t all = sum_up_to(unwinder, unwinder->top);
    return hash_in(~HASH_SEED,
                   (all + PRIME - multiply_modulo(outer, unwinder->base_power)) % PRIME);
}

uint64_t unwind_deep(struct unwinder *unwinder, bool kept_all)
{
    if (!kept_all || unwinder->top->depth <= unwinder->depth_limit) {
        unwinder_forget(unwinder);
        unwind_trail(unwinder, unwinder->fresh[0].registers);
    }
    return unwinder->top->depth > unwinder->depth_limit ? hash_innermost(unwinder)
                                                        : unwinder->top->hash;
}
