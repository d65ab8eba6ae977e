/* Tells the program and its descendants from other processes. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

enum ancestry {
    ANCESTRY_OURS,
    ANCESTRY_STRANGER,
    ANCESTRY_UNKNOWN, /* it has gone, or /proc hides it or one of its ancestors */
};

/* Call it before the program starts. The launcher may have children already, from the shell that
 * it replaced: the `tee` of `2> >(tee log)`, for one. They are strangers. */
void ancestry_note_elders(void);
void ancestry_note_reaped(pid_t pid);
/* Whether the launcher has children, and all of them are older than the program. */
bool ancestry_only_elders_remain(void);

enum ancestry ancestry_of(pid_t pid);
