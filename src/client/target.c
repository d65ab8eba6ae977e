#include "client/target.h"

#include "client/android.h"
#include "client/locate.h"
#include "inspect/symbols.h"
#include "profile/encoding.h"
#include "protocol/ddm_extension.h"

#include <signal.h>

struct target {
    char *text;
    struct connection *connection;
    struct ddm_hello hello;
    bool is_heapwire;
    struct symbols *symbols; /* made when a frame first needs a name */
};

static int ask_features(struct target *target, struct error *error)
{
    struct ddm_chunk reply;
    int result = connection_ask(target->connection, "FEAT", NULL, &reply, error);
    target->is_heapwire = result == 0 && ddm_has_feature(reply.payload, DDM_EXTENSION_FEATURE);
    return result == -EREMOTEIO ? 0 : result;
}

static int introduce(struct target *target, uint32_t pid, struct error *error)
{
    struct connection *connection = target->connection;
    struct ddm_chunk reply;
    connection_set_patience(connection, CONNECTION_PATIENCE);
    int result = ask_features(target, error);
    if (result == 0 && pid && target->is_heapwire)
        result = connection_ask_u32(connection, DDM_SELECT, pid, &reply, error);
    if (result == 0)
        result = connection_ask_u32(connection, "HELO", DDM_VERSION, &reply, error);
    if (result < 0)
        return result;
    connection_set_patience(connection, 0);
    target->hello = ddm_take_hello(&reply.payload);
    if (reply.payload.failed)
        return connection_damaged(connection, "HELO", error);
    if (pid && target->hello.pid != pid)
        return error_set(error, ESRCH, "%s is process %u, not %u", target->text, target->hello.pid,
                         pid);
    return 0;
}

int target_open(const char *text, uint32_t pid, struct target **out, struct error *error)
{
    struct target *target = calloc(1, sizeof *target);
    int result = target && (target->text = strdup(text))
                     ? locate(text, pid, &target->connection, error)
                     : error_no_memory(error);
    if (result == 0 && target->connection)
        result = introduce(target, pid, error);
    if (result < 0)
        target_free(target);
    else
        *out = target;
    return result;
}

void target_free(struct target *target)
{
    if (!target)
        return;
    connection_free(target->connection);
    if (target->symbols)
        symbols_free(target->symbols);
    free(target->hello.vm);
    free(target->hello.name);
    free(target->text);
    free(target);
}

struct connection *target_connection(struct target *target)
{
    return target->connection;
}

bool target_is_heapwire(const struct target *target)
{
    return target->is_heapwire;
}

static int load_from_heapwire(struct target *target, const struct profile_request *request,
                              struct profile **out, struct error *error)
{
    const struct ddm_profile_request asked = {request->parts, request->thread,
                                              (char *)request->heap, (char *)request->site};
    struct buffer payload = {0};
    struct ddm_chunk reply;
    ddm_put_profile_request(&payload, &asked);
    int result = connection_ask(target->connection, DDM_PROFILE, &payload, &reply, error);
    buffer_free(&payload);
    return result < 0 ? result : profile_decode(reply.payload.data, reply.payload.size, out, error);
}

static int load_from_android(struct target *target, const struct profile_request *request,
                             struct profile **out, struct error *error)
{
    struct profile *profile = profile_new();
    int result = profile ? android_load(target->connection, &target->hello, request, profile, error)
                         : error_no_memory(error);
    if (result < 0)
        profile_free(profile);
    else
        *out = profile;
    return result;
}

/* An embedded server names no native frame. One that has named any has done what can be done. */
static bool needs_names(const struct profile *profile)
{
    bool has_native = false;
    VEC_EACH (frame, &profile->frames) {
        if (frame->module && frame->line_count)
            return false;
        has_native |= frame->module != 0;
    }
    return has_native;
}

int target_load(struct target *target, const struct profile_request *request, struct profile **out,
                struct error *error)
{
    int result = !target->connection   ? profile_load(target->text, out, error)
                 : target->is_heapwire ? load_from_heapwire(target, request, out, error)
                                       : load_from_android(target, request, out, error);
    if (result == 0 && needs_names(*out) && (target->symbols || (target->symbols = symbols_new())))
        symbols_name_all(target->symbols, *out);
    return result;
}

/* Ctrl-C cuts the wait short, and takes effect only once recording is off again. */
static int load_while_recording(struct target *target, const struct profile_request *request,
                                uint64_t duration, struct profile **out, struct error *error)
{
    sigset_t endings, before;
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    sigaddset(&endings, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &endings, &before);

    struct ddm_chunk reply;
    connection_set_patience(target->connection, CONNECTION_PATIENCE);
    int result = connection_ask_u8(target->connection, "REAE", true, &reply, error);
    if (result == 0) {
        const struct timespec wait = {.tv_sec = duration / SECOND, .tv_nsec = duration % SECOND};
        int ending = sigtimedwait(&endings, NULL, &wait);
        if (ending > 0)
            raise(ending);
        connection_set_patience(target->connection, 6 * CONNECTION_PATIENCE);
        result = target_load(target, request, out, error);
        connection_ask_u8(target->connection, "REAE", false, &reply, NULL);
    }
    connection_set_patience(target->connection, 0);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}

int target_load_recording(struct target *target, const struct profile_request *request,
                          uint64_t duration, bool *switched, struct profile **out,
                          struct error *error)
{
    int recording = target->connection ? ask_if_recording(target->connection, error) : 1;
    *switched = recording == 0;
    if (recording < 0)
        return recording;
    return recording ? target_load(target, request, out, error)
                     : load_while_recording(target, request, duration, out, error);
}

struct download {
    struct output *output;
    bool begun;
    int result;
    struct error problem;
};

/* We send pieces. Android sends the whole as an HPDS event, or as the reply. */
static void on_dump_chunk(void *context, const struct ddm_chunk *chunk)
{
    struct download *download = context;
    if (download->result < 0 || !(ddm_is(chunk, DDM_PIECE) || ddm_is(chunk, "HPDS")))
        return;
    download->begun |= chunk->payload.size > 0;
    download->result = output_write(download->output, chunk->payload.data, chunk->payload.size,
                                    &download->problem);
}

int target_write_hprof(struct target *target, const struct dump_request *request,
                       struct output *output, struct error *error)
{
    if (!target->connection)
        return error_set(error, ENOTSUP,
                         "a heap dump needs a running process: a saved profile holds no blocks");
    const struct ddm_dump_request asked = {request->android, request->contents,
                                           (char *)request->heap};
    struct buffer payload = {0};
    if (target->is_heapwire)
        ddm_put_dump_request(&payload, &asked);

    struct download download = {.output = output};
    struct ddm_chunk reply;
    connection_on_event(target->connection, on_dump_chunk, &download);
    int result = connection_ask(target->connection, target->is_heapwire ? DDM_DUMP : "HPDS",
                                &payload, &reply, error);
    connection_on_event(target->connection, NULL, NULL);
    buffer_free(&payload);
    if (result < 0)
        return result;
    on_dump_chunk(&download, &reply);
    if (download.result < 0)
        return error_set(error, -download.result, "%s", download.problem.text);
    return download.begun ? 0 : error_set(error, EIO, "%s could not dump its heap", target->text);
}
