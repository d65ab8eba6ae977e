/* The codecs, on seeded random input: what is put is what is taken, and less is refused. */
#include "profile/java_frame.h"
#include "profile/recent_chunk.h"
#include "protocol/ddm_basic.h"
#include "protocol/ddm_extension.h"
#include "protocol/ddm_recent.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <utf8proc.h>

#include <cmocka.h>

enum {
    ROUNDS = 500,
    TEXT_SIZE = 64,
};

static int seed(void **state)
{
    (void)state;
    srand48(7700);
    return 0;
}

static uint32_t below(uint32_t limit)
{
    return lrand48() % limit;
}

static char *random_text(char text[TEXT_SIZE])
{
    static const uint32_t ends[] = {0x80, 0x800, 0x10000, 0x110000};
    size_t size = 0;
    for (uint32_t left = below(TEXT_SIZE / 4); left; left--) {
        int32_t point = 1 + below(ends[below(COUNT_OF(ends))] - 1);
        if (utf8proc_codepoint_valid(point))
            size += utf8proc_encode_char(point, (uint8_t *)text + size);
    }
    text[size] = '\0';
    return text;
}

static struct cursor over(const struct buffer *buffer)
{
    return cursor_over(buffer->data, buffer->size);
}

static void assert_taken(char *taken, const char *expected)
{
    assert_string_equal(taken ? taken : "", expected);
    free(taken);
}

static void test_strings_are_utf16_and_malformed_text_is_replaced(void **state)
{
    (void)state;
    struct buffer bytes = {0};
    ddm_put_string(&bytes, "a\xF0\x9F\x98\x80\xFF\xE2\x82");
    const uint8_t expected[] = {0,    0, 0,    6,    0,    'a',  0xD8, 0x3D,
                                0xDE, 0, 0xFF, 0xFD, 0xFF, 0xFD, 0xFF, 0xFD};
    assert_int_equal(bytes.size, sizeof expected);
    assert_memory_equal(bytes.data, expected, sizeof expected);
    buffer_free(&bytes);

    const uint8_t lone_halves[] = {0, 0, 0, 4, 0xDC, 0, 0xD8, 0, 0, 'z', 0xD8, 0};
    struct cursor cursor = cursor_over(lone_halves, sizeof lone_halves);
    assert_taken(ddm_take_string(&cursor), "\uFFFD\uFFFDz\uFFFD");
}

static void test_packets_round_trip(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char text[TEXT_SIZE];
        uint32_t id = mrand48();
        bool is_reply = below(2);
        struct buffer bytes = {0};
        size_t start = ddm_begin(&bytes, id, is_reply, "FAIL");
        ddm_put_failure(&bytes, random_text(text));
        ddm_end(&bytes, start);

        struct cursor cursor = over(&bytes), cut = cursor_over(bytes.data, below(bytes.size));
        struct jdwp_header header;
        struct ddm_chunk chunk;
        assert_false(jdwp_take_header(&cut, bytes.size, &header) && ddm_take_chunk(&cut, &chunk));
        assert_true(jdwp_take_header(&cursor, bytes.size, &header));
        assert_true(header.id == id && header.length == bytes.size && header.error == JDWP_OK);
        assert_true(header.is_reply == is_reply && ddm_is_command(&header) == !is_reply);
        assert_true(ddm_take_chunk(&cursor, &chunk) && ddm_is(&chunk, "FAIL"));
        assert_taken(ddm_take_failure(&chunk.payload), text);
        assert_int_equal(cursor_left(&chunk.payload) + cursor_left(&cursor), 0);
        buffer_free(&bytes);
    }
}

static void test_identity_and_heap_info_round_trip(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char vm[TEXT_SIZE], name[TEXT_SIZE];
        uint32_t pid = mrand48();
        const struct ddm_heap_info heap = {mrand48(), mrand48(), below(4), mrand48(),
                                           mrand48(), mrand48(), mrand48()};
        struct buffer bytes = {0}, features = {0};
        ddm_put_heap_infos(&bytes, &heap, 1);
        ddm_put_hello(&bytes, pid, random_text(vm), random_text(name));
        ddm_put_features(&features, (const char *[]){vm, name}, 2);

        struct cursor cursor = over(&bytes);
        assert_int_equal(cursor_u32(&cursor), 1);
        struct ddm_heap_info taken = ddm_take_heap_info(&cursor);
        assert_true(taken.id == heap.id && taken.time == heap.time && taken.reason == heap.reason);
        assert_true(taken.maximum_size == heap.maximum_size && taken.size == heap.size);
        assert_int_equal(taken.allocated_bytes, heap.allocated_bytes);
        assert_int_equal(taken.allocated_objects, heap.allocated_objects);
        struct ddm_hello hello = ddm_take_hello(&cursor);
        assert_int_equal(hello.pid, pid);
        assert_taken(hello.vm, vm);
        assert_taken(hello.name, name);
        assert_true(ddm_has_feature(over(&features), name));
        assert_false(ddm_has_feature(over(&features), "view-hierarchy"));
        buffer_free(&bytes);
        buffer_free(&features);
    }
}

static void test_extension_requests_round_trip(void **state)
{
    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        char heap[TEXT_SIZE], site[TEXT_SIZE];
        const struct ddm_profile_request profile = {mrand48(), mrand48(), random_text(heap),
                                                    random_text(site)};
        const struct ddm_dump_request dump = {below(2), below(2), heap};
        const struct ddm_sampling_request sampling = {below(3),  mrand48(), below(2),
                                                      mrand48(), mrand48(), site};
        struct buffer first = {0}, second = {0};
        ddm_put_profile_request(&first, &profile);
        ddm_put_dump_request(&first, &dump);
        ddm_put_sampling_request(&first, &sampling);

        struct cursor cursor = over(&first);
        struct ddm_profile_request taken_profile = ddm_take_profile_request(&cursor);
        struct ddm_dump_request taken_dump = ddm_take_dump_request(&cursor);
        struct ddm_sampling_request taken_sampling = ddm_take_sampling_request(&cursor);
        ddm_put_profile_request(&second, &taken_profile);
        ddm_put_dump_request(&second, &taken_dump);
        ddm_put_sampling_request(&second, &taken_sampling);
        assert_int_equal(first.size, second.size);
        assert_memory_equal(first.data, second.data, first.size);
        assert_taken(taken_profile.heap, heap);
        assert_taken(taken_profile.site, site);
        assert_taken(taken_dump.heap, heap);
        assert_taken(taken_sampling.heap, site);
        buffer_free(&first);
        buffer_free(&second);
    }
}

/* Some of these are Java descriptors, and must come through all the same. */
static string_id random_name(struct profile *profile)
{
    static const char *const odd[] = {"[truncated]", "I", "Lock;", "operator/", "L", "Z"};
    char text[TEXT_SIZE];
    return profile_string(profile, below(4) ? random_text(text) : odd[below(COUNT_OF(odd))]);
}

static void add_random_frame(struct profile *profile, uint32_t module)
{
    uint32_t index = profile_native_frame(profile, module, profile->frames.count);
    struct profile_frame *frame = &profile->frames.items[index];
    frame->first_line = profile->lines.count;
    frame->line_count = below(4);
    for (uint32_t i = 0; i < frame->line_count; i++) {
        const struct profile_line line = {random_name(profile), random_name(profile), below(40000)};
        assert_true(vec_push(&profile->lines, line));
    }
}

static struct profile *random_profile(void)
{
    struct profile *profile = profile_new();
    struct profile_process *process = profile_add_process(profile);
    const struct profile_module library = {.path = profile_string(profile, "/lib/libx.so")};
    uint32_t module = profile_module(profile, &library);
    for (int i = 0; i < 50; i++)
        add_random_frame(profile, below(2) * module);
    for (int i = 0; i < 400; i++) {
        stack_id parent = below(100) ? profile->nodes.count - 1 : below(profile->nodes.count);
        profile_node(profile, parent, 1 + below(profile->frames.count - 1));
    }
    for (uint32_t left = below(300); left; left--) {
        const struct profile_record record = {
            .size = (uint64_t)lrand48() << below(3),
            .stack = below(profile->nodes.count),
            .type = random_name(profile),
            .thread = below(MAX_THREADS),
        };
        assert_true(vec_push(&process->lists[LIST_RECENT].records, record));
    }
    return profile;
}

static void assert_stack(struct recent_reader *reader, uint8_t depth, const struct profile *profile,
                         stack_id stack)
{
    struct stack_walk walk = {profile, stack, 0};
    struct place place;
    size_t count = 0;
    for (; count < RECENT_MAX_DEPTH && stack_next(&walk, &place); count++) {
        struct address_name storage;
        struct ddm_frame expected = java_frame_of(profile, &place, &storage);
        struct ddm_frame frame = recent_take_frame(reader);
        assert_string_equal(frame.class_name, expected.class_name);
        assert_string_equal(frame.method, expected.method);
        assert_string_equal(frame.file, expected.file);
        assert_int_equal(frame.line, MIN(expected.line, INT16_MAX));
    }
    assert_int_equal(depth, count);
}

static void test_recent_allocations_agree_with_a_plain_walk(void **state)
{
    (void)state;
    for (int round = 0; round < 20; round++) {
        struct profile *profile = random_profile();
        const struct profile_process *process = &profile->processes.items[0];
        struct buffer bytes = {0};
        buffer_u8(&bytes, 0); /* offsets count from the payload, not from the buffer */
        bool clamped = recent_chunk_write(&bytes, profile, process, LIST_RECENT), too_big = false;

        struct recent_reader reader;
        assert_true(recent_open(&reader, cursor_over(bytes.data + 1, bytes.size - 1)));
        assert_int_equal(reader.entries, process->lists[LIST_RECENT].records.count);
        VEC_EACH (record, &process->lists[LIST_RECENT].records) {
            struct recent_entry entry = recent_take_entry(&reader);
            too_big |= record->size > INT32_MAX;
            assert_int_equal(entry.size, MIN(record->size, INT32_MAX));
            assert_int_equal(entry.thread, record->thread);
            assert_string_equal(entry.type, profile_text(profile, record->type));
            assert_stack(&reader, entry.depth, profile, record->stack);
        }
        assert_int_equal(clamped, too_big);
        recent_close(&reader);

        struct cursor cut = cursor_over(bytes.data + 1, below(bytes.size - 1));
        assert_int_equal(recent_chunk_read(cut, 1, profile, profile_add_process(profile), NULL),
                         -EBADMSG);
        buffer_free(&bytes);
        profile_free(profile);
    }
}

static void test_names_that_overflow_a_table_share_its_last_entry(void **state)
{
    (void)state;
    struct buffer bytes = {0};
    struct recent_writer writer;
    uint16_t index = 0;
    recent_begin(&writer, &bytes);
    for (int i = 0; i < 70000; i++)
        index = recent_add_name(&writer, RECENT_CLASSES, "name");
    recent_put_entry(&writer, 1, 1, index, 0);
    recent_end(&writer);
    assert_true(writer.clamped);

    struct recent_reader reader;
    assert_true(recent_open(&reader, over(&bytes)));
    assert_int_equal(reader.counts[RECENT_CLASSES], UINT16_MAX);
    assert_string_equal(recent_take_entry(&reader).type, "(too many names)");
    recent_close(&reader);
    buffer_free(&bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_strings_are_utf16_and_malformed_text_is_replaced),
        cmocka_unit_test_setup(test_packets_round_trip, seed),
        cmocka_unit_test_setup(test_identity_and_heap_info_round_trip, seed),
        cmocka_unit_test_setup(test_extension_requests_round_trip, seed),
        cmocka_unit_test_setup(test_recent_allocations_agree_with_a_plain_walk, seed),
        cmocka_unit_test(test_names_that_overflow_a_table_share_its_last_entry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
