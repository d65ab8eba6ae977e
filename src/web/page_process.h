/* Describes a process and its heaps for the page: everything but the heaps' stacks. */
#pragma once

#include "web/page_writer.h"

/* `rows` bounds each of its lists. Its "heaps" are the first of the process's, in order. */
json_t *page_process(struct page_writer *writer, const struct profile_process *process,
                     size_t rows);

/* Appends the caveats that go with a view's figures, each after `prefix`. */
void page_append_notes(struct page_writer *writer, const struct view *view, const char *prefix,
                       json_t *notes);
