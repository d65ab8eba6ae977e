/* What a reader must know to trust the figures, worded once for every report. */
#pragma once

#include "profile/select.h"

/* Calls `visit` with a plain sentence for each of: the process's problem, estimates, clamped
 * figures, a forked child, merged processes, each kind of loss, and a heap that was never used.
 * view->heap may be NULL. */
void view_each_note(const struct view *view, void (*visit)(void *context, const char *note),
                    void *context);

/* "running", "exited with status 3", "killed by SIGKILL", "replaced by exec" */
struct state_text {
    char text[48];
};
struct state_text process_state_text(const struct profile_process *process);

struct loss_wording {
    const char *key; /* for JSON and metrics */
    const char *text;
};
extern const struct loss_wording loss_wordings[LOSS_COUNT];
