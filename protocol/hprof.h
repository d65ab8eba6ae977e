/* Writes the records of an HPROF heap dump, or only counts their bytes. Integers are big-endian.
 * A function whose name ends in _start leaves the rest of its record to the caller. */
#pragma once

#include "protocol/bytes.h"

struct hprof_writer {
    struct buffer *out; /* NULL while counting */
    uint64_t size;      /* so far */
    unsigned id_size;   /* 8 in version 1.0.2; 4 in Android's 1.0.3 */
};

enum hprof_type {
    HPROF_OBJECT = 2,
    HPROF_BOOLEAN = 4,
    HPROF_BYTE = 8,
    HPROF_INT = 10,
    HPROF_LONG = 11,
};

enum hprof_root {
    HPROF_ROOT_JNI_GLOBAL = 0x01,
    HPROF_ROOT_NATIVE_STACK = 0x04,
    HPROF_ROOT_STICKY_CLASS = 0x05,
    HPROF_ROOT_THREAD_BLOCK = 0x06,
    HPROF_ROOT_THREAD_OBJECT = 0x08,
    HPROF_ROOT_UNKNOWN = 0xFF,
};

enum {
    HPROF_NO_TRACE = 1, /* the serial of the empty stack trace, which the header defines */
    HPROF_NATIVE_LINE = -3,
};

/* Counts `size` bytes, and returns where to put them unless it is only counting. */
static inline uint8_t *hprof_room(struct hprof_writer *writer, size_t size)
{
    writer->size += size;
    return writer->out ? buffer_extend(writer->out, size) : NULL;
}

static inline uint8_t *hprof_store_u32(uint8_t *at, uint32_t value)
{
    value = htobe32(value);
    return mempcpy(at, &value, sizeof value);
}

static inline uint8_t *hprof_store_id(uint8_t *at, uint64_t id, unsigned id_size)
{
    if (id_size == sizeof(uint32_t))
        return hprof_store_u32(at, id);
    id = htobe64(id);
    return mempcpy(at, &id, sizeof id);
}

void hprof_id(struct hprof_writer *writer, uint64_t id);
void hprof_zeroes(struct hprof_writer *writer, size_t size);

/* Records. Each defines what later ones refer to. */

void hprof_header(struct hprof_writer *writer, uint64_t unix_milliseconds);
void hprof_string(struct hprof_writer *writer, uint64_t id, const char *text);
void hprof_load_class(struct hprof_writer *writer, uint32_t serial, uint64_t id, uint64_t name);

struct hprof_frame {
    uint64_t id, method, signature, file;
    uint32_t class_serial;
    int32_t line;
};
void hprof_frame(struct hprof_writer *writer, const struct hprof_frame *frame);
/* The frames' ids follow, innermost first. */
void hprof_trace_start(struct hprof_writer *writer, uint32_t serial, uint32_t frame_count);

/* Returns what hprof_segment_finish needs. A segment holds whole sub-records, at least one, of
 * which `unwritten` bytes may be still to come when it is finished. */
size_t hprof_segment_start(struct hprof_writer *writer);
void hprof_segment_finish(struct hprof_writer *writer, size_t start, uint64_t unwritten);
void hprof_end(struct hprof_writer *writer);

/* Sub-records of a segment. */

/* `thread` is the serial of an earlier thread object, for the kinds of root that have one. */
void hprof_root(struct hprof_writer *writer, enum hprof_root kind, uint64_t id, uint32_t thread);
void hprof_class_start(struct hprof_writer *writer, uint64_t id, uint64_t superclass,
                       uint32_t instance_size, uint16_t field_count);
void hprof_field(struct hprof_writer *writer, uint64_t name, enum hprof_type type);
void hprof_byte_array_start(struct hprof_writer *writer, uint64_t id, uint32_t trace,
                            uint32_t length);

/* An instance, whose fields take `body_size` bytes, or an array of that many bytes of ids. */
struct hprof_object {
    uint64_t id, class_id;
    uint32_t trace;
    uint32_t body_size;
    bool is_array;
};

static inline void hprof_object_start(struct hprof_writer *writer,
                                      const struct hprof_object *object)
{
    unsigned id_size = writer->id_size;
    uint8_t *at = hprof_room(writer, 1 + 2 * id_size + 2 * sizeof(uint32_t));
    if (!at)
        return;
    *at++ = object->is_array ? 0x22 : 0x21;
    at = hprof_store_u32(hprof_store_id(at, object->id, id_size), object->trace);
    if (object->is_array)
        hprof_store_id(hprof_store_u32(at, object->body_size / id_size), object->class_id, id_size);
    else
        hprof_store_u32(hprof_store_id(at, object->class_id, id_size), object->body_size);
}
