/* The report page: one HTML document that holds its own script, style and data. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "protocol/bytes.h"

/* A profile, with the process and the heap that the page opens on. */
struct page_subject {
    const char *title; /* the target, as the user named it */
    const struct profile *profile;
    const struct profile_process *process;
    const struct profile_heap *heap;
};

/* These append a whole document to `out`. */
int page_write(const struct page_subject *subject, struct buffer *out, struct error *error);
int page_write_diff(const struct page_subject *before, const struct page_subject *after,
                    enum measure measure, struct buffer *out, struct error *error);
