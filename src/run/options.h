/* What `heapwire run` was asked to do. Zeroes leave a feature off. */
#pragma once

#include "profile/suppressions.h"
#include "server/access.h"

/* Exit statuses of our own, as env has them. */
enum {
    EXIT_OVER_LIMIT = 23,
    EXIT_RUN_FAILED = 125,
    EXIT_CANNOT_EXECUTE = 126,
    EXIT_NOT_FOUND = 127,
};

struct size_limit {
    bool given;
    uint64_t bytes;
};

struct run_options {
    char **command; /* ends with NULL */
    struct tracker_settings settings;

    const char *listen, *http;
    struct access access;
    bool wait;

    const char *const *only; /* patterns of names */
    size_t only_count;
    bool leaks;
    struct suppressions suppressions;
    struct size_limit max_peak, max_leaked;

    bool quiet;
    bool no_save;
    const char *output; /* a file or a folder */
    uint64_t save_every;
    uint64_t keep;

    /* Shows the user one line. Any thread may call it. */
    void (*say)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

static inline bool run_has_limits(const struct run_options *options)
{
    return options->max_peak.given || options->max_leaked.given;
}

/* Whether anybody will look at a process's profile after it has ended. */
static inline bool run_keeps_profiles(const struct run_options *options)
{
    return !options->quiet || !options->no_save || options->http;
}

static inline bool run_reads_ended(const struct run_options *options)
{
    return run_keeps_profiles(options) || run_has_limits(options);
}
