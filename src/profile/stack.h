/* Reads a stack as a person sees it: one place for each call, inlined or not. */
#pragma once

#include "profile/profile.h"
#include "protocol/bytes.h"

struct place {
    uint32_t frame;           /* 0: there is no stack */
    struct profile_line line; /* zeroes where the frame has no name */
    bool inlined;             /* into the next place, which has the same frame */
};

/* A frame's places count from the innermost; one with no lines has a single place. */
static inline struct place frame_place(const struct profile *profile, uint32_t index, uint32_t line)
{
    const struct profile_frame *frame = &profile->frames.items[index];
    struct place place = {.frame = index, .inlined = line + 1 < frame->line_count};
    if (frame->line_count)
        place.line = profile->lines.items[frame->first_line + line];
    return place;
}

/* Start it as {profile, stack}. */
struct stack_walk {
    const struct profile *profile;
    stack_id stack;
    uint32_t line;
};

/* Yields the places from the innermost outward; false after the last. */
bool stack_next(struct stack_walk *walk, struct place *place);

/* The place that names a site: the innermost one outside allocator wrappers such as xmalloc,
 * and outside the C, C++ and Rust standard libraries. If there is none, the innermost. */
struct place stack_site(const struct profile *profile, stack_id stack);
/* The same, faster for many stacks: `memo` starts as one zero for each of the profile's frames. */
struct place stack_site_memo(const struct profile *profile, stack_id stack, uint32_t *memo);
/* A walk that yields that place first. `memo` may be NULL. */
struct stack_walk walk_from_site(const struct profile *profile, stack_id stack, uint32_t *memo);

/* Returns, for each node, whether a function, file or module in its stack contains the text in
 * any letter case. The caller frees it. NULL if memory ran out. */
bool *stacks_containing(const struct profile *profile, const char *text);

/* Without its folder; empty if the place is in no module. */
const char *place_module_name(const struct profile *profile, const struct place *place);

/* These append plain text, which is not yet safe for a terminal or a page. */

/* The function, else "libfoo.so+0x1a2b", else the address, else "[no stack]". */
void place_put_name(struct buffer *out, const struct profile *profile, const struct place *place);
/* "reader.c:120", else the module of a named function, else nothing. */
void place_put_source(struct buffer *out, const struct profile *profile, const struct place *place);
/* The name and where it is: "parse_row (reader.c:120)" or "deflate (libz.so.1)". */
void place_put_label(struct buffer *out, const struct profile *profile, const struct place *place);
