/* Spells out many stacks in turn, for the formats that repeat each one in full. Neighbouring stacks
 * share most of their outer frames, so a writer keeps what it wrote for those and adds the rest. */
#pragma once

#include "profile/profile.h"

struct trail_step {
    stack_id node;
    size_t mark; /* for the writer: how long its text is up to and with this step */
};

struct trail {
    const struct profile *profile;
    uint32_t *depths;         /* of each node */
    struct trail_step *steps; /* [0] is the root, [1] the outermost frame, [depth] the innermost */
    uint32_t depth;
    uint32_t deepest; /* of all the profile's stacks */
};

/* False if memory ran out. Call trail_free either way. */
bool trail_start(struct trail *trail, const struct profile *profile);
void trail_free(struct trail *trail);

/* Goes to another stack, and returns the depth up to which the steps are unchanged. */
uint32_t trail_move(struct trail *trail, stack_id stack);

static inline uint32_t trail_frame(const struct trail *trail, uint32_t depth)
{
    return trail->profile->nodes.items[trail->steps[depth].node].frame;
}
