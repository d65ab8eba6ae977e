/* Text that came from a program or a user, made safe to store and to show. */
#pragma once

#include "protocol/bytes.h"

/* True for UTF-8 with no NUL in it. */
bool text_is_valid(const char *text, size_t size);
/* Appends the text with each bad byte and NUL replaced by U+FFFD. */
void text_put_valid(struct buffer *out, const char *text, size_t size);
/* Appends the text for a terminal or a line-based format: control characters, line breaks,
 * changes of writing direction and bad bytes are written as \x1b or \u202e. */
void text_put_safe(struct buffer *out, const char *text);

/* Ends the buffer with a NUL that its size does not count, and returns it; "" if it has failed. */
const char *text_of(struct buffer *buffer);

/* How many terminal columns safe text takes. */
size_t text_width(const char *text);
/* How many bytes of safe text fit in `columns`. */
size_t text_fitting(const char *text, size_t columns);

/* What follows the last slash. */
const char *path_last_part(const char *path);
/* Ignores letter case. */
bool text_ends_with(const char *text, const char *ending);
