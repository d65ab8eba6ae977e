/* The bounded timeline: one point for each span of time, and a longer span whenever it fills. */
#include "inspect/timeline.h"

#include "base/clock.h"

#include <string.h>

static void absorb(struct profile_point *into, const struct profile_point *later)
{
    into->time = later->time;
    into->heap_bytes = MAX(into->heap_bytes, later->heap_bytes);
    into->rss_bytes = MAX(into->rss_bytes, later->rss_bytes);
}

static bool in_last_span(const struct timeline *timeline, const struct profile_point *point)
{
    return timeline->points.count &&
           vec_last(&timeline->points)->time / timeline->span == point->time / timeline->span;
}

static void double_span(struct timeline *timeline)
{
    size_t count = timeline->points.count;
    timeline->span *= 2;
    timeline->points.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct profile_point point = timeline->points.items[i];
        if (in_last_span(timeline, &point))
            absorb(vec_last(&timeline->points), &point);
        else
            timeline->points.items[timeline->points.count++] = point;
    }
}

void timeline_add(struct timeline *timeline, struct profile_point point)
{
    timeline->span = MAX(timeline->span, MILLISECOND);
    while (timeline->points.count == TIMELINE_POINTS && !in_last_span(timeline, &point))
        double_span(timeline);
    if (!in_last_span(timeline, &point) && vec_push(&timeline->points, point))
        return;
    if (timeline->points.count)
        absorb(vec_last(&timeline->points), &point);
}

bool timeline_copy(const struct timeline *timeline, struct profile_process *process)
{
    size_t count = timeline->points.count;
    if (!vec_reserve(&process->timeline, count))
        return false;
    if (count)
        memcpy(process->timeline.items, timeline->points.items,
               count * sizeof(struct profile_point));
    process->timeline.count = count;
    return true;
}

void timeline_free(struct timeline *timeline)
{
    vec_free(&timeline->points);
}
