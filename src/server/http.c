/* Takes requests from the gate and has the worker answer them. Only one is with the worker at a
 * time, so however many there are, JDWP clients wait for no more than one. */
#include "server/http.h"

#include "base/clock.h"
#include "base/units.h"
#include "profile/subtract.h"
#include "server/http_gate.h"
#include "server/http_routes.h"

#include <event2/keyvalq_struct.h>

enum {
    MAX_SPANS = 4, /* each holds a profile while it waits */
    MAX_SPAN_SECONDS = 3600,
};

struct task {
    struct job job;
    struct http_server *server; /* NULL once it has been freed */
    struct evhttp_request *request;
    TAILQ_ENTRY(task) link;
    bool waiting; /* for its span to pass */
    struct event *timer;

    /* The worker's. */
    struct http_source source;
    const struct http_route *route;
    uint32_t pid;
    char *heap;
    uint64_t span;
    struct profile *earlier; /* as the span began */
    struct buffer body;
    int result;
    struct error error;
};

struct http_server {
    struct event_base *base;
    struct worker *worker;
    struct http_source source;
    struct http_gate *gate;
    TAILQ_HEAD(, task) tasks;
    struct task *working;
    size_t span_count;
};

static void task_free(struct task *task)
{
    if (task->server) {
        TAILQ_REMOVE(&task->server->tasks, task, link);
        task->server->span_count -= task->timer != NULL;
    }
    if (task->timer)
        event_free(task->timer);
    profile_free(task->earlier);
    buffer_free(&task->body);
    free(task->heap);
    free(task);
}

static void answer(struct task *task)
{
    int status = HTTP_SERVUNAVAIL;
    if (task->result == -EINVAL)
        status = HTTP_BADREQUEST;
    else if (task->result == -ENOENT || task->result == -ESRCH)
        status = HTTP_NOTFOUND;
    if (task->result < 0)
        http_refuse(task->request, status, task->error.text);
    else
        http_reply(task->request, HTTP_OK, task->route->content_type, &task->body);
    task_free(task);
}

/* A scraper adds up all processes. What one still held when it ended is no longer in use. */
static void clear_ended_heaps(struct profile *profile)
{
    VEC_EACH (process, &profile->processes) {
        if (process->state == PROCESS_RUNNING)
            continue;
        VEC_EACH (heap, &process->heaps)
            VEC_EACH (site, &heap->sites)
                site->values[MEASURE_LIVE] = site->values[MEASURE_LIVE_OBJECTS] = 0;
    }
}

static void work(struct job *job)
{
    struct task *task = (struct task *)job;
    struct profile *profile = NULL;
    task->result =
        task->source.gather(task->source.context, task->route->parts, &profile, &task->error);
    if (task->result < 0)
        return;
    if (task->route->is_pprof)
        clear_ended_heaps(profile);
    if (task->span && !task->earlier) {
        task->earlier = profile;
        return;
    }
    if (task->earlier && profile_subtract(profile, task->earlier, task->span) < 0)
        task->result = error_no_memory(&task->error);
    else
        task->result = task->route->write(profile, (struct selection){task->pid, task->heap},
                                          &task->body, &task->error);
    task->span = 0;
    profile_free(profile);
}

static void submit_next(struct http_server *server)
{
    for (struct task *task = TAILQ_FIRST(&server->tasks), *next; task && !server->working;
         task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->waiting)
            continue;
        int result = worker_submit(server->worker, &task->job, &task->error);
        if (result == 0) {
            server->working = task;
        } else {
            task->result = result;
            answer(task);
        }
    }
}

static void finish(struct job *job)
{
    struct task *task = (struct task *)job;
    struct http_server *server = task->server;
    if (!server) {
        task_free(task);
        return;
    }
    server->working = NULL;
    task->waiting = task->result == 0 && task->span;
    struct timeval span = {(time_t)(task->span / SECOND), (long)(task->span % SECOND / 1000)};
    if (task->waiting)
        evtimer_add(task->timer, &span);
    else
        answer(task);
    submit_next(server);
}

static void on_span_end(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events;
    struct task *task = context;
    task->waiting = false;
    submit_next(task->server);
}

static int read_span(struct task *task, const char *text)
{
    struct http_server *server = task->server;
    if (parse_duration(text, &task->span, NULL) < 0 || !task->span ||
        task->span > MAX_SPAN_SECONDS * SECOND)
        return error_set(&task->error, EINVAL, "seconds must be a number above 0 and up to %d",
                         MAX_SPAN_SECONDS);
    if (server->span_count == MAX_SPANS)
        return error_set(&task->error, EBUSY, "%d requests with seconds are already waiting",
                         MAX_SPANS);
    task->timer = evtimer_new(server->base, on_span_end, task);
    server->span_count += task->timer != NULL;
    return task->timer ? 0 : error_no_memory(&task->error);
}

/* Other parameters, such as Go's gc and debug, are ignored. */
static int read_parameters(struct task *task, const struct evkeyvalq *parameters)
{
    const char *pid = evhttp_find_header(parameters, "pid");
    const char *heap = evhttp_find_header(parameters, "heap");
    const char *seconds = evhttp_find_header(parameters, "seconds");
    uint64_t number = 0;
    if (pid && (parse_count(pid, &number, NULL) < 0 || number > INT32_MAX))
        return error_set(&task->error, EINVAL, "pid must be a process id");
    task->pid = number;
    if (heap && *heap && !(task->heap = strdup(heap)))
        return error_no_memory(&task->error);
    return seconds && task->route->is_pprof ? read_span(task, seconds) : 0;
}

static int read_query(struct task *task, const char *query)
{
    struct evkeyvalq parameters;
    if (evhttp_parse_query_str(query ? query : "", &parameters) != 0)
        return error_set(&task->error, EINVAL, "the query must be NAME=VALUE pairs joined by &");
    int result = read_parameters(task, &parameters);
    evhttp_clear_headers(&parameters);
    return result;
}

static void start_task(struct http_server *server, struct evhttp_request *request,
                       const struct http_route *route, const char *query)
{
    struct task *task = malloc(sizeof *task);
    if (!task) {
        http_refuse(request, HTTP_SERVUNAVAIL, "out of memory");
        return;
    }
    *task = (struct task){
        .job = {.work = work, .finish = finish},
        .server = server,
        .request = request,
        .source = server->source,
        .route = route,
    };
    TAILQ_INSERT_TAIL(&server->tasks, task, link);
    task->result = read_query(task, query);
    if (task->result < 0)
        answer(task);
    submit_next(server);
}

static void serve(struct evhttp_request *request, void *server)
{
    const struct evhttp_uri *uri = evhttp_request_get_evhttp_uri(request);
    const char *path = evhttp_uri_get_path(uri);
    const struct http_route *route = path ? http_find_route(path) : NULL;
    if (!(evhttp_request_get_command(request) & (EVHTTP_REQ_GET | EVHTTP_REQ_HEAD))) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "Allow", "GET, HEAD");
        http_refuse(request, HTTP_BADMETHOD, "this server is read-only");
    } else if (!route) {
        http_refuse(request, HTTP_NOTFOUND,
                    "heapwire serves /, /metrics, /debug/pprof/heap and /debug/pprof/allocs");
    } else {
        start_task(server, request, route, evhttp_uri_get_query(uri));
    }
}

int http_server_new(struct event_base *base, struct worker *worker, const char *address,
                    const struct access *access, const struct http_source *source,
                    struct http_server **out, struct error *error)
{
    struct http_server *server = malloc(sizeof *server);
    if (!server)
        return error_no_memory(error);
    *server = (struct http_server){.base = base, .worker = worker, .source = *source};
    TAILQ_INIT(&server->tasks);
    int result = http_gate_new(base, address, access, serve, server, &server->gate, error);
    if (result < 0)
        free(server);
    else
        *out = server;
    return result;
}

void http_server_free(struct http_server *server)
{
    if (!server)
        return;
    for (struct task *task = TAILQ_FIRST(&server->tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        http_refuse(task->request, HTTP_SERVUNAVAIL, "the run has ended");
        if (task != server->working)
            task_free(task);
    }
    if (server->working)
        server->working->server = NULL; /* `finish` frees it */
    http_gate_free(server->gate);
    free(server);
}

const struct address *http_server_address(const struct http_server *server)
{
    return http_gate_address(server->gate);
}
