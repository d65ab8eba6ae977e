/* The report page: one HTML document that holds its own script, style and data.
 * However large the profile, the page stays under MAX_PAGE_BYTES, and says what it left out. */
#pragma once

#include "profile/select.h"
#include "protocol/bytes.h"

enum {
    MAX_PAGE_BYTES = 4500000,
    PAGE_PARTS = PART_SITES | PART_THREADS | PART_TIMELINE | PART_RESIDENCY,
};

/* A profile, with the process and the heap that the page opens on. The heap may be NULL. */
struct page_subject {
    const char *title; /* the target, as the user named it */
    struct view view;
};

enum page_form {
    PAGE_FILE,
    PAGE_LIVE,      /* keeps asking for data.json, beside it */
    PAGE_LIVE_DATA, /* that JSON alone */
};

/* These append to `out`. The page opens on `measure`. */
int page_write(const struct page_subject *subject, enum measure measure, enum page_form form,
               struct buffer *out, struct error *error);
/* Both subjects must have a heap. */
int page_write_diff(const struct page_subject *before, const struct page_subject *after,
                    enum measure measure, struct buffer *out, struct error *error);
