/* The tree of call stacks, shared by all threads. It is consulted only when a thread meets a stack
 * for the first time. Published nodes and frames never change, so lookups take no lock. */
#pragma once

#include "tracker/unwind.h"

#define NO_NODE UINT32_MAX

/* What a block's stack holds inside its native frames. */
struct stack_label {
    uint32_t heap, type;
    const uint32_t *frames; /* innermost first */
    size_t frame_count;
};

bool stack_tree_start(void);

/* Returns the node of the unwinder's latest stack, or of none if that is NULL, with the label.
 * Sets `*cut` if the tree is too full for all of it; NO_NODE if it has room for nothing. */
uint32_t stack_tree_resolve(struct unwinder *unwinder, const struct stack_label *label, bool *cut);

static inline bool label_is_needed(const struct stack_label *label)
{
    return label->heap != HEAP_MALLOC || label->type;
}

static inline uint64_t label_place(const struct stack_label *label)
{
    return place_of(PLACE_LABEL, (uint64_t)label->heap << PLACE_HEAP_SHIFT | label->type);
}
