#include "server/http_gate.h"

#include "base/text.h"
#include "server/listener.h"

#include <arpa/inet.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/queue.h>
#include <unistd.h>

enum {
    HTTP_FORBIDDEN = 403,
    RETRY_MICROSECONDS = 100000,
};

struct client {
    struct http_gate *gate;
    struct bufferevent *stream; /* held until the client has been judged */
    struct evhttp_connection *connection;
    bool stranger;
    struct error refusal;
    LIST_ENTRY(client) link;
};

struct http_gate {
    struct evhttp *http;
    struct evconnlistener *listener; /* belongs to `http` */
    struct event *judge, *retry;
    const struct access *access;
    struct address bound;
    char host[NI_MAXHOST]; /* as the user gave it */
    void (*serve)(struct evhttp_request *request, void *context);
    void *context;
    LIST_HEAD(, client) clients;
    size_t client_count, stranger_count;
    LIST_ENTRY(http_gate) link;
};

/* evhttp takes over a listener's context, so the listener's error callback looks its gate up. */
static LIST_HEAD(, http_gate) gates = LIST_HEAD_INITIALIZER(gates);

static void release_body(const void *data, size_t size, void *context)
{
    (void)size, (void)context;
    free((void *)data);
}

void http_reply(struct evhttp_request *request, int status, const char *type, struct buffer *body)
{
    static const char *const always[][2] = {
        {"Connection", "close"},
        {"Cache-Control", "no-store"},
        {"X-Content-Type-Options", "nosniff"},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Content-Security-Policy", "frame-ancestors 'none'"}, /* the page holds the rest */
    };
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        evhttp_add_header(headers, always[i][0], always[i][1]);
    evhttp_add_header(headers, "Content-Type", type);

    struct evbuffer *out = evhttp_request_get_output_buffer(request);
    if (evhttp_request_get_command(request) == EVHTTP_REQ_HEAD) {
        buffer_free(body);
    } else if (body->failed ||
               evbuffer_add_reference(out, body->data, body->size, release_body, NULL) != 0) {
        buffer_free(body);
        status = HTTP_INTERNAL;
    }
    *body = (struct buffer){0};
    evhttp_send_reply(request, status, NULL, NULL);
}

void http_refuse(struct evhttp_request *request, int status, const char *reason)
{
    struct buffer body = {0};
    text_put_safe(&body, reason);
    buffer_u8(&body, '\n');
    /* With this header, pprof shows its user the text. */
    evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
    http_reply(request, status, "text/plain; charset=utf-8", &body);
}

/* A web site can point a name of its own at this address, and then have a visitor's browser read
 * from it. So only addresses, and names that no such site can hold, are answered. */
static bool host_is_ours(const struct http_gate *gate, const char *host)
{
    char name[NI_MAXHOST], machine[HOST_NAME_MAX + 1] = "";
    struct in6_addr address;
    const char *port = strrchr(host, ':');
    size_t length = port && !strchr(port, ']') ? (size_t)(port - host) : strlen(host);
    bool bracketed = length > 2 && host[0] == '[' && host[length - 1] == ']';
    length -= bracketed ? 2 : length && host[length - 1] == '.';
    if (!length || length >= sizeof name)
        return false;
    snprintf(name, sizeof name, "%.*s", (int)length, host + bracketed);
    gethostname(machine, sizeof machine - 1);
    return inet_pton(bracketed ? AF_INET6 : AF_INET, name, &address) == 1 ||
           strcasecmp(name, "localhost") == 0 || strcasecmp(name, machine) == 0 ||
           strcasecmp(name, gate->host) == 0;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct http_gate *gate = context;
    struct client *client = LIST_FIRST(&gate->clients);
    while (client && client->connection != evhttp_request_get_connection(request))
        client = LIST_NEXT(client, link);
    /* Browsers always send this. evhttp_request_get_host would prefer the path //localhost/. */
    const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");

    if (!client)
        http_refuse(request, HTTP_SERVUNAVAIL, "out of memory");
    else if (client->stranger)
        http_refuse(request, HTTP_FORBIDDEN, client->refusal.text);
    else if (host && !host_is_ours(gate, host))
        http_refuse(request, HTTP_FORBIDDEN,
                    "unknown host name: use an IP address, localhost, this machine's name or the "
                    "name given to --http");
    else
        gate->serve(request, gate->context);
}

static void resume(struct http_gate *gate)
{
    if (gate->listener && gate->client_count < MAX_HTTP_CONNECTIONS)
        evconnlistener_enable(gate->listener);
}

static void forget(struct client *client)
{
    struct http_gate *gate = client->gate;
    gate->client_count--;
    gate->stranger_count -= client->stranger;
    LIST_REMOVE(client, link);
    if (client->stream)
        bufferevent_decref(client->stream);
    free(client);
    resume(gate);
}

static void on_close(struct evhttp_connection *connection, void *client)
{
    (void)connection;
    forget(client);
}

static void judge(struct client *client)
{
    struct http_gate *gate = client->gate;
    /* libevent 2.1 tells of a new connection in no other way than as its stream's context. */
    void *connection = NULL;
    bufferevent_getcb(client->stream, NULL, NULL, NULL, &connection);
    if (!connection) {
        forget(client);
        return;
    }
    client->connection = connection;
    client->stranger =
        access_check(gate->access, bufferevent_getfd(client->stream), &client->refusal) < 0;
    gate->stranger_count += client->stranger;
    bufferevent_decref(client->stream);
    client->stream = NULL;
    evhttp_connection_set_closecb(connection, on_close, client);
    if (client->stranger && gate->stranger_count > MAX_HTTP_STRANGERS)
        evhttp_connection_free(connection);
}

static void on_judge(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct http_gate *gate = context;
    for (struct client *client = LIST_FIRST(&gate->clients), *next; client && client->stream;
         client = next) {
        next = LIST_NEXT(client, link);
        judge(client);
    }
}

/* The stream has no socket yet. It is judged later in this turn of the loop, before it is read. */
static struct bufferevent *on_accept(struct event_base *base, void *context)
{
    struct http_gate *gate = context;
    struct client *client = calloc(1, sizeof *client);
    struct bufferevent *stream = client ? bufferevent_socket_new(base, -1, 0) : NULL;
    if (!stream) {
        free(client);
        return NULL;
    }
    bufferevent_setwatermark(stream, EV_READ, 0, 2 * MAX_HTTP_REQUEST_BYTES);
    bufferevent_incref(stream);
    client->gate = gate;
    client->stream = stream;
    LIST_INSERT_HEAD(&gate->clients, client, link);
    if (++gate->client_count >= MAX_HTTP_CONNECTIONS)
        evconnlistener_disable(gate->listener);
    event_active(gate->judge, 0, 0);
    return stream;
}

static void on_retry(evutil_socket_t fd, short events, void *gate)
{
    (void)fd, (void)events;
    resume(gate);
}

/* With no descriptors left, the socket would stay readable and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *http)
{
    struct http_gate *gate = LIST_FIRST(&gates);
    while (gate->http != http)
        gate = LIST_NEXT(gate, link);
    evconnlistener_disable(listener);
    evtimer_add(gate->retry, &(struct timeval){.tv_usec = RETRY_MICROSECONDS});
}

static bool start(struct http_gate *gate, struct event_base *base, int fd)
{
    struct evconnlistener *listener =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    if (!listener) {
        close(fd);
        return false;
    }
    gate->http = evhttp_new(base);
    gate->judge = evtimer_new(base, on_judge, gate);
    gate->retry = evtimer_new(base, on_retry, gate);
    if (!gate->http || !gate->judge || !gate->retry ||
        !evhttp_bind_listener(gate->http, listener)) {
        evconnlistener_free(listener);
        return false;
    }
    gate->listener = listener;
    evconnlistener_set_error_cb(listener, on_accept_error);
    evhttp_set_bevcb(gate->http, on_accept, gate);
    evhttp_set_gencb(gate->http, on_request, gate);
    evhttp_set_max_headers_size(gate->http, MAX_HTTP_REQUEST_BYTES);
    evhttp_set_max_body_size(gate->http, MAX_HTTP_REQUEST_BYTES);
    evhttp_set_timeout(gate->http, HTTP_IDLE_SECONDS);
    return true;
}

int http_gate_new(struct event_base *base, const char *address, const struct access *access,
                  void (*serve)(struct evhttp_request *request, void *context), void *context,
                  struct http_gate **out, struct error *error)
{
    struct http_gate *gate = calloc(1, sizeof *gate);
    if (!gate)
        return error_no_memory(error);
    *gate = (struct http_gate){.access = access, .serve = serve, .context = context};
    LIST_INSERT_HEAD(&gates, gate, link);
    if (sscanf(address, " %255[^: ]", gate->host) != 1 || !strchr(address, ':'))
        gate->host[0] = '\0';

    int result = listen_tcp(address, access, &gate->bound, error);
    if (result >= 0)
        result = start(gate, base, result) ? 0 : error_no_memory(error);
    if (result < 0)
        http_gate_free(gate);
    else
        *out = gate;
    return result;
}

void http_gate_free(struct http_gate *gate)
{
    if (!gate)
        return;
    gate->listener = NULL;
    on_judge(-1, 0, gate);
    if (gate->http)
        evhttp_free(gate->http);
    if (gate->judge)
        event_free(gate->judge);
    if (gate->retry)
        event_free(gate->retry);
    LIST_REMOVE(gate, link);
    free(gate);
}

const struct address *http_gate_address(const struct http_gate *gate)
{
    return &gate->bound;
}
