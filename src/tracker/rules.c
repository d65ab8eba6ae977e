#include "tracker/rules.h"

#include "tracker/modules.h"

#include <sys/auxv.h>

/* An address whose own entry is taken tries a few others; the tag says which try it was. */
enum {
    CACHE_ENTRIES = 1 << RULE_INDEX_BITS,
    TRIES = 4,
    TAG_BITS = ADDRESS_BITS - RULE_INDEX_BITS,
};

_Atomic uint64_t *rule_cache;

bool rules_start(void)
{
    rule_cache = storage_allocate(CACHE_ENTRIES * sizeof *rule_cache, NULL);
    return rule_cache;
}

void rules_forget(uintptr_t start, uintptr_t end)
{
    for (size_t index = 0; index < CACHE_ENTRIES; index++) {
        uint64_t tag = (load_relaxed(&rule_cache[index]) >> RULE_BITS) & ((1UL << TAG_BITS) - 1);
        if (tag >= start >> RULE_INDEX_BITS && tag <= end >> RULE_INDEX_BITS)
            store_relaxed(&rule_cache[index], 0);
    }
}

static bool fits(int64_t bytes, unsigned bits)
{
    return bytes > 0 && bytes % WORD == 0 && bytes / WORD < 1 << bits;
}

static unwind_rule sized(unwind_rule rule, int64_t bytes)
{
    if (!fits(bytes, RULE_BITS - RULE_SIZE_SHIFT))
        return RULE_IRREGULAR;
    return rule | (unwind_rule)(bytes / WORD) << RULE_SIZE_SHIFT;
}

static unwind_rule compress(const struct eh_row *row)
{
    if (row->return_address.kind == EH_UNDEFINED)
        return RULE_OUTERMOST;
    if (row->is_signal_frame || row->return_address.kind != EH_SAVED_AT_OFFSET ||
        row->return_address.offset != -WORD)
        return RULE_IRREGULAR;

    int64_t below_bp;
    if (eh_row_is_realigned(row, &below_bp))
        return sized(RULE_REALIGNED | RULE_FROM_BP, below_bp);

    const struct eh_location *base = &row->frame_address;
    if (base->kind != EH_REGISTER_PLUS_OFFSET ||
        (base->base_register != DWARF_SP && base->base_register != DWARF_BP))
        return RULE_IRREGULAR;
    unwind_rule rule = base->base_register == DWARF_BP ? RULE_FROM_BP : 0;

    int64_t bp_distance = -(int64_t)row->bp.offset - WORD;
    if (row->bp.kind == EH_SAVED_AT_OFFSET && fits(bp_distance, RULE_BP_BITS))
        rule |= (unwind_rule)(bp_distance / WORD) << RULE_BP_SHIFT;
    else if (row->bp.kind != EH_UNCHANGED)
        return RULE_IRREGULAR;
    return sized(rule, base->offset);
}

/* The row wanted is the call's: after a call that never returns, the next function begins. */
bool rule_find_row(uintptr_t pc, struct eh_row *row)
{
    struct eh_image image;
    return module_at(pc - 1, &image) && eh_find_row(&image, pc - 1, row);
}

static COLD unwind_rule learn(uintptr_t pc, _Atomic uint64_t *entry, uint64_t tag)
{
    /* Generated code is not remembered: a module may be loaded in its place. */
    struct eh_image image;
    uint32_t module = module_at(pc - 1, &image);
    if (!module)
        return RULE_UNKNOWN;
    /* The loader's entry point, under every library's constructor, has no unwind information. */
    bool is_loader = module_entry(module)->start == getauxval(AT_BASE);
    unwind_rule rule = is_loader ? RULE_OUTERMOST : RULE_UNKNOWN;
    struct eh_row row;
    if (eh_find_row(&image, pc - 1, &row))
        rule = compress(&row);
    store_relaxed(entry, tag << RULE_BITS | rule);
    return rule;
}

unwind_rule rule_search(uintptr_t pc)
{
    if (pc >> ADDRESS_BITS)
        return RULE_UNKNOWN;
    uint64_t upper = pc >> RULE_INDEX_BITS;
    uint64_t stride = hash_in(0, upper) | 1;
    for (uint64_t try = 0;; try++) {
        _Atomic uint64_t *slot = &rule_cache[(uint16_t)(pc + try * stride)];
        uint64_t entry = load_relaxed(slot);
        uint64_t tag = try << TAG_BITS | upper;
        if (entry >> RULE_BITS == tag)
            return (unwind_rule)entry & ((1U << RULE_BITS) - 1);
        if (!entry || try == TRIES - 1)
            return learn(pc, slot, tag);
    }
}
