/* heapwire chunk: sends DDM chunks, one or a script of them, and prints what comes back. */
#include "base/input.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/print.h"
#include "client/script.h"
#include "client/target.h"
#include "protocol/ddm_extension.h"

#include <poll.h>
#include <unistd.h>

enum {
    KEPT_EVENTS = 4096,
    KEPT_EVENT_BYTES = 64 << 20,
};

static struct {
    bool raw;
} options;

/* A chunk whose payload we own. */
static struct ddm_chunk copy_chunk(const struct ddm_chunk *chunk)
{
    struct buffer bytes = {0};
    buffer_put(&bytes, chunk->payload.data, chunk->payload.size);
    must(!bytes.failed);
    struct ddm_chunk copy = *chunk;
    copy.payload = cursor_over(bytes.data, bytes.size);
    return copy;
}

static void free_chunk(struct ddm_chunk *chunk)
{
    free((void *)chunk->payload.data);
    *chunk = (struct ddm_chunk){0};
}

struct talk {
    struct connection *connection;
    const char *asked;            /* the type of the request that awaits its reply */
    VEC(struct ddm_chunk) events; /* that no `wait` has taken yet, oldest first */
    size_t event_bytes;
    struct ddm_chunk last; /* what `expect` looks at */
    bool has_last;
    unsigned failed_line; /* of a request that got FAIL, until that is expected */
    struct error failure;
};

static void show(const struct ddm_chunk *chunk, const char *prefix, bool is_answer)
{
    if (options.raw && is_answer && chunk->payload.size && !ddm_is(chunk, "FAIL")) {
        fwrite(chunk->payload.data, 1, chunk->payload.size, stdout);
    } else if (!options.raw) {
        struct description description = {0};
        struct buffer text = {0};
        describe_chunk(chunk, &description);
        description_put(&text, &description);
        must(!text.failed);
        printf("%s%s", prefix, text_of(&text));
        buffer_free(&text);
        description_free(&description);
    }
    fflush(stdout);
}

/* Takes an event out of the list. */
static struct ddm_chunk take_event(struct talk *talk, size_t index)
{
    struct ddm_chunk *place = &talk->events.items[index], event = *place;
    memmove(place, place + 1, (--talk->events.count - index) * sizeof event);
    talk->event_bytes -= event.payload.size;
    return event;
}

static void on_event(void *context, const struct ddm_chunk *event)
{
    struct talk *talk = context;
    bool is_piece = ddm_is(event, DDM_PIECE);
    show(event, "event ", talk->asked && (is_piece || ddm_is(event, talk->asked)));
    while (talk->events.count >= KEPT_EVENTS || talk->event_bytes > KEPT_EVENT_BYTES) {
        struct ddm_chunk oldest = take_event(talk, 0);
        free_chunk(&oldest);
    }
    must(vec_push(&talk->events, copy_chunk(event)));
    talk->event_bytes += event->payload.size;
}

static void set_last(struct talk *talk, struct ddm_chunk chunk)
{
    free_chunk(&talk->last);
    talk->last = chunk;
    talk->has_last = true;
}

static int send_chunk(struct talk *talk, const struct statement *statement, struct error *error)
{
    struct ddm_chunk reply;
    talk->asked = statement->type;
    int result =
        connection_ask(talk->connection, statement->type, &statement->bytes, &reply, error);
    talk->asked = NULL;
    if (result == 0 || result == -EREMOTEIO) {
        show(&reply, "", true);
        set_last(talk, copy_chunk(&reply));
    }
    return result;
}

static uint64_t deadline_after(uint64_t duration)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    return now + MIN(duration, UINT64_MAX - now);
}

static int wait_for_event(struct talk *talk, const struct statement *statement, struct error *error)
{
    uint64_t deadline = deadline_after(statement->duration);
    for (size_t first_unseen = 0;; first_unseen = talk->events.count - 1) {
        for (size_t i = first_unseen; i < talk->events.count; i++) {
            if (ddm_is(&talk->events.items[i], statement->type)) {
                set_last(talk, take_event(talk, i));
                return 0;
            }
        }
        int result = connection_wait(talk->connection, deadline, error);
        if (result == -ETIMEDOUT)
            return error_set(error, ETIMEDOUT, "no %s event came within %s", statement->type,
                             format_duration(statement->duration).text);
        if (result < 0)
            return result;
    }
}

static int listen_for(struct talk *talk, uint64_t duration, struct error *error)
{
    uint64_t deadline = deadline_after(duration);
    int result;
    do
        result = connection_wait(talk->connection, deadline, error);
    while (result == 0);
    return result == -ETIMEDOUT ? 0 : result;
}

static int perform(struct talk *talk, const struct statement *statement, struct error *error)
{
    switch (statement->verb) {
    case VERB_SEND:
        return send_chunk(talk, statement, error);
    case VERB_WAIT:
        return wait_for_event(talk, statement, error);
    case VERB_SLEEP:
        return listen_for(talk, statement->duration, error);
    case VERB_EXPECT:
        break;
    }
    return talk->has_last ? statement_check(statement, &talk->last, error)
                          : error_set(error, EINVAL, "nothing has come yet to expect anything of");
}

/* Reads the script, and shows the events that come while its next line is awaited. */
static ssize_t read_script(void *context, char *bytes, size_t size)
{
    struct talk *talk = context;
    struct pollfd sources[] = {{.fd = STDIN_FILENO, .events = POLLIN},
                               {.fd = connection_fd(talk->connection), .events = POLLIN}};
    /* If the connection is lost, the next statement that needs it says so. */
    while (!sources[0].revents && listen_for(talk, 0, NULL) == 0)
        poll(sources, COUNT_OF(sources), -1);
    return read(STDIN_FILENO, bytes, size);
}

/* A FAIL stops the script at the next line, unless that expects it. */
static int run_line(struct talk *talk, char *line, unsigned number, struct error *error)
{
    struct statement statement;
    int result = statement_parse(line, &statement, error);
    if (statement.verb == VERB_EXPECT && strcmp(statement.type, "FAIL") == 0)
        talk->failed_line = 0;
    if (result == 0)
        result = talk->failed_line ? -ECANCELED : perform(talk, &statement, error);
    if (result == -EREMOTEIO) {
        error_describe(&talk->failure, "%s failed: %s", statement.type, error->text);
        talk->failed_line = number;
        result = 0;
    }
    statement_free(&statement);
    return result;
}

static int run_script(struct talk *talk, struct error *error)
{
    struct line_reader reader = {
        .name = "the script",
        .file = fopencookie(talk, "r", (cookie_io_functions_t){.read = read_script}),
    };
    must(reader.file);
    int result;
    for (char *line; (result = line_reader_next(&reader, &line, error)) > 0;) {
        result = run_line(talk, line, reader.number, error);
        if (result < 0) {
            error_describe(error, "line %u: %s", reader.number, error->text);
            break;
        }
    }
    line_reader_close(&reader);
    if (talk->failed_line)
        return error_set(error, EREMOTEIO, "line %u: %s", talk->failed_line, talk->failure.text);
    return result;
}

static int talk_to(struct target *target, const struct statement *single, struct error *error)
{
    struct talk talk = {.connection = target_connection(target)};
    if (!talk.connection)
        return error_set(error, ENOTSUP, "chunks go to a running process, not to a file");
    connection_on_event(talk.connection, on_event, &talk);
    int result = single ? send_chunk(&talk, single, error) : run_script(&talk, error);
    VEC_EACH (event, &talk.events)
        free_chunk(event);
    vec_free(&talk.events);
    free_chunk(&talk.last);
    return result;
}

static int run(const struct invocation *invocation)
{
    char *const *words = invocation->operands + 1;
    bool is_script = strcmp(words[0], "-") == 0;
    struct statement single = {0};
    struct error error;
    if (is_script && words[1])
        return command_misused(&chunk_command, "a script takes no payload");
    if (!is_script && statement_parse_send(words, &single, &error) < 0) {
        statement_free(&single);
        return command_misused(&chunk_command, "%s", error.text);
    }

    struct target *target = NULL;
    int result = target_open(invocation->operands[0], invocation->selection.pid, &target, &error);
    if (result == 0)
        result = talk_to(target, is_script ? NULL : &single, &error);
    target_free(target);
    statement_free(&single);
    return result < 0 ? print_failure(&error) : EXIT_SUCCESS;
}

static const struct command_option option_table[] = {
    {"raw", .flag = &options.raw, .help = "write the reply's payload as it is"},
    {0},
};

const struct command chunk_command = {
    .name = "chunk",
    .operands = "TARGET TYPE [HEX...]",
    .summary = "send any DDM chunk, or a script of them, and decode the reply",
    .description =
        "TYPE is four letters, such as HPIF, and HEX is the payload. Without HEX, HELO, HPIF, STKL "
        "and HWPR get their usual payload and the others an empty one.\n"
        "If TYPE is -, a script is read from standard input and run on one connection. Each line "
        "is TYPE [HEX], 'expect TYPE [FIELD=VALUE...]' for the last chunk, 'wait TYPE [TIMEOUT]' "
        "for an event, or 'sleep DURATION'. Events are printed as they come. An unmet expectation "
        "or an unexpected FAIL ends the script with status 1.",
    .options = option_table,
    .shared_options = OPTION_PID,
    .run = run,
};
