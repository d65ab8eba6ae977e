#include "protocol/ddm_basic.h"

#include <stdlib.h>

enum {
    ANDROID_USER = 0,
    FAILURE_CODE = 1,
};

/* u4 version, u4 pid, the lengths of both strings, both strings' chars; then, optionally, u4 user,
 * string ABI, string VM flags, u1 native debugging, string package. */
void ddm_put_hello(struct buffer *buffer, uint32_t pid, const char *vm, const char *name)
{
    buffer_u32(buffer, DDM_VERSION);
    buffer_u32(buffer, pid);
    size_t lengths = buffer->size;
    buffer_u64(buffer, 0);
    buffer_set_u32(buffer, lengths, ddm_put_chars(buffer, vm));
    buffer_set_u32(buffer, lengths + 4, ddm_put_chars(buffer, name));
    buffer_u32(buffer, ANDROID_USER);
    ddm_put_string(buffer, "64-bit (x86_64)");
    ddm_put_string(buffer, "");
    buffer_u8(buffer, false);
    ddm_put_string(buffer, name);
}

struct ddm_hello ddm_take_hello(struct cursor *cursor)
{
    struct ddm_hello hello;
    hello.version = cursor_u32(cursor);
    hello.pid = cursor_u32(cursor);
    uint32_t vm_length = cursor_u32(cursor);
    uint32_t name_length = cursor_u32(cursor);
    hello.vm = ddm_take_chars(cursor, vm_length);
    hello.name = ddm_take_chars(cursor, name_length);
    return hello;
}

void ddm_put_features(struct buffer *buffer, const char *const *features, size_t count)
{
    buffer_u32(buffer, count);
    for (size_t i = 0; i < count; i++)
        ddm_put_string(buffer, features[i]);
}

bool ddm_has_feature(struct cursor features, const char *feature)
{
    bool found = false;
    for (uint32_t left = cursor_u32(&features); left && !found && !features.failed; left--) {
        char *name = ddm_take_string(&features);
        found = name && strcmp(name, feature) == 0;
        free(name);
    }
    return found;
}

void ddm_put_app_name(struct buffer *buffer, const char *name)
{
    ddm_put_string(buffer, name);
    buffer_u32(buffer, ANDROID_USER);
    ddm_put_string(buffer, name); /* as the package */
}

void ddm_put_failure(struct buffer *buffer, const char *message)
{
    buffer_u32(buffer, FAILURE_CODE);
    ddm_put_string(buffer, message);
}

char *ddm_take_failure(struct cursor *cursor)
{
    cursor_u32(cursor);
    return ddm_take_string(cursor);
}

void ddm_put_heap_infos(struct buffer *buffer, const struct ddm_heap_info *heaps, size_t count)
{
    buffer_u32(buffer, count);
    for (const struct ddm_heap_info *heap = heaps; heap < heaps + count; heap++) {
        buffer_u32(buffer, heap->id);
        buffer_u64(buffer, heap->time);
        buffer_u8(buffer, heap->reason);
        buffer_u32(buffer, heap->maximum_size);
        buffer_u32(buffer, heap->size);
        buffer_u32(buffer, heap->allocated_bytes);
        buffer_u32(buffer, heap->allocated_objects);
    }
}

struct ddm_heap_info ddm_take_heap_info(struct cursor *cursor)
{
    struct ddm_heap_info heap;
    heap.id = cursor_u32(cursor);
    heap.time = cursor_u64(cursor);
    heap.reason = cursor_u8(cursor);
    heap.maximum_size = cursor_u32(cursor);
    heap.size = cursor_u32(cursor);
    heap.allocated_bytes = cursor_u32(cursor);
    heap.allocated_objects = cursor_u32(cursor);
    return heap;
}
