#include "protocol/hprof.h"

enum tag {
    TAG_STRING = 0x01,
    TAG_LOAD_CLASS = 0x02,
    TAG_FRAME = 0x04,
    TAG_TRACE = 0x05,
    TAG_SEGMENT = 0x1C,
    TAG_END = 0x2C,
    TAG_CLASS = 0x20,
    TAG_PRIMITIVE_ARRAY = 0x23,
};

enum {
    U2 = 2,
    U4 = 4,
    UNUSED_CLASS_IDS = 5, /* loader, signers, protection domain and two reserved */
};

static void put_bytes(struct hprof_writer *writer, const void *bytes, size_t size)
{
    uint8_t *room = hprof_room(writer, size);
    if (room)
        memcpy(room, bytes, size);
}

static void put_number(struct hprof_writer *writer, uint64_t value, size_t size)
{
    value = htobe64(value);
    put_bytes(writer, (uint8_t *)&value + sizeof value - size, size);
}

void hprof_id(struct hprof_writer *writer, uint64_t id)
{
    put_number(writer, id, writer->id_size);
}

void hprof_zeroes(struct hprof_writer *writer, size_t size)
{
    uint8_t *room = hprof_room(writer, size);
    if (room)
        memset(room, 0, size);
}

/* u1 tag, u4 microseconds since the header's time, u4 size of the body */
static void start_record(struct hprof_writer *writer, enum tag tag, uint32_t body_size)
{
    put_number(writer, tag, 1);
    put_number(writer, 0, U4);
    put_number(writer, body_size, U4);
}

void hprof_header(struct hprof_writer *writer, uint64_t unix_milliseconds)
{
    const char *version = writer->id_size == U4 ? "JAVA PROFILE 1.0.3" : "JAVA PROFILE 1.0.2";
    put_bytes(writer, version, strlen(version) + 1);
    put_number(writer, writer->id_size, U4);
    put_number(writer, unix_milliseconds, sizeof unix_milliseconds);
    hprof_trace_start(writer, HPROF_NO_TRACE, 0);
}

void hprof_string(struct hprof_writer *writer, uint64_t id, const char *text)
{
    start_record(writer, TAG_STRING, writer->id_size + strlen(text));
    hprof_id(writer, id);
    put_bytes(writer, text, strlen(text));
}

void hprof_load_class(struct hprof_writer *writer, uint32_t serial, uint64_t id, uint64_t name)
{
    start_record(writer, TAG_LOAD_CLASS, 2 * U4 + 2 * writer->id_size);
    put_number(writer, serial, U4);
    hprof_id(writer, id);
    put_number(writer, HPROF_NO_TRACE, U4);
    hprof_id(writer, name);
}

void hprof_frame(struct hprof_writer *writer, const struct hprof_frame *frame)
{
    start_record(writer, TAG_FRAME, 4 * writer->id_size + 2 * U4);
    hprof_id(writer, frame->id);
    hprof_id(writer, frame->method);
    hprof_id(writer, frame->signature);
    hprof_id(writer, frame->file);
    put_number(writer, frame->class_serial, U4);
    put_number(writer, (uint32_t)frame->line, U4);
}

void hprof_trace_start(struct hprof_writer *writer, uint32_t serial, uint32_t frame_count)
{
    start_record(writer, TAG_TRACE, 3 * U4 + frame_count * writer->id_size);
    put_number(writer, serial, U4);
    put_number(writer, 0, U4); /* the thread */
    put_number(writer, frame_count, U4);
}

size_t hprof_segment_start(struct hprof_writer *writer)
{
    start_record(writer, TAG_SEGMENT, 0);
    return writer->out ? writer->out->size : 0;
}

void hprof_segment_finish(struct hprof_writer *writer, size_t start, uint64_t unwritten)
{
    if (writer->out)
        buffer_set_u32(writer->out, start - U4, writer->out->size - start + unwritten);
}

void hprof_end(struct hprof_writer *writer)
{
    start_record(writer, TAG_END, 0);
}

void hprof_root(struct hprof_writer *writer, enum hprof_root kind, uint64_t id, uint32_t thread)
{
    put_number(writer, kind, 1);
    hprof_id(writer, id);
    if (kind == HPROF_ROOT_JNI_GLOBAL)
        hprof_id(writer, 0); /* the reference's own id */
    else if (kind != HPROF_ROOT_UNKNOWN && kind != HPROF_ROOT_STICKY_CLASS)
        put_number(writer, thread, U4);
    if (kind == HPROF_ROOT_THREAD_OBJECT)
        put_number(writer, HPROF_NO_TRACE, U4);
}

void hprof_class_start(struct hprof_writer *writer, uint64_t id, uint64_t superclass,
                       uint32_t instance_size, uint16_t field_count)
{
    put_number(writer, TAG_CLASS, 1);
    hprof_id(writer, id);
    put_number(writer, HPROF_NO_TRACE, U4);
    hprof_id(writer, superclass);
    hprof_zeroes(writer, UNUSED_CLASS_IDS * writer->id_size);
    put_number(writer, instance_size, U4);
    put_number(writer, 0, U2); /* constants */
    put_number(writer, 0, U2); /* static fields */
    put_number(writer, field_count, U2);
}

void hprof_field(struct hprof_writer *writer, uint64_t name, enum hprof_type type)
{
    hprof_id(writer, name);
    put_number(writer, type, 1);
}

void hprof_byte_array_start(struct hprof_writer *writer, uint64_t id, uint32_t trace,
                            uint32_t length)
{
    put_number(writer, TAG_PRIMITIVE_ARRAY, 1);
    hprof_id(writer, id);
    put_number(writer, trace, U4);
    put_number(writer, length, U4);
    put_number(writer, HPROF_BYTE, 1);
}
