/* A whole profile as bytes: the compact form for the wire, and the saved file, which is the compact
 * form with a standard pprof profile around it, gzipped. See docs/formats.md.
 * Decoding checks every index, and uses memory in proportion to its input. */
#pragma once

#include "profile/select.h"
#include "protocol/bytes.h"

enum {
    MAX_PROFILE_BYTES = 1 << 30, /* before compression */
    MAX_STACK_FRAMES = 3 * MAX_DEPTH,
    MAX_INLINED = 4096 /* lines in one frame */
};

/* Appends the compact form; out->failed tells if memory ran out. */
void profile_encode(const struct profile *profile, struct buffer *out);

/* Takes the compact form, a saved file, or another tool's heap profile, gzipped or not. */
int profile_decode(const void *bytes, size_t size, struct profile **out, struct error *error);

/* Zeroes give the saved file of a run. */
struct pprof_options {
    struct selection selection; /* for the standard samples; by default malloc, of all processes */
    const enum measure *shown;  /* the default sample type; NULL: see view_default_measure */
    bool standard_only;         /* for scrapers: leave out the field that only we read */
};

/* Appends the gzipped file. */
int profile_to_pprof(const struct profile *profile, const struct pprof_options *options,
                     struct buffer *out, struct error *error);

int profile_save(const struct profile *profile, const char *path, struct error *error);
int profile_load(const char *path, struct profile **out, struct error *error);
