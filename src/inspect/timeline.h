/* Heap and resident size over time, in bounded room. The longer the run, the more time each point
 * stands for, and a point keeps the highest figures of its span, so no peak is ever lost. */
#pragma once

#include "profile/profile.h"

enum {
    TIMELINE_POINTS = 1024
};

/* Zero-initialise it. */
struct timeline {
    VEC(struct profile_point) points;
    uint64_t span; /* of time that one point stands for */
};

/* Adds the highest figures since the last call. Times must not fall. If memory has run out, the
 * figures join the last point. */
void timeline_add(struct timeline *timeline, struct profile_point point);

/* Replaces the process's timeline with a copy of this one. False if memory ran out. */
bool timeline_copy(const struct timeline *timeline, struct profile_process *process);

void timeline_free(struct timeline *timeline);
