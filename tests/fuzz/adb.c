/* What an adb server sends to our device. The input's first byte is how much arrives at a time. */
#include "fuzz.h"

#include "adb/transport.h"
#include "client/discovery.h"
#include "protocol/adb.h"
#include "protocol/jdwp.h"

#include <sys/socket.h>
#include <unistd.h>

enum {
    SERVED_PID = 7
};

static VEC(int) process_ends;

/* The program is linked with --wrap: the only process to relay to is the far end of a socket pair,
 * which answers the handshake and then says nothing. */
__typeof__(discovery_connect) __wrap_discovery_connect;

int __wrap_discovery_connect(uint32_t pid, struct error *error)
{
    int ends[2];
    if (pid != SERVED_PID || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) < 0)
        return error_set(error, ESRCH, "no process %u", pid);
    REQUIRE(write(ends[0], JDWP_HANDSHAKE, JDWP_HANDSHAKE_SIZE) > 0);
    REQUIRE(vec_push(&process_ends, ends[0]));
    return ends[1];
}

static void check_replies(const struct buffer *replies)
{
    struct cursor cursor = cursor_over(replies->data, replies->size);
    struct adb_header header;
    while (cursor_left(&cursor) >= ADB_HEADER_SIZE) {
        REQUIRE(adb_take_header(&cursor, UINT32_MAX, &header));
        cursor_take(&cursor, header.size);
    }
}

static void run_adb(const uint8_t *data, size_t size)
{
    struct transport_list transports = LIST_HEAD_INITIALIZER(transports);
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    transport_start(fuzz_loop(), ends[1], &transports);

    struct buffer replies = {0}, processes = {0};
    fuzz_converse(ends[0], data, size, &replies);
    adb_put_counted_lines(&processes, "7\n", 2);
    transports_announce(&transports, &processes);
    VEC_EACH (end, &process_ends)
        close(*end);
    fuzz_turn(ends[0], &replies, EVLOOP_NONBLOCK);
    transports_close(&transports);
    fuzz_turn(ends[0], &replies, EVLOOP_NONBLOCK);
    check_replies(&replies);

    close(ends[0]);
    vec_free(&process_ends);
    buffer_free(&replies);
    buffer_free(&processes);
}

static void put_message(struct buffer *out, struct adb_header header, const char *payload)
{
    header.size = strlen(payload) + (header.command == ADB_OPEN);
    header.checksum = adb_checksum((const uint8_t *)payload, header.size);
    uint8_t bytes[ADB_HEADER_SIZE];
    adb_format_header(&header, bytes);
    buffer_put(out, bytes, sizeof bytes);
    buffer_put(out, payload, header.size);
}

static void put_adb_seeds(void)
{
    const char *const services[] = {"jdwp:7",         "track-jdwp",
                                    "jdwp",           "shell:getprop",
                                    "shell:echo foo", "shell:getprop ro.product.name",
                                    "sync:"};
    for (uint32_t i = 0; i < COUNT_OF(services); i++) {
        struct buffer seed = {0};
        buffer_u8(&seed, i % 2 ? 0 : ADB_HEADER_SIZE);
        put_message(&seed, (struct adb_header){ADB_CONNECT, ADB_VERSION - i % 2, 8U << i},
                    "host::");
        put_message(&seed, (struct adb_header){ADB_OPEN, 5}, services[i]);
        put_message(&seed, (struct adb_header){ADB_WRITE, 5, 1}, JDWP_HANDSHAKE);
        put_message(&seed, (struct adb_header){ADB_OKAY, 5, 1}, "");
        put_message(&seed, (struct adb_header){ADB_OPEN, 6}, services[0]);
        put_message(&seed, (struct adb_header){ADB_CLOSE, 5, 1}, "");
        fuzz_seed(&seed);
    }
}

const struct fuzz_target adb_target = {"adb", put_adb_seeds, run_adb};
