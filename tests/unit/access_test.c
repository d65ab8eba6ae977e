/* Addresses and --allow ranges, as they are typed. */
#include "server/access.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

static struct address parsed(const char *text)
{
    struct address address;
    assert_int_equal(address_parse(text, &address, NULL), 0);
    return address;
}

static void test_addresses_are_read_as_typed(void **state)
{
    (void)state;
    static const struct {
        const char *typed, *formatted;
        bool loopback;
    } cases[] = {
        {"7700", "127.0.0.1:7700", true},
        {" :0\r\n", "127.0.0.1:0", true},
        {"LocalHost:65535", "127.0.0.1:65535", true},
        {"127.9.9.9:1", "127.9.9.9:1", true},
        {"[::1]:80", "[::1]:80", true},
        {"[::FFFF:127.0.0.1]:80", "127.0.0.1:80", true},
        {"0.0.0.0:80", "0.0.0.0:80", false},
        {"[::]:80", "[::]:80", false},
        {"[7f00::1]:80", "[7f00::1]:80", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct address address = parsed(cases[i].typed);
        struct address_text text = address_format(&address);
        assert_string_equal(text.text, cases[i].formatted);
        assert_int_equal(address_is_loopback(&address), cases[i].loopback);
    }
}

static void test_bad_addresses_and_ranges_are_refused(void **state)
{
    (void)state;
    static const char *const addresses[] = {"",   ":",  "localhost", "65536", "4294967297",
                                            "-1", "7x", "::1",       "[::1]", "[::1:80"};
    for (size_t i = 0; i < COUNT_OF(addresses); i++)
        assert_int_equal(address_parse(addresses[i], &(struct address){0}, NULL), -EINVAL);

    static const char *const ranges[] = {
        "",   "all",    "10.0.0/8",    "10.0.0.0/",    "10.0.0.0/33",
        "/8", "::/129", "10.0.0.0/-1", "10.0.0.0/8/8", "10.0.0.0/4294967296",
        "["};
    struct access access = {0};
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        assert_int_equal(access_allow(&access, ranges[i], NULL), -EINVAL);
    assert_int_equal(access.allowed.count, 0);
}

static bool allows(const char *ranges, const struct address *address)
{
    struct access access = {0};
    assert_int_equal(access_allow(&access, ranges, NULL), 0);
    bool allowed = access_allows(&access, address);
    access_free(&access);
    return allowed;
}

static void test_a_range_holds_exactly_the_addresses_with_its_prefix(void **state)
{
    (void)state;
    static const struct {
        const char *host, *address;
        unsigned bits;
    } families[] = {{"198.51.100.77", "198.51.100.77:1", 32},
                    {"2001:db8::a5a5", "[2001:db8::a5a5]:1", 128}};
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const struct address original = parsed(families[i].address);
        for (unsigned length = 0; length <= families[i].bits; length++) {
            char range[64];
            snprintf(range, sizeof range, "%s/%u", families[i].host, length);
            assert_true(allows(range, &original));
            for (unsigned bit = 0; bit < families[i].bits; bit++) {
                struct address other = original;
                uint8_t *bytes = i ? other.v6.sin6_addr.s6_addr : (uint8_t *)&other.v4.sin_addr;
                bytes[bit / 8] ^= 0x80 >> bit % 8;
                assert_int_equal(allows(range, &other), bit >= length);
            }
        }
    }
}

static void test_a_range_keeps_to_its_family(void **state)
{
    (void)state;
    const struct address v4 = parsed("192.0.2.1:1"), mapped = parsed("[::ffff:192.0.2.1]:1");
    const struct address v6 = parsed("[2001:db8::1]:1");
    assert_false(allows("::/0", &v4) || allows("::/0", &mapped) || allows("0.0.0.0/0", &v6));
    assert_true(allows("192.0.2.1", &mapped));
    assert_true(allows(" 10.0.0.0/8, [2001:DB8::1] ", &v6));
    assert_false(access_allows(NULL, &v4));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_addresses_are_read_as_typed),
        cmocka_unit_test(test_bad_addresses_and_ranges_are_refused),
        cmocka_unit_test(test_a_range_holds_exactly_the_addresses_with_its_prefix),
        cmocka_unit_test(test_a_range_keeps_to_its_family),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
