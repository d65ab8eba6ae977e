#include "server/chunks.h"

#include "protocol/ddm_extension.h"

/* Never FAIL: ddmlib would ask again without end. */
static int say_not_profiling(struct exchange *exchange)
{
    buffer_u8(exchange_reply(exchange, "MPRQ"), 0);
    return 0;
}

static int refuse_profiling(struct exchange *exchange)
{
    return error_set(&exchange->error, ENOTSUP, "heapwire does not profile methods");
}

static int refuse_exit(struct exchange *exchange)
{
    return error_set(&exchange->error, EPERM, "heapwire never ends a process");
}

static const struct chunk_row plain_command = {.on_worker = true, .handler = handle_plain_command};

static const struct chunk_row rows[] = {
    {"HELO", .least_size = 4, .handler = handle_hello},
    {"FEAT", .handler = handle_features, .needs_no_process = true},
    {"EXIT", .handler = refuse_exit},

    {"THEN", .least_size = 1, .on_worker = true, .handler = handle_thread_events},
    {"THST", .on_worker = true, .handler = handle_thread_states},
    {"STKL", .least_size = 4, .on_worker = true, .handler = handle_thread_stack},

    {"HPIF", .least_size = 1, .handler = handle_heap_info},
    {"HPGC", .on_worker = true, .handler = handle_collect},
    {"HPSG", .least_size = 2, .handler = handle_managed_map},
    {"NHSG", .least_size = 2, .handler = handle_native_map},
    {"NHGT", .on_worker = true, .handler = handle_native_heap},

    {"REAE", .least_size = 1, .handler = handle_recent_enable},
    {"REAQ", .handler = handle_recent_query},
    {"REAL", .on_worker = true, .handler = handle_recent_list},

    {"HPDS", .on_worker = true, .handler = handle_dump_stream},
    {"HPDU", .handler = handle_dump_to_file},

    {"MPRQ", .handler = say_not_profiling},
    {"MPRS", .handler = refuse_profiling},
    {"MPRE", .handler = refuse_profiling},
    {"MPSS", .handler = refuse_profiling},
    {"MPSE", .handler = refuse_profiling},
    {"SPSS", .handler = refuse_profiling},
    {"SPSE", .handler = refuse_profiling},

    {DDM_SELECT, .least_size = 4, .handler = handle_select, .needs_no_process = true},
    {DDM_PROFILE, .least_size = 16, .on_worker = true, .handler = handle_profile},
    {DDM_DUMP, .least_size = 6, .on_worker = true, .handler = handle_dump},
    {DDM_SAMPLING, .least_size = 22, .handler = handle_sampling},
};

const struct chunk_row *chunks_route(const struct jdwp_header *header, struct cursor *data,
                                     struct error *error)
{
    if (!ddm_is_command(header))
        return &plain_command;
    struct ddm_chunk chunk;
    if (!ddm_take_chunk(data, &chunk)) {
        error_describe(error, "the chunk is longer than its packet");
        return NULL;
    }
    *data = chunk.payload;
    for (const struct chunk_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!ddm_is(&chunk, row->type))
            continue;
        if (data->size >= row->least_size)
            return row;
        error_describe(error, "%s is too short: its payload has %zu bytes and needs %u", chunk.type,
                       data->size, row->least_size);
        return NULL;
    }
    error_describe(error, "%s is not a chunk that heapwire answers", chunk.type);
    return NULL;
}
