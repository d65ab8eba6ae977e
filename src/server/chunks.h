/* The table that says who answers each request. */
#pragma once

#include "server/exchange.h"

struct chunk_row {
    const char *type;
    uint32_t least_size; /* of the payload */
    bool on_worker;
    exchange_handler *handler;
    bool needs_no_process; /* else a session that has none yet waits for one */
};

/* Finds the row for a command, and narrows `data` to its chunk's payload if it has one.
 * NULL, with the reason, if the chunk is unknown or short. */
const struct chunk_row *chunks_route(const struct jdwp_header *header, struct cursor *data,
                                     struct error *error);

/* identity_chunks.c */
exchange_handler handle_hello, handle_features, handle_select, announce_name;
/* heap_chunks.c */
exchange_handler handle_heap_info, handle_collect, handle_profile, handle_sampling;
/* recent_chunks.c */
exchange_handler handle_recent_enable, handle_recent_query, handle_recent_list;
