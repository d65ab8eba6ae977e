/* What a report is about: a TARGET's profile, and the process and heap chosen in it. */
#pragma once

#include "cli/command.h"
#include "cli/describe.h"
#include "client/target.h"

struct subject {
    struct view view;
    const char *name; /* as typed */
    struct selection selection;
    struct target *target;   /* stays open for further requests */
    struct profile *profile; /* named, and with the parts that were asked for */
};

/* If `output` is the file of one of the command's targets, says so and returns true. */
bool would_replace_target(const struct invocation *invocation, const char *output);

/* Opens TARGET, reads `parts` (enum profile_part) and applies --pid and --heap.
 * On failure it prints the reason, leaves nothing to close and returns false. */
bool subject_open(struct subject *subject, const struct invocation *invocation, const char *name,
                  unsigned parts);
void subject_close(struct subject *subject);

/* The steps of subject_open. After the first succeeds, the subject must be closed. */
bool subject_connect(struct subject *subject, const struct invocation *invocation,
                     const char *name);
/* Replaces the profile with a fresh one. The request's heap is filled in from --heap. */
int subject_load(struct subject *subject, struct profile_request request, struct error *error);
/* Loads a list of allocations, of all heaps unless --heap names one, or explains how to get it.
 * A running process that is not recording
 * recent allocations does so for `duration` first, which sets `*switched`. */
int subject_load_list(struct subject *subject, enum record_list list, uint64_t duration,
                      bool *switched, struct error *error);
