/* Serves a run over HTTP: the live page, Go-style pprof endpoints and Prometheus metrics.
 * It shares the loop, worker and access rules of a server. No request changes or stops anything. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"

struct server;
struct http_server;

struct http_source {
    /* Makes a new profile of the whole run as it is now, with native frames named. `parts` lies
     * within PARTS_WITHOUT_STOPPING; with none (a scrape of the metrics) it must be cheap.
     * Runs on the server's worker thread. */
    int (*gather)(void *context, unsigned parts, struct profile **out, struct error *error);
    void *context;
};

/* Listens on `address`, which is [HOST:]PORT. */
int http_server_new(struct server *server, const char *address, const struct http_source *source,
                    struct http_server **out, struct error *error);
/* Call it on the loop's thread, before the server is freed. */
void http_server_free(struct http_server *http);

/* HOST:PORT, as bound. */
const char *http_server_address(const struct http_server *http);
