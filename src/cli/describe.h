/* The passages that several text reports share. */
#pragma once

#include "cli/print.h"
#include "profile/select.h"

/* The line that starts a report: the process, its state and, if view->heap is set, the heap. */
void print_heading(FILE *out, const struct view *view);
/* The lines that end it: what limits the figures, and which other processes there are. */
void print_notes(FILE *out, const struct view *view);

/* One line on the process's other heaps, but not on the few mappings that most programs have. */
void print_other_heaps(FILE *out, const struct view *view);

/* The heap's figures, the process's resident size and the result of a scan, one to a line. */
void print_figures(FILE *out, const struct view *view);
/* Each collector's pauses and resident sizes, with their histograms. */
void print_collectors(FILE *out, const struct view *view);

/* Says how many rows --limit left out, if any. */
void print_omitted(size_t rows);

struct formatted format_measure(enum measure measure, uint64_t value);
struct formatted format_objects(uint64_t count); /* "1 object", "1,024 objects" */
/* "+1.50 MiB", "-12"; empty for no change. */
struct formatted format_change(enum measure measure, int64_t change);
