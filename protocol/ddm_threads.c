#include "protocol/ddm_threads.h"

#include <stdlib.h>

enum {
    LIST_HEADER_SIZE = 4,
    THREAD_SIZE = 18,
};

void ddm_put_thread_name(struct buffer *buffer, uint32_t id, const char *name)
{
    buffer_u32(buffer, id);
    ddm_put_string(buffer, name);
}

char *ddm_take_thread_name(struct cursor *cursor, uint32_t *id)
{
    *id = cursor_u32(cursor);
    return ddm_take_string(cursor);
}

enum ddm_thread_status ddm_thread_status(char state)
{
    switch (state) {
    case 'R':
        return DDM_THREAD_RUNNING;
    case 'D':
    case 'T':
    case 't':
        return DDM_THREAD_MONITOR;
    case 'Z':
    case 'X':
    case '\0':
        return DDM_THREAD_ZOMBIE;
    default:
        return DDM_THREAD_WAIT;
    }
}

void ddm_put_thread_list(struct buffer *buffer, uint16_t count)
{
    buffer_u8(buffer, LIST_HEADER_SIZE);
    buffer_u8(buffer, THREAD_SIZE);
    buffer_u16(buffer, count);
}

void ddm_put_thread(struct buffer *buffer, const struct ddm_thread *thread)
{
    buffer_u32(buffer, thread->id);
    buffer_u8(buffer, thread->status);
    buffer_u32(buffer, thread->tid);
    buffer_u32(buffer, thread->user_ticks);
    buffer_u32(buffer, thread->system_ticks);
    buffer_u8(buffer, thread->daemon);
}

/* A stated size below the known one wraps around, and so fails the cursor. */
static void skip_unknown_fields(struct cursor *cursor, size_t stated_size, size_t known_size)
{
    cursor_take(cursor, stated_size - known_size);
}

struct ddm_thread_list ddm_take_thread_list(struct cursor *cursor)
{
    struct ddm_thread_list list;
    uint8_t header_size = cursor_u8(cursor);
    list.entry_size = cursor_u8(cursor);
    list.count = cursor_u16(cursor);
    skip_unknown_fields(cursor, header_size, LIST_HEADER_SIZE);
    return list;
}

struct ddm_thread ddm_take_thread(struct cursor *cursor, const struct ddm_thread_list *list)
{
    struct ddm_thread thread;
    thread.id = cursor_u32(cursor);
    thread.status = cursor_u8(cursor);
    thread.tid = cursor_u32(cursor);
    thread.user_ticks = cursor_u32(cursor);
    thread.system_ticks = cursor_u32(cursor);
    thread.daemon = cursor_u8(cursor);
    skip_unknown_fields(cursor, list->entry_size, THREAD_SIZE);
    return thread;
}

void ddm_put_stack(struct buffer *buffer, struct ddm_stack stack)
{
    buffer_u32(buffer, 0);
    buffer_u32(buffer, stack.thread);
    buffer_u32(buffer, stack.depth);
}

void ddm_put_stack_frame(struct buffer *buffer, const struct ddm_frame *frame)
{
    ddm_put_string(buffer, frame->class_name);
    ddm_put_string(buffer, frame->method);
    ddm_put_string(buffer, frame->file);
    buffer_u32(buffer, (uint32_t)frame->line);
}

struct ddm_stack ddm_take_stack(struct cursor *cursor)
{
    struct ddm_stack stack;
    cursor_u32(cursor);
    stack.thread = cursor_u32(cursor);
    stack.depth = cursor_u32(cursor);
    return stack;
}

struct ddm_stack_frame ddm_take_stack_frame(struct cursor *cursor)
{
    struct ddm_stack_frame frame;
    frame.class_name = ddm_take_string(cursor);
    frame.method = ddm_take_string(cursor);
    frame.file = ddm_take_string(cursor);
    frame.line = (int32_t)cursor_u32(cursor);
    return frame;
}

void ddm_stack_frame_free(struct ddm_stack_frame *frame)
{
    free(frame->class_name);
    free(frame->method);
    free(frame->file);
}
