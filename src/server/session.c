#include "server/session.h"

#include "server/chunks.h"
#include "server/private_fd.h"
#include "server/watch.h"

#include <sys/socket.h>

enum {
    READ_SIZE = 4096,
    KEPT_OUTPUT_CAPACITY = 16 * 1024,
};

static const struct timeval tick_time = {.tv_usec = 200000};

struct session {
    struct job job;
    struct session_group *group;
    LIST_ENTRY(session) link;
    struct event *readable, *writable, *ticker;
    int fd;
    bool reading, writing, ticking; /* which of the events are added */
    bool greeted;

    struct buffer input;
    size_t consumed;
    size_t sent; /* of the exchange's output */
    struct backlog_entry backlog;

    struct process *process; /* NULL until it is chosen */
    uint64_t collections;
    struct watch_list watches;
    bool renamed;
    bool ending;         /* answer what has been read, then close */
    _Atomic bool closed; /* the worker looks, to skip a job that nobody waits for */

    /* While `busy`, the worker has these, the watches and the input. */
    bool busy;
    int result;
    struct exchange exchange;
    exchange_handler *handler;
};

/* What a session can do next. */
enum step {
    STEP_AGAIN,
    STEP_READ,
    STEP_WRITE,
    STEP_WAIT, /* for the worker, or for a process to serve */
    STEP_CLOSE,
};

static void advance(struct session *session);

static void set_process(struct session *session, struct process *process)
{
    struct process *old = session->process;
    session->process = process_hold(process);
    session->collections = process_collections(process);
    process_release(old);
}

int session_select(struct exchange *exchange, uint32_t pid)
{
    struct session_group *group = exchange->session->group;
    struct process *process = group->find_process(group->server, pid);
    if (!process)
        return error_set(&exchange->error, ESRCH, "process %u is not served here", pid);
    set_process(exchange->session, process);
    return 0;
}

static void notice_collections(struct session *session)
{
    uint64_t collections = session->process ? process_collections(session->process) : 0;
    if (collections != session->collections)
        watches_collected(&session->watches);
    session->collections = collections;
}

/* Running an exchange. */

static enum step conclude(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    process_release(exchange->process);
    exchange->process = NULL;
    /* Not after events: a runtime that collects without pause would leave requests no turn. */
    if (exchange->kind != EXCHANGE_EVENTS)
        notice_collections(session);
    if (exchange->clamped)
        session->group->clamped(session->group->server, exchange->clamped);

    if (session->result >= 0 && !session->closed &&
        !backlog_add(&session->group->backlog, &session->backlog,
                     exchange->output.size + exchange->source_left)) {
        if (exchange->kind == EXCHANGE_EVENTS)
            return STEP_CLOSE; /* there is no way to refuse those */
        session->result = error_set(&exchange->error, EAGAIN,
                                    "other clients have too much still to read: try again");
    }
    return exchange_conclude(exchange, session->result) ? STEP_AGAIN : STEP_CLOSE;
}

static void work(struct job *job)
{
    struct session *session = (struct session *)job;
    session->result = session->closed ? -ECANCELED : session->handler(&session->exchange);
}

static void finish_work(struct job *job)
{
    struct session *session = (struct session *)job;
    session->busy = false;
    if (conclude(session) == STEP_CLOSE)
        session->closed = true;
    advance(session);
}

static struct exchange *begin(struct session *session, enum exchange_kind kind)
{
    struct exchange *exchange = &session->exchange;
    *exchange = (struct exchange){
        .process = session->process ? process_hold(session->process) : NULL,
        .from_owner = exchange->from_owner,
        .session = session,
        .watches = &session->watches,
        .kind = kind,
        .output = exchange->output,
    };
    return exchange;
}

static enum step run(struct session *session, exchange_handler *handler, bool on_worker)
{
    session->handler = handler;
    if (!on_worker) {
        session->result = handler(&session->exchange);
        return conclude(session);
    }
    int result = worker_submit(session->group->worker, &session->job, &session->exchange.error);
    session->busy = result == 0;
    if (session->busy)
        return STEP_WAIT;
    session->result = result;
    return conclude(session);
}

/* Choosing the next one. */

static struct cursor unread(const struct session *session)
{
    return (struct cursor){
        .data = session->input.data, .size = session->input.size, .offset = session->consumed};
}

static enum step greet(struct session *session)
{
    size_t size = MIN(session->input.size, JDWP_HANDSHAKE_SIZE);
    if (size && memcmp(session->input.data, JDWP_HANDSHAKE, size) != 0)
        return STEP_CLOSE;
    if (size < JDWP_HANDSHAKE_SIZE)
        return STEP_READ;
    session->consumed = size;
    session->greeted = true;
    buffer_put(&session->exchange.output, JDWP_HANDSHAKE, size);
    session->group->greeted(session->group->server);
    return session->exchange.output.failed ? STEP_CLOSE : STEP_AGAIN;
}

static bool choose_process(struct session *session)
{
    struct process *process = session->group->find_process(session->group->server, 0);
    if (process)
        set_process(session, process);
    return process;
}

static enum step serve_request(struct session *session)
{
    struct cursor input = unread(session);
    struct jdwp_header header;
    if (!jdwp_take_header(&input, JDWP_MAX_REQUEST, &header))
        return input.failed ? STEP_READ : STEP_CLOSE;
    size_t size = header.length - JDWP_HEADER_SIZE;
    struct cursor payload = cursor_over(cursor_take(&input, size), size);
    if (input.failed)
        return STEP_READ;
    if (header.is_reply) {
        session->consumed = input.offset;
        return STEP_AGAIN;
    }

    struct error refusal;
    const struct chunk_row *row = chunks_route(&header, &payload, &refusal);
    if (row && !row->needs_no_process && !session->process && !choose_process(session))
        return session->input.size < JDWP_MAX_REQUEST ? STEP_READ : STEP_WAIT;
    session->consumed = input.offset;
    notice_collections(session); /* so that a new watcher hears only of later ones */

    struct exchange *exchange =
        begin(session, ddm_is_command(&header) ? EXCHANGE_CHUNK : EXCHANGE_PLAIN);
    exchange->id = header.id;
    exchange->command_set = header.command_set;
    exchange->command = header.command;
    if (!row) {
        exchange->error = refusal;
        session->result = -EINVAL;
        return conclude(session);
    }
    exchange->payload = payload;
    return run(session, row->handler, row->on_worker);
}

static exchange_handler *take_due_events(struct session *session, bool *on_worker)
{
    *on_worker = false;
    if (session->renamed) {
        session->renamed = false;
        return announce_name;
    }
    return watches_take_due(&session->watches, on_worker);
}

static enum step send_output(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    struct buffer *output = &exchange->output;
    ssize_t size =
        send(session->fd, output->data + session->sent, output->size - session->sent, MSG_NOSIGNAL);
    if (size < 0)
        return errno == EAGAIN || errno == EINTR ? STEP_WRITE : STEP_CLOSE;
    session->sent += size;
    backlog_note_progress(&session->backlog);
    if (session->sent < output->size)
        return STEP_WRITE;
    session->sent = output->size = 0;
    /* A stream goes back to the loop between its parts, to let the other clients in. */
    if (exchange->source_left)
        return STEP_WRITE;
    if (output->capacity > KEPT_OUTPUT_CAPACITY)
        buffer_free(output);
    return STEP_AGAIN;
}

static enum step take_step(struct session *session)
{
    struct exchange *exchange = &session->exchange;
    if (session->closed)
        return STEP_CLOSE;
    if (exchange->output.size)
        return send_output(session);
    if (exchange->source_left)
        return exchange_refill(exchange) ? STEP_AGAIN : STEP_CLOSE;
    backlog_remove(&session->backlog);
    if (!session->greeted)
        return greet(session);

    bool on_worker;
    exchange_handler *events = take_due_events(session, &on_worker);
    if (!events)
        return serve_request(session);
    begin(session, EXCHANGE_EVENTS);
    return run(session, events, on_worker);
}

/* The loop's side. */

static void destroy(struct session *session)
{
    struct event *events[] = {session->readable, session->writable, session->ticker};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        if (events[i])
            event_free(events[i]);
    private_fd_close(session->fd);
    LIST_REMOVE(session, link);
    session->group->count--;
    backlog_remove(&session->backlog);
    exchange_release_source(&session->exchange);
    watches_free(&session->watches);
    process_release(session->process);
    buffer_free(&session->exchange.output);
    buffer_free(&session->input);
    free(session);
}

static bool set_added(struct event *event, bool *added, bool wanted, const struct timeval *period)
{
    bool changed = *added != wanted;
    *added = wanted;
    return !changed || (wanted ? event_add(event, period) : event_del(event)) == 0;
}

static void advance(struct session *session)
{
    if (session->busy)
        return;
    enum step step;
    do
        step = take_step(session);
    while (step == STEP_AGAIN);

    bool ticking = session->busy ? session->ticking : session->watches.all.count > 0;
    if (step == STEP_CLOSE || (step == STEP_READ && session->ending) ||
        !set_added(session->readable, &session->reading, step == STEP_READ, NULL) ||
        !set_added(session->writable, &session->writing, step == STEP_WRITE, NULL) ||
        !set_added(session->ticker, &session->ticking, ticking, &tick_time))
        session->closed = true;
    if (session->closed && !session->busy)
        destroy(session);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct session *session = context;
    struct buffer *input = &session->input;
    if (session->consumed) {
        input->size -= session->consumed;
        memmove(input->data, input->data + session->consumed, input->size);
        session->consumed = 0;
    }
    ssize_t size = 0;
    if (buffer_reserve(input, READ_SIZE))
        size = recv(fd, input->data + input->size, READ_SIZE, 0);
    if (size > 0)
        input->size += size;
    else if (size == 0 || (errno != EAGAIN && errno != EINTR))
        session->closed = true;
    advance(session);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    advance(context);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct session *session = context;
    if (session->busy)
        return;
    watches_tick(&session->watches);
    notice_collections(session);
    advance(session);
}

/* Advances it later, because the caller may be inside this very session. */
static void wake(struct session *session)
{
    event_active(session->writable, EV_WRITE, 0);
}

static void evict(void *context)
{
    struct session *session = context;
    session->closed = true;
    wake(session);
}

void session_start(struct session_group *group, int fd, bool from_owner, struct process *process)
{
    if (!private_fd_adopt(fd))
        return;
    struct session *session = malloc(sizeof *session);
    if (!session) {
        private_fd_close(fd);
        return;
    }
    *session = (struct session){
        .job = {.work = work, .finish = finish_work},
        .group = group,
        .fd = fd,
        .readable = event_new(group->base, fd, EV_READ | EV_PERSIST, on_readable, session),
        .writable = event_new(group->base, fd, EV_WRITE | EV_PERSIST, on_writable, session),
        .ticker = event_new(group->base, -1, EV_PERSIST, on_tick, session),
        .backlog = {.evict = evict, .context = session},
        .exchange.from_owner = from_owner,
    };
    LIST_INSERT_HEAD(&group->sessions, session, link);
    group->count++;
    if (process)
        set_process(session, process);
    if (session->readable && session->writable && session->ticker)
        advance(session);
    else
        destroy(session);
}

void sessions_move(struct session_group *group, struct process *old, struct process *new)
{
    for (struct session *session = LIST_FIRST(&group->sessions); session;
         session = LIST_NEXT(session, link)) {
        if (session->process != old)
            continue;
        if (old && new) {
            set_process(session, new);
            session->renamed = true;
        }
        session->ending = old && !new;
        wake(session);
    }
}

void sessions_close(struct session_group *group)
{
    for (struct session *session = LIST_FIRST(&group->sessions), *next; session; session = next) {
        next = LIST_NEXT(session, link);
        session->closed = true;
        advance(session);
    }
}

void sessions_forget(struct session_group *group)
{
    for (struct session *session = LIST_FIRST(&group->sessions); session;
         session = LIST_NEXT(session, link)) {
        event_del(session->readable);
        event_del(session->writable);
        event_del(session->ticker);
    }
}
