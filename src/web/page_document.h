/* Puts a report's data together, within the limit, and wraps it in the page. */
#pragma once

#include "web/page.h"
#include "web/page_writer.h"

struct page_plan {
    const struct page_subject *subject;
    enum measure measure;
    enum page_form form;
    /* Adds to the report before the stacks are fitted in, keeping to `rows` a list. May be NULL. */
    void (*extend)(const struct page_plan *plan, struct page_writer *writer, size_t rows,
                   json_t *report);
};

int page_write_plan(const struct page_plan *plan, struct buffer *out, struct error *error);
