/* What a client sends to our server, which answers from a real ledger. The input's first byte is
 * how much arrives at a time. */
#include "fuzz.h"

#include "protocol/ddm_extension.h"
#include "server/session.h"

#include <sys/socket.h>
#include <unistd.h>

static struct session_group group;
static struct process *process;

static struct process *find_process(struct server *server, uint32_t pid)
{
    (void)server;
    return pid < 2 ? process : NULL;
}

static void ignore_greeting(struct server *server)
{
    (void)server;
}

static void ignore_clamp(struct server *server, const char *what)
{
    (void)server, (void)what;
}

static void start(void)
{
    static const struct process_operations operations;
    group = (struct session_group){.base = fuzz_loop(),
                                   .find_process = find_process,
                                   .greeted = ignore_greeting,
                                   .clamped = ignore_clamp};
    REQUIRE(worker_new(group.base, &group.worker, &(struct error){0}) == 0);
    REQUIRE((process = process_new(getpid(), fuzz_ledger_reader(), &operations, NULL)));
}

/* Whatever was asked, the answer is a handshake and whole packets. */
static void check_replies(const struct buffer *replies)
{
    struct cursor cursor = cursor_over(replies->data, replies->size);
    cursor_take(&cursor, JDWP_HANDSHAKE_SIZE);
    while (cursor_left(&cursor)) {
        struct jdwp_header header;
        REQUIRE(jdwp_take_header(&cursor, JDWP_MAX_PACKET, &header));
        REQUIRE(cursor_take(&cursor, header.length - JDWP_HEADER_SIZE));
    }
}

static void on_reply(evutil_socket_t fd, short events, void *context)
{
    (void)fd, (void)events, (void)context;
}

static void run_server(const uint8_t *data, size_t size)
{
    if (!process)
        start();
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    session_start(&group, ends[1], false, NULL);

    struct buffer replies = {0};
    fuzz_converse(ends[0], data, size, &replies);
    shutdown(ends[0], SHUT_WR);
    struct event *wake = event_new(group.base, ends[0], EV_READ | EV_PERSIST, on_reply, NULL);
    REQUIRE(wake && event_add(wake, NULL) == 0);
    while (group.count)
        fuzz_turn(ends[0], &replies, EVLOOP_ONCE);
    check_replies(&replies);
    event_free(wake);
    close(ends[0]);
    buffer_free(&replies);
}

static void begin_seed(struct buffer *seed)
{
    buffer_u8(seed, 0);
    buffer_put(seed, JDWP_HANDSHAKE, JDWP_HANDSHAKE_SIZE);
}

static void put_request(struct buffer *seed, const char *type)
{
    size_t start = ddm_begin(seed, 1, false, type);
    if (strcmp(type, DDM_PROFILE) == 0)
        ddm_put_profile_request(seed, &(struct ddm_profile_request){0x3f, 1, "pool", "step"});
    else if (strcmp(type, DDM_DUMP) == 0)
        ddm_put_dump_request(seed, &(struct ddm_dump_request){.heap = "pool"});
    else if (strcmp(type, DDM_SAMPLING) == 0)
        ddm_put_sampling_request(seed, &(struct ddm_sampling_request){1, 64, true, 4, 4, "pool"});
    else
        buffer_u32(seed, strstr("STKL HELO " DDM_SELECT, type) ? 1 : 0x01010000);
    ddm_end(seed, start);
}

static void put_server_seeds(void)
{
    const char *const types[] = {"HELO",      "FEAT",   "THEN",      "THST", "STKL", "HPIF",
                                 "HPSG",      "NHSG",   "NHGT",      "REAE", "REAQ", "REAL",
                                 "HPDS",      "HPDU",   "MPRQ",      "EXIT", "ABCD", DDM_SELECT,
                                 DDM_PROFILE, DDM_DUMP, DDM_SAMPLING};
    struct buffer seed = {0};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        begin_seed(&seed);
        put_request(&seed, types[i]);
        put_request(&seed, "HPGC");
        fuzz_seed(&seed);
    }
    const uint8_t command_sets[] = {1, 11, 12, 15};
    for (size_t i = 0; i < COUNT_OF(command_sets); i++) {
        begin_seed(&seed);
        for (uint8_t command = 1; command <= 13; command++) {
            const struct jdwp_header header = {.command_set = command_sets[i], .command = command};
            size_t start = jdwp_begin(&seed, &header);
            buffer_u64(&seed, 1);
            jdwp_end(&seed, start);
        }
        fuzz_seed(&seed);
    }
}

const struct fuzz_target server_target = {"server", put_server_seeds, run_server};
