/* The cache of unwind rules: .eh_frame is interpreted once for each return address.
 * An entry is one word, an address's upper bits and its rule, so threads share it with no lock. */
#pragma once

#include "tracker/common.h"
#include "tracker/eh_frame.h"

/* How to get from a frame to its caller. The frame address is the caller's stack pointer. */
typedef uint32_t unwind_rule;

enum {
    /* With none of the next four, the frame address is sp, or bp, plus the rule's size. */
    RULE_REALIGNED = 1 << 0, /* it is stored that far below bp, which points at the caller's bp */
    RULE_IRREGULAR = 1 << 1, /* only .eh_frame itself can tell */
    RULE_OUTERMOST = 1 << 2,
    RULE_UNKNOWN = 1 << 3,
    RULE_SPECIAL = RULE_REALIGNED | RULE_IRREGULAR | RULE_OUTERMOST | RULE_UNKNOWN,
    RULE_FROM_BP = 1 << 4,
    RULE_BP_SHIFT = 5, /* words from the return address down to the caller's bp; 0: not saved */
    RULE_BP_BITS = 6,
    RULE_SIZE_SHIFT = RULE_BP_SHIFT + RULE_BP_BITS, /* in words */
    RULE_BITS = 29,
    RULE_INDEX_BITS = 16,
};

extern INTERNAL _Atomic uint64_t *rule_cache;

bool rules_start(void);
/* Drops the rules for return addresses in a module that has been unloaded. */
void rules_forget(uintptr_t start, uintptr_t end);
unwind_rule rule_search(uintptr_t pc);
bool rule_find_row(uintptr_t pc, struct eh_row *row);

ALWAYS_INLINE unwind_rule rule_for(uintptr_t pc)
{
    uint64_t entry = load_relaxed(&rule_cache[(uint16_t)pc]);
    if (likely(entry >> RULE_BITS == pc >> RULE_INDEX_BITS))
        return (unwind_rule)entry & ((1U << RULE_BITS) - 1);
    return rule_search(pc);
}

ALWAYS_INLINE uintptr_t rule_size(unwind_rule rule)
{
    return (uintptr_t)(rule >> RULE_SIZE_SHIFT) * WORD;
}

ALWAYS_INLINE uintptr_t rule_bp_distance(unwind_rule rule)
{
    return (uintptr_t)((rule >> RULE_BP_SHIFT) & ((1 << RULE_BP_BITS) - 1)) * WORD;
}
