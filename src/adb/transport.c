#include "adb/transport.h"

#include "adb/stream.h"
#include "base/vec.h"

#include <event2/buffer.h>
#include <stdio.h>

enum {
    OUTPUT_LIMIT = 4 * MAX_PAYLOAD, /* past it, a peer that does not read is not listened to */
    LONGEST_SERVICE_NAME = 128,     /* beyond that, only a shell command's arguments are cut off */
};

struct transport {
    LIST_ENTRY(transport) link;
    struct channel channel;
};

static void free_transport(struct transport *transport)
{
    LIST_REMOVE(transport, link);
    streams_free(&transport->channel);
    bufferevent_free(transport->channel.connection);
    free(transport);
}

static void answer_greeting(struct channel *channel, const struct adb_header *header)
{
    streams_free(channel);
    channel->payload_limit = MIN(header->second, MAX_PAYLOAD);
    channel->checksums = true; /* the peer cannot know the version before this message */
    const struct adb_header greeting = {ADB_CONNECT, ADB_VERSION, MAX_PAYLOAD,
                                        .size = strlen(ADB_BANNER)};
    channel_send(channel, greeting, ADB_BANNER);
    channel->checksums = header->first < ADB_VERSION;
}

static void open_service(struct channel *channel, const struct adb_header *header,
                         const uint8_t *payload)
{
    char name[LONGEST_SERVICE_NAME];
    snprintf(name, sizeof name, "%.*s", (int)header->size, (const char *)payload);
    stream_open(channel, header->first, name);
}

static void take_message(struct channel *channel, const struct adb_header *header,
                         const uint8_t *payload)
{
    uint32_t command =
        channel->payload_limit || header->command == ADB_CONNECT ? header->command : 0;
    if (command == ADB_CONNECT && header->second)
        answer_greeting(channel, header);
    else if (command == ADB_OPEN && header->first)
        open_service(channel, header, payload);
    else if (command == ADB_WRITE)
        stream_write(channel, header, payload);
    else if (command == ADB_OKAY)
        stream_acknowledge(channel, header);
    else if (command == ADB_CLOSE)
        stream_close(channel, header);
    else
        channel->failed = true;
}

/* False if no whole message has arrived, or it is broken. */
static bool take_next_message(struct channel *channel, struct evbuffer *input)
{
    const uint8_t *bytes = evbuffer_pullup(input, ADB_HEADER_SIZE);
    if (!bytes)
        return false;
    struct adb_header header;
    struct cursor cursor = cursor_over(bytes, ADB_HEADER_SIZE);
    channel->failed |= !adb_take_header(&cursor, MAX_PAYLOAD, &header);
    if (channel->failed || !(bytes = evbuffer_pullup(input, ADB_HEADER_SIZE + header.size)))
        return false;
    take_message(channel, &header, bytes + ADB_HEADER_SIZE);
    evbuffer_drain(input, ADB_HEADER_SIZE + header.size);
    return !channel->failed;
}

/* Runs when input arrives, and when the output has drained. */
static void on_progress(struct bufferevent *connection, void *context)
{
    struct transport *transport = context;
    struct evbuffer *output = bufferevent_get_output(connection);
    while (evbuffer_get_length(output) < OUTPUT_LIMIT &&
           take_next_message(&transport->channel, bufferevent_get_input(connection)))
        continue;
    if (transport->channel.failed)
        free_transport(transport);
    else if (evbuffer_get_length(output) < OUTPUT_LIMIT)
        bufferevent_enable(connection, EV_READ);
    else
        bufferevent_disable(connection, EV_READ);
}

static void on_end(struct bufferevent *connection, short what, void *context)
{
    (void)connection, (void)what;
    free_transport(context);
}

void transport_start(struct event_base *base, int fd, struct transport_list *list)
{
    struct transport *transport = calloc(1, sizeof *transport);
    struct bufferevent *connection =
        transport ? bufferevent_socket_new(base, fd, BEV_OPT_CLOSE_ON_FREE) : NULL;
    if (!connection) {
        free(transport);
        evutil_closesocket(fd);
        return;
    }
    transport->channel.connection = connection;
    LIST_INSERT_HEAD(list, transport, link);
    bufferevent_setcb(connection, on_progress, on_progress, on_end, transport);
    bufferevent_set_max_single_write(connection, OUTPUT_LIMIT);
    if (bufferevent_enable(connection, EV_READ) < 0)
        free_transport(transport);
}

void transports_close(struct transport_list *list)
{
    for (struct transport *transport = LIST_FIRST(list), *next; transport; transport = next) {
        next = LIST_NEXT(transport, link);
        free_transport(transport);
    }
}

void transports_announce(struct transport_list *list, const struct buffer *processes)
{
    for (struct transport *transport = LIST_FIRST(list); transport;
         transport = LIST_NEXT(transport, link))
        streams_announce(&transport->channel, processes);
}
