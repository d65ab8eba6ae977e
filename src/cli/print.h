/* Text for a person at a terminal. Everything printed here is made safe first, so names from a
 * program can be passed as they are, and a format cannot hold a newline or an escape. */
#pragma once

#include "base/error.h"
#include "base/units.h"
#include "profile/stack.h"

#include <stdarg.h>
#include <stdio.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

/* Shown only on a terminal, and not if NO_COLOR is set. */
enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
};

void print_text(FILE *out, enum style style, const char *format, ...) PRINTF_LIKE(3);
void print_line(FILE *out, enum style style, const char *format, ...) PRINTF_LIKE(3);

/* What the two above would print, without a style. */
void put_safe_format(struct buffer *out, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* True for a terminal that understands escape sequences. */
bool is_terminal(FILE *out);

/* Prints "heapwire: ..." on stderr. */
void print_notice(const char *format, ...) PRINTF_LIKE(1);
/* Prints the error as a notice, and returns EXIT_FAILURE. */
int print_failure(const struct error *error);

/* Ends the command with one line if memory ran out: must(vec_push(...)), must(text = strdup()). */
#define must(allocated) ((allocated) ? (void)0 : out_of_memory())
_Noreturn void out_of_memory(void);

/* One place a line, innermost first. A limit of 0 prints them all. */
void print_stack(FILE *out, const struct profile *profile, stack_id stack, int indent,
                 size_t limit);

/* "parse_row (reader.c:120)", then the type if there is one. Lasts until the next call. */
const char *site_label(const struct profile *profile, const struct place *place, string_id type);

/* If the work goes on for a second and stderr is a terminal, shows what is being done and for how
 * long, until progress_end. A second call replaces the words, which must outlive the work. */
void progress_begin(const char *doing);
void progress_end(void);
