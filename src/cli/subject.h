/* What a report is about: a TARGET's profile, and the process and heap chosen in it. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

struct subject {
    struct view view;
    const char *name;        /* as typed */
    struct target *target;   /* stays open for further requests */
    struct profile *profile; /* named, and with the parts that were asked for */
};

/* Opens TARGET, reads `parts` (enum profile_part) and applies --pid and --heap.
 * On failure it prints the reason, leaves nothing to close and returns false. */
bool subject_open(struct subject *subject, const struct invocation *invocation, const char *name,
                  unsigned parts);
void subject_close(struct subject *subject);

/* The line that starts a text report: the process, its state and the heap. */
void print_heading(FILE *out, const struct view *view);
/* The lines that end it: what limits the figures, and which other processes there are. */
void print_notes(FILE *out, const struct view *view);
