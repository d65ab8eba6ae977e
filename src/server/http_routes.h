/* The paths that the HTTP server answers, each a function from a profile to a body. */
#pragma once

#include "profile/select.h"
#include "protocol/bytes.h"

struct http_route {
    const char *path;
    const char *content_type;
    unsigned parts; /* enum profile_part */
    bool is_pprof;  /* it adds up all processes, and ?seconds=N gives the change */
    /* Runs on the worker thread. -ENOENT and -ESRCH mean that the selection fits nothing. */
    int (*write)(const struct profile *profile, struct selection selection, struct buffer *out,
                 struct error *error);
};

/* NULL if there is none. */
const struct http_route *http_find_route(const char *path);
