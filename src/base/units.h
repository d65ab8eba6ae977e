/* Sizes, counts and durations, as people type and read them. */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* These ignore letter case and spaces, and take digits in groups: 1,000,000 or 1_000_000. */

/* "4096", "512K", "1.5GiB", "10 MB". Every multiple is a power of 1024, however it is spelled. */
int parse_size(const char *text, uint64_t *bytes, struct error *error);
/* "250", "10k", "1.5M": powers of 1000. */
int parse_count(const char *text, uint64_t *count, struct error *error);
/* "500ms", "30", "30 s", "5 minutes", "1h30m". A bare number is seconds. */
int parse_duration(const char *text, uint64_t *nanoseconds, struct error *error);

/* Lasts to the end of the statement: printf("%s", format_size(bytes).text). */
struct formatted {
    char text[40];
};

struct formatted format_size(uint64_t bytes);           /* "812 B", "1.50 MiB" */
struct formatted format_count(uint64_t count);          /* "1,234,567" */
struct formatted format_duration(uint64_t nanoseconds); /* "12.5 ms", "3.20 s", "2 h 5 min" */
struct formatted format_percent(uint64_t part, uint64_t whole); /* "12.5%" */
