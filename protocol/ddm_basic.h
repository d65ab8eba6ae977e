/* The payloads of HELO, FEAT, APNM, FAIL and HPIF. A `take` fails through the cursor, and the
 * caller frees the strings that it yields. */
#pragma once

#include "protocol/ddm.h"

enum {
    DDM_VERSION = 1
};

struct ddm_hello {
    uint32_t version;
    uint32_t pid;
    char *vm;
    char *name;
};
void ddm_put_hello(struct buffer *buffer, uint32_t pid, const char *vm, const char *name);
struct ddm_hello ddm_take_hello(struct cursor *cursor);

/* u4 count, then that many strings. */
void ddm_put_features(struct buffer *buffer, const char *const *features, size_t count);
bool ddm_has_feature(struct cursor features, const char *feature);

/* The name, then fields that only Android needs. */
void ddm_put_app_name(struct buffer *buffer, const char *name);

/* u4 code, then the message. */
void ddm_put_failure(struct buffer *buffer, const char *message);
char *ddm_take_failure(struct cursor *cursor);

enum ddm_when {
    DDM_NEVER,
    DDM_NOW,
    DDM_NEXT_COLLECTION,
    DDM_EVERY_COLLECTION,
};

/* u4 id, u8 time, u1 reason, then the four figures. */
struct ddm_heap_info {
    uint64_t time; /* Unix time in milliseconds */
    uint32_t id;
    uint8_t reason; /* enum ddm_when */
    uint32_t maximum_size, size, allocated_bytes, allocated_objects;
};
/* u4 count, then that many heaps. */
void ddm_put_heap_infos(struct buffer *buffer, const struct ddm_heap_info *heaps, size_t count);
struct ddm_heap_info ddm_take_heap_info(struct cursor *cursor);
