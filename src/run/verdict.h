/* Holds each process to --max-peak and --max-leaked. */
#pragma once

#include "run/options.h"

/* Zero-initialise it. */
struct verdict {
    size_t judged, tracked, over_limit, unmeasured;
    VEC(struct error) findings; /* the first few */
    const char *gap;            /* why some process may be missing, or NULL */
};

void verdict_judge(struct verdict *verdict, const struct run_options *options,
                   const struct profile *profile, const struct profile_process *process);
void verdict_free(struct verdict *verdict);

/* Tells the user the findings, and returns the exit status for a program that succeeded. */
int verdict_announce(const struct verdict *verdict, const struct run_options *options);
