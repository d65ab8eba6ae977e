#include "adb/stream.h"

#include "base/vec.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/socket.h>
#include <unistd.h>

struct stream {
    struct channel *channel;
    uint32_t id, peer_id;
    struct service service;
    size_t text_sent;
    bool awaiting_okay;

    /* Of a relay. */
    struct event *readable, *writable;
    struct buffer undelivered; /* the peer's last write, until the process has taken it all */
    size_t delivered;
};

void channel_send(struct channel *channel, struct adb_header header, const void *payload)
{
    uint8_t bytes[ADB_HEADER_SIZE];
    header.checksum = channel->checksums ? adb_checksum(payload, header.size) : 0;
    adb_format_header(&header, bytes);
    if (bufferevent_write(channel->connection, bytes, sizeof bytes) < 0 ||
        (header.size && bufferevent_write(channel->connection, payload, header.size) < 0)) {
        channel->failed = true;
        bufferevent_trigger_event(channel->connection, BEV_EVENT_ERROR, BEV_TRIG_DEFER_CALLBACKS);
    }
}

static void send_message(struct stream *stream, enum adb_command command, const void *payload,
                         size_t size)
{
    channel_send(stream->channel,
                 (struct adb_header){command, stream->id, stream->peer_id, .size = size}, payload);
    stream->awaiting_okay |= command == ADB_WRITE;
}

static void free_stream(struct stream *stream)
{
    stream->channel->streams[stream->id % MAX_STREAMS] = NULL;
    if (stream->readable)
        event_free(stream->readable);
    if (stream->writable)
        event_free(stream->writable);
    if (stream->service.fd >= 0)
        close(stream->service.fd);
    buffer_free(&stream->service.text);
    buffer_free(&stream->undelivered);
    free(stream);
}

static void end_stream(struct stream *stream)
{
    send_message(stream, ADB_CLOSE, NULL, 0);
    free_stream(stream);
}

/* Takes the next step towards the peer, now that it is ready for one. */
static void advance(struct stream *stream)
{
    const struct buffer *text = &stream->service.text;
    size_t size = MIN(text->size - stream->text_sent, stream->channel->payload_limit);
    if (size) {
        send_message(stream, ADB_WRITE, text->data + stream->text_sent, size);
        stream->text_sent += size;
    } else if (stream->service.kind == SERVICE_ANSWER ||
               (stream->readable && event_add(stream->readable, NULL) < 0)) {
        end_stream(stream);
    }
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct stream *stream = context;
    uint8_t bytes[MAX_PAYLOAD];
    ssize_t size = recv(fd, bytes, stream->channel->payload_limit, 0);
    if (size > 0)
        send_message(stream, ADB_WRITE, bytes, size);
    else if (size < 0 && errno == EAGAIN)
        advance(stream);
    else
        end_stream(stream);
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    (void)what;
    struct stream *stream = context;
    struct buffer *undelivered = &stream->undelivered;
    size_t left = undelivered->size - stream->delivered;
    ssize_t size = send(fd, undelivered->data + stream->delivered, left, MSG_NOSIGNAL);
    /* If the process has gone, its last words are still to be read, and that ends the stream. */
    stream->delivered += size >= 0 ? (size_t)size : errno == EAGAIN ? 0 : left;
    if (stream->delivered == undelivered->size) {
        buffer_free(undelivered);
        stream->delivered = 0;
        send_message(stream, ADB_OKAY, NULL, 0);
    } else if (event_add(stream->writable, NULL) < 0) {
        end_stream(stream);
    }
}

/* 0 if every place is taken. */
static uint32_t unused_id(struct channel *channel)
{
    for (int tries = 0; tries <= MAX_STREAMS; tries++) {
        uint32_t id = ++channel->last_id;
        if (id && !channel->streams[id % MAX_STREAMS])
            return id;
    }
    return 0;
}

static struct stream *new_stream(struct channel *channel, uint32_t peer_id,
                                 const char *service_name)
{
    uint32_t id = unused_id(channel);
    struct stream *stream = id ? malloc(sizeof *stream) : NULL;
    if (!stream)
        return NULL;
    *stream = (struct stream){channel, id, peer_id, .service = service_open(service_name)};
    channel->streams[id % MAX_STREAMS] = stream;

    bool usable = stream->service.kind != SERVICE_REFUSED && !stream->service.text.failed;
    if (stream->service.kind == SERVICE_RELAY) {
        struct event_base *base = bufferevent_get_base(channel->connection);
        stream->readable = event_new(base, stream->service.fd, EV_READ, on_readable, stream);
        stream->writable = event_new(base, stream->service.fd, EV_WRITE, on_writable, stream);
        usable = stream->readable && stream->writable;
    }
    if (usable)
        return stream;
    free_stream(stream);
    return NULL;
}

void stream_open(struct channel *channel, uint32_t peer_id, const char *service_name)
{
    struct stream *stream = new_stream(channel, peer_id, service_name);
    if (!stream) {
        channel_send(channel, (struct adb_header){ADB_CLOSE, .second = peer_id}, NULL);
        return;
    }
    send_message(stream, ADB_OKAY, NULL, 0);
    advance(stream);
}

static struct stream *find_stream(struct channel *channel, const struct adb_header *header)
{
    struct stream *stream = channel->streams[header->second % MAX_STREAMS];
    return stream && stream->id == header->second ? stream : NULL;
}

void stream_write(struct channel *channel, const struct adb_header *header, const uint8_t *bytes)
{
    struct stream *stream = find_stream(channel, header);
    if (!stream)
        return;
    if (stream->undelivered.size) {
        channel->failed = true;
    } else if (!stream->writable || !header->size) {
        send_message(stream, ADB_OKAY, NULL, 0);
    } else {
        buffer_put(&stream->undelivered, bytes, header->size);
        if (stream->undelivered.failed)
            end_stream(stream);
        else
            on_writable(stream->service.fd, EV_WRITE, stream);
    }
}

void stream_acknowledge(struct channel *channel, const struct adb_header *header)
{
    struct stream *stream = find_stream(channel, header);
    if (stream && stream->awaiting_okay) {
        stream->awaiting_okay = false;
        advance(stream);
    }
}

void stream_close(struct channel *channel, const struct adb_header *header)
{
    struct stream *stream = find_stream(channel, header);
    if (stream)
        free_stream(stream);
}

/* A tracker that is behind is skipped, and gets the then latest list once it has caught up. */
void streams_announce(struct channel *channel, const struct buffer *processes)
{
    for (size_t i = 0; i < MAX_STREAMS; i++) {
        struct stream *stream = channel->streams[i];
        if (!stream || stream->service.kind != SERVICE_TRACKER || stream->awaiting_okay)
            continue;
        struct buffer *text = &stream->service.text;
        if (text->size == processes->size && memcmp(text->data, processes->data, text->size) == 0)
            continue;
        stream->text_sent = text->size = 0;
        buffer_put(text, processes->data, processes->size);
        if (text->failed)
            end_stream(stream);
        else
            advance(stream);
    }
}

void streams_free(struct channel *channel)
{
    for (size_t i = 0; i < MAX_STREAMS; i++) {
        if (channel->streams[i])
            free_stream(channel->streams[i]);
    }
}
