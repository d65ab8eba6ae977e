/* JDWP's handshake and packet header:
 *     u4 length, header included;  u4 id;  u1 flags, 0x80 in a reply;
 *     u1 command set and u1 command, or in a reply u2 error code. */
#pragma once

#include "protocol/bytes.h"

#define JDWP_HANDSHAKE "JDWP-Handshake"

enum {
    JDWP_HANDSHAKE_SIZE = sizeof JDWP_HANDSHAKE - 1,
    JDWP_HEADER_SIZE = 11,
    JDWP_MAX_REQUEST = 64 * 1024,
    JDWP_MAX_PACKET = 512 * 1024 * 1024, /* the most that ddmlib can receive */
};

enum jdwp_error {
    JDWP_OK = 0,
    JDWP_INVALID_THREAD = 10,
    JDWP_INVALID_THREAD_GROUP = 11,
    JDWP_THREAD_NOT_SUSPENDED = 13,
    JDWP_INVALID_OBJECT = 20,
    JDWP_INVALID_CLASS = 21,
    JDWP_NOT_IMPLEMENTED = 99,
    JDWP_ILLEGAL_ARGUMENT = 103,
    JDWP_INTERNAL = 113,
};

struct jdwp_header {
    uint32_t length;
    uint32_t id;
    bool is_reply;
    uint8_t command_set, command; /* of a command */
    uint16_t error;               /* of a reply */
};

/* False if the header is cut short, or its length is below its own size or above `limit`. */
bool jdwp_take_header(struct cursor *cursor, uint32_t limit, struct jdwp_header *out);

/* Appends a header and returns where it starts. Append the data, then let jdwp_end set the
 * length. */
size_t jdwp_begin(struct buffer *buffer, const struct jdwp_header *header);
void jdwp_end(struct buffer *buffer, size_t start);

/* A string of plain JDWP: u4 byte count, UTF-8. */
void jdwp_put_string(struct buffer *buffer, const char *text);
