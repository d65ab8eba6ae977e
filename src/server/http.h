/* Serves a run over HTTP: the live page, Go-style pprof endpoints and Prometheus metrics.
 * No request changes or stops anything. */
#pragma once

#include "profile/profile.h"
#include "server/access.h"
#include "server/worker.h"

struct http_server;

struct http_source {
    /* Makes a new profile of the whole run as it is now, with native frames named. `parts` lies
     * within PARTS_WITHOUT_STOPPING; with none (a scrape of the metrics) it must be cheap.
     * Runs on the server's worker thread. */
    int (*gather)(void *context, unsigned parts, struct profile **out, struct error *error);
    void *context;
};

/* Listens on "[HOST:]PORT". `worker` and `access` must outlive it, and SIGPIPE must be harmless. */
int http_server_new(struct event_base *base, struct worker *worker, const char *address,
                    const struct access *access, const struct http_source *source,
                    struct http_server **out, struct error *error);
/* Call it on the loop's thread, before the worker is freed. `gather` may still run until then. */
void http_server_free(struct http_server *http);

const struct address *http_server_address(const struct http_server *http);
