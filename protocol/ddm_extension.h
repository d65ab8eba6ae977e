/* heapwire's own chunks, for what DDM lacks. In their requests, an empty string means the default.
 */
#pragma once

#include "protocol/ddm.h"

/* FEAT lists it if the server has the chunks below. */
#define DDM_EXTENSION_FEATURE "heapwire-1"

/* Request: u4 pid. The session turns to that process. Empty reply. */
#define DDM_SELECT "HWSE"
/* Request: struct ddm_profile_request. Reply: a profile in its compact encoding. */
#define DDM_PROFILE "HWPR"
/* Request: struct ddm_dump_request. An HPROF file comes in DDM_PIECE events. Empty reply. */
#define DDM_DUMP "HWHD"
/* Event: the next bytes of a long answer. */
#define DDM_PIECE "HWPC"
/* Request: struct ddm_sampling_request. Empty reply. */
#define DDM_SAMPLING "HWSA"

/* The fields below are in wire order; a bool is a u1. A `take` fails through the cursor, and the
 * caller frees the strings that it yields, which are NULL where empty. */

struct ddm_profile_request {
    uint32_t parts;
    uint32_t thread;
    char *heap;
    char *site;
};
void ddm_put_profile_request(struct buffer *buffer, const struct ddm_profile_request *request);
struct ddm_profile_request ddm_take_profile_request(struct cursor *cursor);

struct ddm_dump_request {
    bool android;
    bool contents;
    char *heap;
};
void ddm_put_dump_request(struct buffer *buffer, const struct ddm_dump_request *request);
struct ddm_dump_request ddm_take_dump_request(struct cursor *cursor);

#define DDM_MAX_INTERVAL (UINT64_C(1) << 40)
#define DDM_KEEP_MODE UINT8_MAX
#define DDM_KEEP_CAPACITY UINT32_MAX

struct ddm_sampling_request {
    uint8_t mode;      /* 0 exact, 1 sampled, 2 off */
    uint64_t interval; /* 0 keeps it */
    bool reset_statistics;
    uint32_t recent_garbage; /* the lists' capacities */
    uint32_t frequent_garbage;
    char *heap;
};
void ddm_put_sampling_request(struct buffer *buffer, const struct ddm_sampling_request *request);
struct ddm_sampling_request ddm_take_sampling_request(struct cursor *cursor);
