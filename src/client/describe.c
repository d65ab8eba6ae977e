#include "client/describe.h"

#include "base/text.h"
#include "profile/encoding.h"
#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"
#include "protocol/ddm_heap.h"
#include "protocol/ddm_recent.h"
#include "protocol/ddm_threads.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SHOWN_BYTES = 64
};

/* Append the value to out->values, then end it with a NUL. */
static void begin_field(struct description *out, const char *name)
{
    const struct field field = {name, out->values.size, out->next_place};
    out->values.failed |= !vec_push(&out->fields, field);
    out->next_place = FIELD_SAME_LINE;
}

static void add_text(struct description *out, const char *name, const char *text)
{
    if (!text)
        return;
    begin_field(out, name);
    buffer_put(&out->values, text, strlen(text) + 1);
}

static void add_taken(struct description *out, const char *name, char *text)
{
    add_text(out, name, text);
    free(text);
}

static void add_number(struct description *out, const char *name, uint64_t number)
{
    begin_field(out, name);
    buffer_printf(&out->values, "%" PRIu64 "%c", number, '\0');
}

static void add_frame(struct description *out, const struct ddm_frame *frame)
{
    out->next_place = FIELD_OWN_LINE;
    begin_field(out, "at");
    buffer_printf(&out->values, "%s.%s(%s", frame->class_name, frame->method, frame->file);
    buffer_printf(&out->values, frame->line < 0 ? ")" : ":%d)", frame->line);
    buffer_u8(&out->values, '\0');
}

/* Counts a row off, and stops at damage however large the count was. */
static bool next_row(struct description *out, const struct cursor *payload, uint64_t *left)
{
    if (!*left || payload->failed || out->values.failed)
        return false;
    --*left;
    out->next_place = FIELD_NEW_ROW;
    return true;
}

static void describe_bytes(struct description *out, struct cursor *payload)
{
    add_number(out, "bytes", payload->size);
    begin_field(out, "start");
    for (size_t i = 0; i < MIN(payload->size, SHOWN_BYTES); i++)
        buffer_printf(&out->values, "%02x", payload->data[i]);
    buffer_u8(&out->values, '\0');
}

static void describe_hello(struct description *out, struct cursor *payload)
{
    struct ddm_hello hello = ddm_take_hello(payload);
    add_number(out, "version", hello.version);
    add_number(out, "pid", hello.pid);
    add_taken(out, "vm", hello.vm);
    add_taken(out, "name", hello.name);
}

static void describe_features(struct description *out, struct cursor *payload)
{
    uint64_t left = cursor_u32(payload);
    add_number(out, "count", left);
    while (next_row(out, payload, &left))
        add_taken(out, "feature", ddm_take_string(payload));
}

static void describe_app_name(struct description *out, struct cursor *payload)
{
    add_taken(out, "name", ddm_take_string(payload));
}

static void describe_failure(struct description *out, struct cursor *payload)
{
    add_taken(out, "message", ddm_take_failure(payload));
}

static void describe_heap_info(struct description *out, struct cursor *payload)
{
    uint64_t left = cursor_u32(payload);
    add_number(out, "heaps", left);
    while (next_row(out, payload, &left)) {
        struct ddm_heap_info heap = ddm_take_heap_info(payload);
        add_number(out, "heap", heap.id);
        add_number(out, "time", heap.time);
        add_number(out, "reason", heap.reason);
        add_number(out, "maximum", heap.maximum_size);
        add_number(out, "size", heap.size);
        add_number(out, "bytes", heap.allocated_bytes);
        add_number(out, "objects", heap.allocated_objects);
    }
}

static void describe_recent(struct description *out, struct cursor *payload)
{
    struct recent_reader reader;
    recent_open(&reader, *payload);
    uint64_t left = reader.entries;
    add_number(out, "entries", left);
    while (next_row(out, &reader.cursor, &left)) {
        struct recent_entry entry = recent_take_entry(&reader);
        add_number(out, "size", entry.size);
        add_number(out, "thread", entry.thread);
        add_text(out, "class", entry.type);
        for (size_t i = 0; i < entry.depth && !reader.cursor.failed; i++) {
            struct ddm_frame frame = recent_take_frame(&reader);
            add_frame(out, &frame);
        }
    }
    payload->failed = reader.cursor.failed;
    recent_close(&reader);
}

static void describe_thread_name(struct description *out, struct cursor *payload)
{
    uint32_t id;
    char *name = ddm_take_thread_name(payload, &id);
    add_number(out, "thread", id);
    add_taken(out, "name", name);
}

static void describe_threads(struct description *out, struct cursor *payload)
{
    struct ddm_thread_list list = ddm_take_thread_list(payload);
    uint64_t left = list.count;
    add_number(out, "threads", left);
    while (next_row(out, payload, &left)) {
        struct ddm_thread thread = ddm_take_thread(payload, &list);
        add_number(out, "thread", thread.id);
        add_number(out, "status", thread.status);
        add_number(out, "tid", thread.tid);
        add_number(out, "utime", thread.user_ticks);
        add_number(out, "stime", thread.system_ticks);
        add_number(out, "daemon", thread.daemon);
    }
}

static void describe_stack(struct description *out, struct cursor *payload)
{
    struct ddm_stack stack = ddm_take_stack(payload);
    add_number(out, "thread", stack.thread);
    add_number(out, "depth", stack.depth);
    for (uint32_t i = 0; i < stack.depth && !payload->failed; i++) {
        struct ddm_stack_frame frame = ddm_take_stack_frame(payload);
        if (!payload->failed)
            add_frame(out,
                      &(struct ddm_frame){frame.class_name, frame.method, frame.file, frame.line});
        ddm_stack_frame_free(&frame);
    }
}

static void describe_segment(struct description *out, struct cursor *payload)
{
    struct ddm_segment segment = ddm_take_segment(payload);
    uint64_t stretches = 0, used = 0;
    while (cursor_left(payload)) {
        uint8_t state;
        uint64_t units = ddm_take_stretch(payload, &state);
        stretches += (state & DDM_RUN_SOLIDITY) != 0;
        used += state & DDM_RUN_SOLIDITY ? units : 0;
    }
    add_number(out, "heap", segment.heap);
    add_number(out, "address", segment.address);
    add_number(out, "bytes", (uint64_t)segment.units * segment.unit_size);
    add_number(out, "used", used * segment.unit_size);
    add_number(out, "stretches", stretches);
}

static void describe_native_heap(struct description *out, struct cursor *payload)
{
    struct ddm_native_heap heap = ddm_take_native_heap(payload);
    uint64_t left = heap.record_count;
    add_number(out, "bytes", heap.total_bytes);
    add_number(out, "records", left);
    add_number(out, "depth", heap.depth);
    while (next_row(out, payload, &left)) {
        struct ddm_native_record record = ddm_take_native_record(payload, &heap);
        add_number(out, "size", record.size);
        add_number(out, "count", record.count);
        begin_field(out, "stack");
        for (uint64_t i = 0; i < heap.depth && !payload->failed; i++) {
            uint64_t address = ddm_take_native_word(payload, &heap);
            if (address)
                buffer_printf(&out->values, "%s0x%" PRIx64, i ? "," : "", address);
        }
        buffer_u8(&out->values, '\0');
    }
}

static void describe_dump(struct description *out, struct cursor *payload)
{
    add_number(out, "bytes", payload->size);
    add_taken(out, "format", strndup((const char *)payload->data, MIN(payload->size, SHOWN_BYTES)));
}

static void describe_size(struct description *out, struct cursor *payload)
{
    add_number(out, "bytes", payload->size);
}

static void describe_profile(struct description *out, struct cursor *payload)
{
    struct profile *profile;
    payload->failed = profile_decode(payload->data, payload->size, &profile, NULL) < 0;
    if (payload->failed)
        return;
    VEC_EACH (process, &profile->processes) {
        add_number(out, "pid", process->pid);
        add_text(out, "name", profile_text(profile, process->name));
        VEC_EACH (heap, &process->heaps) {
            out->next_place = FIELD_NEW_ROW;
            add_text(out, "heap", profile_text(profile, heap->name));
            for (size_t measure = 0; measure < MEASURES; measure++)
                add_number(out, measure_keys[measure], heap->totals[measure]);
            add_number(out, "sites", heap->sites.count);
        }
    }
    profile_free(profile);
}

/* A chunk has a function, or is a single number of one of two widths. */
static const struct decoder {
    const char *type;
    void (*describe)(struct description *out, struct cursor *payload);
    const char *u8, *u32;
} decoders[] = {
    {"HELO", .describe = describe_hello},
    {"FEAT", .describe = describe_features},
    {"APNM", .describe = describe_app_name},
    {"FAIL", .describe = describe_failure},
    {"WAIT", .u8 = "reason"},
    {"MPRQ", .u8 = "profiling"},
    {"HPIF", .describe = describe_heap_info},
    {"REAQ", .u8 = "enabled"},
    {"REAL", .describe = describe_recent},
    {"THCR", .describe = describe_thread_name},
    {"THNM", .describe = describe_thread_name},
    {"THDE", .u32 = "thread"},
    {"THST", .describe = describe_threads},
    {"STKL", .describe = describe_stack},
    {"HPST", .u32 = "heap"},
    {"HPSG", .describe = describe_segment},
    {"HPEN", .u32 = "heap"},
    {"NHST", .u32 = "heap"},
    {"NHSG", .describe = describe_segment},
    {"NHEN", .u32 = "heap"},
    {"NHGT", .describe = describe_native_heap},
    {"HPDS", .describe = describe_dump},
    {"HPDU", .u8 = "result"},
    {DDM_PROFILE, .describe = describe_profile},
    {DDM_PIECE, .describe = describe_size},
};

void describe_chunk(const struct ddm_chunk *chunk, struct description *out)
{
    snprintf(out->type, sizeof out->type, "%s", *chunk->type ? chunk->type : "empty");
    if (!*chunk->type)
        return;
    struct decoder decoder = {.describe = describe_bytes};
    for (size_t i = 0; i < COUNT_OF(decoders); i++)
        if (ddm_is(chunk, decoders[i].type))
            decoder = decoders[i];

    struct cursor payload = chunk->payload;
    if (decoder.u8)
        add_number(out, decoder.u8, cursor_u8(&payload));
    else if (decoder.u32)
        add_number(out, decoder.u32, cursor_u32(&payload));
    else
        decoder.describe(out, &payload);
    if (payload.failed)
        add_number(out, "damaged", 1);
}

void description_free(struct description *description)
{
    vec_free(&description->fields);
    buffer_free(&description->values);
}

void description_put(struct buffer *out, const struct description *description)
{
    static const char *const separators[] = {
        [FIELD_SAME_LINE] = " ", [FIELD_NEW_ROW] = "\n  ", [FIELD_OWN_LINE] = "\n    "};
    out->failed |= description->values.failed;
    buffer_printf(out, "%s", description->type);
    for (size_t i = 0; i < description->fields.count && !out->failed; i++) {
        const struct field *field = &description->fields.items[i];
        const char *value = field_value(description, field);
        const char *quote = !*value || strchr(value, ' ') ? "\"" : "";
        buffer_printf(out, "%s%s=%s", separators[field->place], field->name, quote);
        text_put_safe(out, value);
        buffer_put(out, quote, strlen(quote));
    }
    buffer_u8(out, '\n');
}
