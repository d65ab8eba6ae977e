#include "profile/trail.h"

bool trail_start(struct trail *trail, const struct profile *profile)
{
    *trail = (struct trail){profile, .depths = calloc(profile->nodes.count, sizeof *trail->depths)};
    if (!trail->depths)
        return false;
    for (size_t node = 1; node < profile->nodes.count; node++) {
        trail->depths[node] = trail->depths[profile->nodes.items[node].parent] + 1;
        trail->deepest = MAX(trail->deepest, trail->depths[node]);
    }
    trail->steps = calloc((size_t)trail->deepest + 1, sizeof *trail->steps);
    return trail->steps;
}

void trail_free(struct trail *trail)
{
    free(trail->depths);
    free(trail->steps);
}

uint32_t trail_move(struct trail *trail, stack_id stack)
{
    uint32_t known = trail->depth, depth = trail->depth = trail->depths[stack];
    for (; depth > known || trail->steps[depth].node != stack; depth--) {
        trail->steps[depth].node = stack;
        stack = trail->profile->nodes.items[stack].parent;
    }
    return depth;
}
