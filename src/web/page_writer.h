/* What the parts of a page's data share: the tables of strings and frames, which hold only those
 * that are used, and the means to make JSON. report.js describes the result. */
#pragma once

#include "profile/select.h"
#include "profile/stack.h"
#include "protocol/bytes.h"

#include <jansson.h>

enum {
    /* A stack's values are the profile's measures and then this. */
    PAGE_LEAKED = MEASURES,
    PAGE_MEASURES,
};

struct page_writer {
    const struct profile *profile;
    size_t table_bytes; /* what the strings and frames so far will take in the page */
    bool failed;        /* memory ran out. It sticks */

    struct profile *strings; /* used only as a table of strings */
    uint32_t *string_of;     /* by the profile's ids; 0 until it is used */
    uint32_t *frame_of;      /* the same. The page's frame 0 is the marker "[omitted]" */
    uint32_t frame_count;
    struct buffer frames;
    uint32_t *site_memo;  /* for walk_from_site */
    uint32_t *node_marks; /* one for each of the profile's nodes; whoever sets one clears it */
};

/* Close it even if this fails. */
bool page_writer_open(struct page_writer *writer, const struct profile *profile);
void page_writer_close(struct page_writer *writer);

/* These return an index into the page's table, to which they add if need be. */
uint32_t page_string(struct page_writer *writer, string_id string);
uint32_t page_frame(struct page_writer *writer, uint32_t frame);
/* Sets "strings" and "frames". */
void page_put_tables(struct page_writer *writer, json_t *report);

/* Appends a number in base 26, highest digit first: capitals, and then one small letter. */
void page_pack(struct buffer *out, uint64_t number);
/* Releases the buffer, and returns what was packed into it. */
json_t *page_packed(struct buffer *packed);

/* Text of any length or encoding, cut short if it is very long. */
json_t *page_text(const char *text);
json_t *page_numbers(const uint64_t *numbers, size_t count);
/* These take over the value, and note a failure, such as a NULL one, in the writer. */
void page_append(struct page_writer *writer, json_t *array, json_t *value);
void page_set(struct page_writer *writer, json_t *object, const char *key, json_t *value);
