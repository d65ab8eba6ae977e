#include "client/connection.h"

#include "base/vec.h"
#include "protocol/ddm_basic.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#define NO_DEADLINE UINT64_MAX

enum {
    READ_SIZE = 64 * 1024,
    FIRST_ID = 0x40000000,
};

struct connection {
    int fd;
    char *peer;
    uint64_t patience;
    uint32_t next_id;
    event_listener *listener;
    void *context;
    struct buffer input;
    size_t consumed;
};

struct packet {
    struct jdwp_header header;
    struct cursor data;
};

static int lost(const struct connection *connection, struct error *error)
{
    return error_set(error, ECONNRESET, "%s closed the connection: the process may have ended",
                     connection->peer);
}

int connection_damaged(const struct connection *connection, const char *type, struct error *error)
{
    return error_set(error, EBADMSG, "%s sent a damaged %s", connection->peer, type);
}

static int await(const struct connection *connection, short events, uint64_t deadline,
                 struct error *error)
{
    for (;;) {
        uint64_t now = clock_now(CLOCK_MONOTONIC);
        uint64_t left = deadline > now ? (deadline - now) / MILLISECOND + 1 : 0;
        struct pollfd watched = {.fd = connection->fd, .events = events};
        if (poll(&watched, 1, MIN(left, INT32_MAX)) > 0)
            return 0;
        if (!left)
            return error_set(error, ETIMEDOUT,
                             "%s does not answer: it may be stopped, or have no process to serve",
                             connection->peer);
    }
}

static int send_all(const struct connection *connection, const void *bytes, size_t size,
                    uint64_t deadline, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t sent = send(connection->fd, (const char *)bytes + done, size - done,
                            MSG_NOSIGNAL | MSG_DONTWAIT);
        if (sent < 0 && errno != EAGAIN)
            return lost(connection, error);
        int result = sent < 0 ? await(connection, POLLOUT, deadline, error) : 0;
        if (result < 0)
            return result;
        done += MAX(sent, 0);
    }
    return 0;
}

/* Reads until `size` bytes are at hand. Memory follows what arrives, not what a header claims. */
static int receive(struct connection *connection, size_t size, uint64_t deadline,
                   struct cursor *unread, struct error *error)
{
    struct buffer *input = &connection->input;
    while (input->size - connection->consumed < size) {
        if (connection->consumed) {
            input->size -= connection->consumed;
            memmove(input->data, input->data + connection->consumed, input->size);
            connection->consumed = 0;
        }
        if (!buffer_reserve(input, READ_SIZE))
            return error_no_memory(error);
        int result = await(connection, POLLIN, deadline, error);
        if (result < 0)
            return result;
        ssize_t got = recv(connection->fd, input->data + input->size,
                           input->capacity - input->size - 1, MSG_DONTWAIT);
        if (got == 0 || (got < 0 && errno != EAGAIN))
            return lost(connection, error);
        input->size += MAX(got, 0);
    }
    *unread = cursor_over(input->data + connection->consumed, size);
    return 0;
}

static int receive_packet(struct connection *connection, uint64_t deadline, struct packet *packet,
                          struct error *error)
{
    int result = receive(connection, JDWP_HEADER_SIZE, deadline, &packet->data, error);
    if (result < 0)
        return result;
    if (!jdwp_take_header(&packet->data, INT32_MAX, &packet->header))
        return connection_damaged(connection, "packet", error);
    result = receive(connection, packet->header.length, deadline, &packet->data, error);
    if (result < 0)
        return result;
    cursor_take(&packet->data, JDWP_HEADER_SIZE);
    connection->consumed += packet->header.length;
    return 0;
}

static int shake_hands(struct connection *connection, struct error *error)
{
    uint64_t deadline = clock_now(CLOCK_MONOTONIC) + CONNECTION_PATIENCE;
    struct cursor echo;
    int result = send_all(connection, JDWP_HANDSHAKE, JDWP_HANDSHAKE_SIZE, deadline, error);
    if (result >= 0)
        result = receive(connection, JDWP_HANDSHAKE_SIZE, deadline, &echo, error);
    if (result == -ECONNRESET)
        return error_set(error, ECONNREFUSED,
                         "%s hung up at once: it does not admit this user or address, has no such "
                         "process, or does not speak JDWP",
                         connection->peer);
    if (result < 0)
        return result;
    if (memcmp(echo.data, JDWP_HANDSHAKE, JDWP_HANDSHAKE_SIZE) != 0)
        return error_set(error, EPROTO, "%s does not speak JDWP", connection->peer);
    connection->consumed = JDWP_HANDSHAKE_SIZE;
    return 0;
}

int connection_open(int fd, const char *peer, struct connection **out, struct error *error)
{
    struct connection *connection = malloc(sizeof *connection);
    if (!connection) {
        close(fd);
        return error_no_memory(error);
    }
    *connection = (struct connection){.fd = fd, .peer = strdup(peer), .next_id = FIRST_ID};
    int result = connection->peer ? shake_hands(connection, error) : error_no_memory(error);
    if (result < 0)
        connection_free(connection);
    else
        *out = connection;
    return result;
}

void connection_free(struct connection *connection)
{
    if (!connection)
        return;
    close(connection->fd);
    buffer_free(&connection->input);
    free(connection->peer);
    free(connection);
}

int connection_fd(const struct connection *connection)
{
    return connection->fd;
}

void connection_set_patience(struct connection *connection, uint64_t patience)
{
    connection->patience = patience;
}

void connection_on_event(struct connection *connection, event_listener *listener, void *context)
{
    connection->listener = listener;
    connection->context = context;
}

/* Returns whether the packet was an event. */
static bool deliver(const struct connection *connection, struct packet *packet)
{
    struct ddm_chunk event;
    if (!ddm_is_command(&packet->header) || !ddm_take_chunk(&packet->data, &event))
        return false;
    if (connection->listener)
        connection->listener(connection->context, &event);
    return true;
}

int connection_wait(struct connection *connection, uint64_t deadline, struct error *error)
{
    struct packet packet;
    int result;
    do
        result = receive_packet(connection, deadline, &packet, error);
    while (result == 0 && !deliver(connection, &packet));
    return result;
}

static int read_reply(const struct connection *connection, const char *type, struct packet *packet,
                      struct ddm_chunk *reply, struct error *error)
{
    if (packet->header.error)
        return error_set(error, EPROTO, "%s does not speak DDM: it answers %s with JDWP error %u",
                         connection->peer, type, packet->header.error);
    if (cursor_left(&packet->data) && !ddm_take_chunk(&packet->data, reply))
        return connection_damaged(connection, "reply", error);
    if (!ddm_is(reply, "FAIL"))
        return 0;
    struct cursor payload = reply->payload;
    char *message = ddm_take_failure(&payload);
    error_describe(error, "%s", message && *message ? message : "the request failed");
    free(message);
    return -EREMOTEIO;
}

int connection_ask(struct connection *connection, const char *type, const struct buffer *payload,
                   struct ddm_chunk *reply, struct error *error)
{
    *reply = (struct ddm_chunk){0};
    uint64_t patience = connection->patience;
    uint64_t deadline = patience ? clock_now(CLOCK_MONOTONIC) + patience : NO_DEADLINE;
    uint32_t id = connection->next_id++;
    struct buffer request = {0};
    ddm_begin(&request, id, false, type);
    if (payload)
        buffer_put(&request, payload->data, payload->size);
    ddm_end(&request, 0);
    int result = request.failed || (payload && payload->failed)
                     ? error_no_memory(error)
                     : send_all(connection, request.data, request.size, deadline, error);
    buffer_free(&request);

    struct packet packet;
    while (result == 0 && (result = receive_packet(connection, deadline, &packet, error)) == 0) {
        if (packet.header.is_reply && packet.header.id == id)
            return read_reply(connection, type, &packet, reply, error);
        deliver(connection, &packet);
    }
    return result;
}

int connection_ask_u8(struct connection *connection, const char *type, uint8_t value,
                      struct ddm_chunk *reply, struct error *error)
{
    const struct buffer payload = {.data = &value, .size = sizeof value};
    return connection_ask(connection, type, &payload, reply, error);
}

int connection_ask_u32(struct connection *connection, const char *type, uint32_t value,
                       struct ddm_chunk *reply, struct error *error)
{
    value = htobe32(value);
    const struct buffer payload = {.data = (uint8_t *)&value, .size = sizeof value};
    return connection_ask(connection, type, &payload, reply, error);
}
