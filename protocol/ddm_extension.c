#include "protocol/ddm_extension.h"

#include <stdlib.h>

static void put_optional(struct buffer *buffer, const char *text)
{
    ddm_put_string(buffer, text ? text : "");
}

static char *take_optional(struct cursor *cursor)
{
    uint32_t count = cursor_u32(cursor);
    return count ? ddm_take_chars(cursor, count) : NULL;
}

void ddm_put_profile_request(struct buffer *buffer, const struct ddm_profile_request *request)
{
    buffer_u32(buffer, request->parts);
    buffer_u32(buffer, request->thread);
    put_optional(buffer, request->heap);
    put_optional(buffer, request->site);
}

struct ddm_profile_request ddm_take_profile_request(struct cursor *cursor)
{
    struct ddm_profile_request request;
    request.parts = cursor_u32(cursor);
    request.thread = cursor_u32(cursor);
    request.heap = take_optional(cursor);
    request.site = take_optional(cursor);
    return request;
}

void ddm_put_dump_request(struct buffer *buffer, const struct ddm_dump_request *request)
{
    buffer_u8(buffer, request->android);
    buffer_u8(buffer, request->contents);
    put_optional(buffer, request->heap);
}

struct ddm_dump_request ddm_take_dump_request(struct cursor *cursor)
{
    struct ddm_dump_request request;
    request.android = cursor_u8(cursor);
    request.contents = cursor_u8(cursor);
    request.heap = take_optional(cursor);
    return request;
}

void ddm_put_sampling_request(struct buffer *buffer, const struct ddm_sampling_request *request)
{
    buffer_u8(buffer, request->mode);
    buffer_u64(buffer, request->interval);
    buffer_u8(buffer, request->reset_statistics);
    buffer_u32(buffer, request->recent_garbage);
    buffer_u32(buffer, request->frequent_garbage);
    put_optional(buffer, request->heap);
}

struct ddm_sampling_request ddm_take_sampling_request(struct cursor *cursor)
{
    struct ddm_sampling_request request;
    request.mode = cursor_u8(cursor);
    request.interval = cursor_u64(cursor);
    request.reset_statistics = cursor_u8(cursor);
    request.recent_garbage = cursor_u32(cursor);
    request.frequent_garbage = cursor_u32(cursor);
    request.heap = take_optional(cursor);
    return request;
}
