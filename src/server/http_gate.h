/* The listening side of the HTTP server. It bounds the connections, so that nobody can use up the
 * descriptors that saving a profile needs, and strangers cannot keep out those who may come in. */
#pragma once

#include "protocol/bytes.h"
#include "server/access.h"

#include <event2/http.h>

enum {
    MAX_HTTP_CONNECTIONS = 256, /* more wait their turn */
    MAX_HTTP_STRANGERS = 16,    /* who are told why they are refused; more are just cut off */
    MAX_HTTP_REQUEST_BYTES = 32 << 10,
    HTTP_IDLE_SECONDS = 30,
};

struct http_gate;

/* Hands each request that passes the access rules and the Host check to `serve`, and refuses the
 * others. A connection carries one request. */
int http_gate_new(struct event_base *base, const char *address, const struct access *access,
                  void (*serve)(struct evhttp_request *request, void *context), void *context,
                  struct http_gate **out, struct error *error);
/* Also frees the requests that are still connected. */
void http_gate_free(struct http_gate *gate);

const struct address *http_gate_address(const struct http_gate *gate);

/* These answer and release a request. The body is given up. */
void http_reply(struct evhttp_request *request, int status, const char *type, struct buffer *body);
void http_refuse(struct evhttp_request *request, int status, const char *reason);
