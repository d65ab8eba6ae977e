/* The messages between an adb server and a device. A header is six little-endian words: command,
 * two arguments, payload size, checksum, and the command with its bits flipped. */
#pragma once

#include "protocol/bytes.h"

enum {
    ADB_HEADER_SIZE = 24,
    ADB_VERSION = 0x01000001, /* the first to do without checksums */
};

enum adb_command {
    ADB_CONNECT = 0x4e584e43, /* CNXN: version, largest payload; a banner */
    /* In the rest, the arguments are the sender's and the receiver's id for a stream. */
    ADB_OPEN = 0x4e45504f,  /* the name of a service */
    ADB_WRITE = 0x45545257, /* bytes; the next must wait for OKAY */
    ADB_OKAY = 0x59414b4f,
    ADB_CLOSE = 0x45534c43,
};

struct adb_header {
    uint32_t command;
    uint32_t first, second;
    uint32_t size;
    uint32_t checksum; /* only peers older than ADB_VERSION check it */
};

/* False if the header is cut short or damaged, or its payload is larger than `limit`. */
bool adb_take_header(struct cursor *cursor, uint32_t limit, struct adb_header *out);
void adb_format_header(const struct adb_header *header, uint8_t out[ADB_HEADER_SIZE]);
uint32_t adb_checksum(const uint8_t *payload, size_t size);

/* Appends what track-jdwp sends for a list of lines: their size in four hex digits, then as many
 * whole lines as that can count. */
void adb_put_counted_lines(struct buffer *buffer, const char *lines, size_t size);
