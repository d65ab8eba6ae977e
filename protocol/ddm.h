/* DDM's framing and strings. A DDM packet is JDWP command 199/1, or the reply to one, and holds
 * one chunk: four letters of type, u4 payload length, payload. A reply may also be empty. */
#pragma once

#include "protocol/jdwp.h"

enum {
    DDM_COMMAND_SET = 199,
    DDM_COMMAND = 1,
    DDM_TYPE_SIZE = 4,
    DDM_HEADERS_SIZE = JDWP_HEADER_SIZE + DDM_TYPE_SIZE + 4,
    DDM_MAX_PAYLOAD = JDWP_MAX_PACKET - DDM_HEADERS_SIZE,
};

struct ddm_chunk {
    char type[DDM_TYPE_SIZE + 1];
    struct cursor payload;
};

static inline bool ddm_is(const struct ddm_chunk *chunk, const char *type)
{
    return strcmp(chunk->type, type) == 0;
}

static inline bool ddm_is_command(const struct jdwp_header *header)
{
    return !header->is_reply && header->command_set == DDM_COMMAND_SET &&
           header->command == DDM_COMMAND;
}

/* Reads the chunk in a packet's data. False if it is cut short. */
bool ddm_take_chunk(struct cursor *data, struct ddm_chunk *out);

/* Appends the headers of a packet with one chunk and returns where they start. Append the payload,
 * then call ddm_end; or, if the payload is sent from elsewhere, ddm_set_payload_size. */
size_t ddm_begin(struct buffer *buffer, uint32_t id, bool is_reply, const char *type);
void ddm_end(struct buffer *buffer, size_t start);
void ddm_set_payload_size(struct buffer *buffer, size_t start, uint32_t size);

/* Java reads every field as signed. Returns at most `limit`, and sets *clamped if that cut it. */
static inline uint32_t ddm_clamp(uint64_t value, uint32_t limit, bool *clamped)
{
    *clamped |= value > limit;
    return value > limit ? limit : value;
}

/* A string is a u4 count of UTF-16 code units, then those units; "chars" are the units alone.
 * Our side of both is UTF-8, and whatever is malformed on either becomes U+FFFD. */
void ddm_put_string(struct buffer *buffer, const char *text);
uint32_t ddm_put_chars(struct buffer *buffer, const char *text); /* returns the count */
/* The caller frees the result. NULL, with the cursor failed, if it is cut short or memory ran
 * out. */
char *ddm_take_string(struct cursor *cursor);
char *ddm_take_chars(struct cursor *cursor, uint32_t count);

/* A call, in Java's terms. */
struct ddm_frame {
    const char *class_name, *method, *file;
    int32_t line; /* -1 if unknown, -2 in a native method */
};
