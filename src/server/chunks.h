/* The table that says who answers each request. */
#pragma once

#include "server/exchange.h"

struct chunk_row {
    const char *type;
    exchange_handler *handler;
    uint32_t least_size; /* of the payload */
    bool on_worker;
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
/* thread_chunks.c */
exchange_handler handle_thread_events, handle_thread_states, handle_thread_stack;
/* heap_map.c */
exchange_handler handle_managed_map, handle_native_map;
/* native_heap.c */
exchange_handler handle_native_heap;
/* plain_commands.c */
exchange_handler handle_plain_command;
/* dump_chunks.c */
exchange_handler handle_dump_stream, handle_dump_to_file, handle_dump;
