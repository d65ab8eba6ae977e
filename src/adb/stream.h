/* One stream of a transport, with adb's flow control: a write in either direction waits until the
 * one before is acknowledged. So a stream holds one message at most, and a slow one delays no
 * other.
 */
#pragma once

#include "adb/services.h"
#include "protocol/adb.h"

#include <event2/bufferevent.h>

enum {
    MAX_STREAMS = 4096,
    MAX_PAYLOAD = 256 * 1024,
};

/* What the streams of one transport share. */
struct channel {
    struct bufferevent *connection;
    uint32_t payload_limit; /* as agreed; 0 until then */
    bool checksums;
    bool failed; /* the peer broke the rules or memory ran out: the connection must end */
    uint32_t last_id;
    struct stream *streams[MAX_STREAMS]; /* each at its id modulo MAX_STREAMS */
};

void channel_send(struct channel *channel, struct adb_header header, const void *payload);

/* These take the peer's messages. Unknown ids are ignored: they may have just been closed. */
void stream_open(struct channel *channel, uint32_t peer_id, const char *service_name);
void stream_write(struct channel *channel, const struct adb_header *header, const uint8_t *bytes);
void stream_acknowledge(struct channel *channel, const struct adb_header *header);
void stream_close(struct channel *channel, const struct adb_header *header);

void streams_announce(struct channel *channel, const struct buffer *processes);
void streams_free(struct channel *channel);
