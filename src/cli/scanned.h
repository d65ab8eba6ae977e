/* What `leaks` and `why` share: finding the heap that was scanned, and describing the scan. */
#pragma once

#include "base/units.h"
#include "cli/json.h"
#include "cli/subject.h"
#include "inspect/process.h"

/* As subject_open, for the command's TARGET. It also fails if there has been no scan. */
bool subject_open_scanned(struct subject *subject, const struct invocation *invocation,
                          struct profile_request request);

/* "1.50 KiB in 12 objects" */
struct amount_text {
    char text[3 * sizeof(struct formatted)];
};
struct amount_text format_amount(uint64_t bytes, uint64_t objects);

/* json_view, with leaked_objects, leaked_bytes and pause_ns. */
json_t *json_scan(const struct view *view);
/* The lines that end a text report: how long the process was stopped, and the notes. */
void print_scan_notes(const struct view *view);
