/* Quantities and text, as people and programs really write them. */
#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "base/vec.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

typedef int parser(const char *text, uint64_t *value, struct error *error);

static void test_quantities_are_read_as_typed(void **state)
{
    (void)state;
    static const struct {
        parser *parse;
        const char *text;
        uint64_t value;
    } cases[] = {
        {parse_size, "0", 0},
        {parse_size, "512K", 512 << 10},
        {parse_size, "1.5GiB", 3ULL << 29},
        {parse_size, " 10 mb\r\n", 10 << 20},
        {parse_size, ".5m", 512 << 10},
        {parse_size, "1,048,576 bytes", 1 << 20},
        {parse_size, "18446744073709551615", UINT64_MAX},
        {parse_count, "1_000", 1000},
        {parse_count, "1.1M", 1100000},
        {parse_duration, "30", 30 * SECOND},
        {parse_duration, "0.1s", 100 * MILLISECOND},
        {parse_duration, "250 MS", 250 * MILLISECOND},
        {parse_duration, "5 minutes", 300 * SECOND},
        {parse_duration, "1h 30m", 5400 * SECOND},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 1;
        assert_int_equal(cases[i].parse(cases[i].text, &value, NULL), 0);
        assert_int_equal(value, cases[i].value);
    }
}

static void test_doubtful_quantities_are_refused_by_name(void **state)
{
    (void)state;
    static const struct {
        parser *parse;
        const char *text;
    } cases[] = {
        {parse_size, ""},         {parse_size, "K"},         {parse_size, "-1"},
        {parse_size, "1,5G"},     {parse_size, "0,500G"},    {parse_size, "1.5"},
        {parse_size, "1e6"},      {parse_size, "0x10"},      {parse_size, "1M1K"},
        {parse_size, "1.2.3K"},   {parse_size, "1 2"},       {parse_size, "18446744073709551616"},
        {parse_count, "2.5"},     {parse_size, "99999999T"}, {parse_duration, "5 5"},
        {parse_duration, "1s1h"}, {parse_duration, "soon"},  {parse_duration, "1h30"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value = 1;
        struct error error;
        assert_true(cases[i].parse(cases[i].text, &value, &error) < 0);
        assert_non_null(strstr(error.text, cases[i].text));
        assert_int_equal(value, 1);
    }
}

static void test_formats(void **state)
{
    (void)state;
    assert_string_equal(format_size(1023).text, "1023 B");
    assert_string_equal(format_size(1536).text, "1.50 KiB");
    assert_string_equal(format_size((1 << 20) - 1).text, "1.00 MiB");
    assert_string_equal(format_size(UINT64_MAX).text, "16.0 EiB");
    assert_string_equal(format_count(999).text, "999");
    assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(format_duration(12500000).text, "12.5 ms");
    assert_string_equal(format_duration(7530 * SECOND).text, "2 h 5 min");
    assert_string_equal(format_percent(1, 0).text, "0.0%");
}

static void test_a_printed_size_reads_back_closely(void **state)
{
    (void)state;
    for (uint64_t size = 1; size < 1ULL << 49; size += size / 7 + 1) {
        uint64_t read;
        assert_int_equal(parse_size(format_size(size).text, &read, NULL), 0);
        assert_in_range(read, size - size / 190, size + size / 190);
    }
}

static void test_unsafe_text_is_spelled_out(void **state)
{
    (void)state;
    struct buffer out = {0};
    text_put_safe(&out, "a\033[2J\n\x7f\xc2\x9b\xe2\x80\xa8\xff\xed\xa0\x80 caf\xc3\xa9");
    assert_string_equal(text_of(&out),
                        "a\\x1b[2J\\x0a\\x7f\\u009b\\u2028\\xff\\xed\\xa0\\x80 caf\xc3\xa9");
    buffer_free(&out);
}

static void test_any_bytes_become_valid_text(void **state)
{
    (void)state;
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        char bytes[6];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)rand_r(&seed);
        struct buffer out = {0};
        text_put_valid(&out, bytes, sizeof bytes);
        assert_true(text_is_valid(text_of(&out), out.size));
        assert_int_equal(out.size == sizeof bytes, text_is_valid(bytes, sizeof bytes));
        buffer_free(&out);
    }
}

static void test_width_counts_columns(void **state)
{
    (void)state;
    const char *wide = "a\xe6\x97\xa5\xe6\x9c\xac";
    assert_int_equal(text_width(wide), 5);
    assert_int_equal(text_fitting(wide, 4), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_quantities_are_read_as_typed),
        cmocka_unit_test(test_doubtful_quantities_are_refused_by_name),
        cmocka_unit_test(test_formats),
        cmocka_unit_test(test_a_printed_size_reads_back_closely),
        cmocka_unit_test(test_unsafe_text_is_spelled_out),
        cmocka_unit_test(test_any_bytes_become_valid_text),
        cmocka_unit_test(test_width_counts_columns),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
