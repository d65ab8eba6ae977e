/* The codecs of the views and of adb: what is put is what is taken, and less is refused. */
#include "protocol/adb.h"
#include "protocol/ddm_heap.h"
#include "protocol/ddm_threads.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    ROUNDS = 200,
    DEPTH = 3,
};

/* `check` takes a payload and, unless it was cut short, compares it with what `seed` stands for. */
struct codec {
    void (*put)(struct buffer *out, uint32_t seed);
    void (*check)(struct cursor *in, uint32_t seed);
};

static void put_threads(struct buffer *out, uint32_t seed)
{
    ddm_put_thread_list(out, 1);
    ddm_put_thread(out, &(struct ddm_thread){seed, seed % 5, seed + 1, seed + 2, seed + 3, true});
}

static void check_threads(struct cursor *in, uint32_t seed)
{
    struct ddm_thread_list list = ddm_take_thread_list(in);
    struct ddm_thread thread = ddm_take_thread(in, &list);
    assert_true(in->failed || (list.count == 1 && thread.id == seed && thread.status == seed % 5 &&
                               thread.tid == seed + 1 && thread.user_ticks == seed + 2 &&
                               thread.system_ticks == seed + 3 && thread.daemon));
}

static void put_stack(struct buffer *out, uint32_t seed)
{
    ddm_put_stack(out, (struct ddm_stack){seed, 1});
    ddm_put_stack_frame(out, &(struct ddm_frame){"module", "größe", "", (int32_t)seed});
}

static void check_stack(struct cursor *in, uint32_t seed)
{
    struct ddm_stack stack = ddm_take_stack(in);
    struct ddm_stack_frame frame = ddm_take_stack_frame(in);
    assert_true(in->failed ||
                (stack.thread == seed && stack.depth == 1 && frame.line == (int32_t)seed &&
                 strcmp(frame.class_name, "module") == 0 && strcmp(frame.method, "größe") == 0 &&
                 !*frame.file));
    ddm_stack_frame_free(&frame);
}

static uint32_t units_for(uint32_t seed)
{
    return 1 + seed % 8 * 256 + (seed & 8 ? 255 : seed >> 31);
}

static void put_segment(struct buffer *out, uint32_t seed)
{
    size_t place = ddm_put_segment(out, &(struct ddm_segment){1, 8, .address = seed});
    ddm_put_stretch(out, DDM_RUN_FREE, 0);
    ddm_put_stretch(out, DDM_RUN_NATIVE, units_for(seed));
    ddm_set_segment_units(out, place, units_for(seed));
}

static void check_segment(struct cursor *in, uint32_t seed)
{
    uint8_t state;
    struct ddm_segment segment = ddm_take_segment(in);
    uint64_t units = ddm_take_stretch(in, &state);
    assert_true(in->failed ||
                (segment.heap == 1 && segment.unit_size == 8 && segment.address == seed &&
                 segment.units == units && units == units_for(seed) && state == DDM_RUN_NATIVE));
}

static void put_native_heap(struct buffer *out, uint32_t seed)
{
    ddm_put_native_heap(out,
                        &(struct ddm_native_heap){seed, 1, DEPTH, .maps = cursor_over("m", 1)});
    ddm_put_native_record(out, (struct ddm_native_record){seed / 2, 2},
                          (uint64_t[DEPTH]){(uint64_t)seed << 16}, DEPTH);
}

static void check_native_heap(struct cursor *in, uint32_t seed)
{
    struct ddm_native_heap heap = ddm_take_native_heap(in);
    struct ddm_native_record record = ddm_take_native_record(in, &heap);
    uint64_t addresses = 0;
    for (uint64_t i = 0; i < heap.depth; i++)
        addresses += ddm_take_native_word(in, &heap);
    assert_true(in->failed || (heap.total_bytes == seed && heap.record_count == 1 &&
                               heap.maps.size == 1 && record.size == seed / 2 &&
                               record.count == 2 && addresses == (uint64_t)seed << 16));
}

static void put_adb_header(struct buffer *out, uint32_t seed)
{
    uint8_t bytes[ADB_HEADER_SIZE];
    adb_format_header(&(struct adb_header){ADB_WRITE, seed, ~seed, seed / 2, seed / 3}, bytes);
    buffer_put(out, bytes, sizeof bytes);
}

static void check_adb_header(struct cursor *in, uint32_t seed)
{
    struct adb_header header;
    bool taken = adb_take_header(in, seed / 2, &header);
    assert_int_equal(taken, !in->failed);
    assert_true(!taken || (header.command == ADB_WRITE && header.first == seed &&
                           header.second == ~seed && header.checksum == seed / 3));
}

static void test_payloads_round_trip_and_fail_when_cut(void **state)
{
    (void)state;
    static const struct codec codecs[] = {
        {put_threads, check_threads},       {put_stack, check_stack},
        {put_segment, check_segment},       {put_native_heap, check_native_heap},
        {put_adb_header, check_adb_header},
    };
    srand48(6520);
    for (size_t round = 0; round < ROUNDS * sizeof codecs / sizeof *codecs; round++) {
        const struct codec *codec = &codecs[round / ROUNDS];
        uint32_t seed = mrand48();
        struct buffer payload = {0};
        codec->put(&payload, seed);
        for (size_t size = 0; size <= payload.size; size++) {
            struct cursor in = cursor_over(payload.data, size);
            codec->check(&in, seed);
            assert_int_equal(in.failed, size < payload.size);
            assert_int_equal(cursor_left(&in), 0);
        }
        buffer_free(&payload);
    }
}

static void test_a_list_too_long_to_count_ends_at_a_whole_line(void **state)
{
    (void)state;
    struct buffer lines = {0}, list = {0};
    for (int pid = 1000000; pid < 1010000; pid++)
        buffer_printf(&lines, "%d\n", pid);
    adb_put_counted_lines(&list, (const char *)lines.data, lines.size);
    assert_int_equal(list.size, 4 + 0xfff8);
    assert_memory_equal(list.data, "fff81000000\n", 12);
    buffer_free(&lines);
    buffer_free(&list);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_payloads_round_trip_and_fail_when_cut),
        cmocka_unit_test(test_a_list_too_long_to_count_ends_at_a_whole_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
