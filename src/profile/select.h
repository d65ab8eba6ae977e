/* Chooses the process and the heap that a report is about, and names the measures. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

/* What a user asked for; zeroes leave the choice to us. */
struct selection {
    uint32_t pid;
    const char *heap; /* a name, in any letter case, or an id */
};

struct view {
    const struct profile *profile;
    const struct profile_process *process;
    const struct profile_heap *heap;
};

/* Fails, and says what there is, if nothing fits or the process was not tracked. */
int profile_select(const struct profile *profile, struct selection selection, struct view *view,
                   struct error *error);

/* The image with the highest peak, among those with this pid unless it is 0. NULL if none. */
const struct profile_process *profile_default_process(const struct profile *profile, uint32_t pid);
/* malloc if it has been used, else the named heap with the highest peak. NULL if none. */
const struct profile_heap *process_default_heap(const struct profile_process *process);
/* With a NULL name, the default heap. NULL if there is no such heap. */
const struct profile_heap *process_find_heap(const struct profile *profile,
                                             const struct profile_process *process,
                                             const char *name);

/* The size by which processes are ranked: the peak of the default heap. */
uint64_t process_peak(const struct profile_process *process);
bool heap_is_used(const struct profile_heap *heap);

/* Direct and indirect together. */
struct leak_total {
    uint64_t objects, bytes;
};
struct leak_total heap_leak_total(const struct profile_heap *heap);

/* "live", "peak", "total", "count", "temporary", "objects", then NULL. */
extern const char *const measure_names[MEASURES + 1];
/* As JSON has them: "live_bytes", "peak_bytes", "allocated_bytes", "allocations", ... */
extern const char *const measure_keys[MEASURES];

static inline bool measure_is_bytes(enum measure measure)
{
    return measure <= MEASURE_TOTAL;
}

/* Live bytes while the process runs, and bytes at the peak afterwards. If the sites have neither,
 * bytes allocated. */
enum measure view_default_measure(const struct view *view);
