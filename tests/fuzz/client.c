/* What a server sends to our client: the handshake, framing, events and replies, from heapwire or
 * from an Android VM. The input is the whole stream. */
#include "fuzz.h"

#include "client/locate.h"
#include "client/target.h"
#include "inspect/symbols.h"
#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    FIRST_REQUEST_ID = 0x40000000,
    MAX_STREAM_BYTES = 64 << 10, /* fits a socket's buffer */
};

static int client_end = -1;

/* The program is linked with --wrap: a target is the far end of our socket pair, and no input
 * gets a file opened for its symbols. */
__typeof__(locate) __wrap_locate;
__typeof__(symbols_new) __wrap_symbols_new;

int __wrap_locate(const char *text, uint32_t pid, struct connection **out, struct error *error)
{
    (void)pid;
    return connection_open(client_end, text, out, error);
}

struct symbols *__wrap_symbols_new(void)
{
    return NULL;
}

/* The next target that is opened reads these bytes. */
static int fake_server(const uint8_t *data, size_t size)
{
    int ends[2];
    size = MIN(size, MAX_STREAM_BYTES);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    REQUIRE(write(ends[0], data, size) == (ssize_t)size && shutdown(ends[0], SHUT_WR) == 0);
    client_end = ends[1];
    return ends[0];
}

static void run_client(const uint8_t *data, size_t size)
{
    int server_end = fake_server(data, size);
    const struct profile_request request = {PARTS_WITHOUT_STOPPING | PART_THREAD_STACKS};
    struct profile *profile;
    struct error error;
    struct target *target = NULL;
    if (target_open("peer", 0, &target, &error) == 0 &&
        target_load(target, &request, &profile, &error) == 0) {
        fuzz_use_profile(profile);
        profile_free(profile);
    }
    target_free(target);
    close(server_end);
}

/* A handshake, and a reply of each type in turn. One that starts with "!" is an event. */
static void put_replies(struct buffer *out, const char *const *types)
{
    buffer_put(out, JDWP_HANDSHAKE, JDWP_HANDSHAKE_SIZE);
    for (uint32_t id = FIRST_REQUEST_ID; *types; types++) {
        bool is_event = **types == '!';
        const char *type = *types + is_event;
        size_t start = ddm_begin(out, is_event ? 1 : id++, !is_event, type);
        fuzz_put_payload(out, type);
        ddm_end(out, start);
    }
}

static void put_client_seeds(void)
{
    const char *const *const sessions[] = {
        (const char *const[]){"FEAT", "HELO", "!APNM", DDM_PROFILE, NULL},
        (const char *const[]){"FAIL", "HELO", "!HPIF", "HPIF", "REAQ", "REAL", "!THCR", "THEN",
                              "THST", "STKL", "THEN", NULL},
        (const char *const[]){"FEAT", "FAIL", NULL},
    };
    for (size_t i = 0; i < COUNT_OF(sessions); i++) {
        struct buffer seed = {0};
        put_replies(&seed, sessions[i]);
        fuzz_seed(&seed);
    }
}

const struct fuzz_target client_target = {"client", put_client_seeds, run_client};
