/* What people type: sizes, counts, durations, addresses and networks. */
#include "fuzz.h"

#include "base/text.h"
#include "base/units.h"
#include "server/access.h"
#include "server/folder.h"

#include <netdb.h>

typedef int number_parser(const char *text, uint64_t *value, struct error *error);

/* Letter case and surrounding spaces change nothing, and a refusal gives a reason. */
static void check_parser(number_parser *parse, const char *text)
{
    struct buffer loose = {0};
    buffer_printf(&loose, " %s ", text);
    for (size_t i = 0; i < loose.size; i++)
        loose.data[i] ^= (loose.data[i] | 0x20) >= 'a' && (loose.data[i] | 0x20) <= 'z' ? 0x20 : 0;
    uint64_t value = 0, loose_value = 0;
    struct error error = {""};
    int result = parse(text, &value, &error);
    REQUIRE(result == 0 || *error.text);
    REQUIRE(parse(text_of(&loose), &loose_value, &error) == result);
    REQUIRE(result < 0 || value == loose_value);
    buffer_free(&loose);
}

static void run_units(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    check_parser(parse_size, text);
    check_parser(parse_count, text);
    check_parser(parse_duration, text);

    uint64_t number = cursor_u64(&(struct cursor){.data = data, .size = size}), again;
    REQUIRE(parse_count(format_count(number).text, &again, NULL) == 0 && again == number);
    REQUIRE(*format_size(number).text && *format_duration(number).text);

    struct buffer safe = {0};
    text_put_safe(&safe, text);
    REQUIRE(text_is_valid(text_of(&safe), safe.size) && !strpbrk(text_of(&safe), "\n\r\x1b"));
    REQUIRE(text_fitting(text_of(&safe), text_width(text_of(&safe))) == safe.size);
    buffer_free(&safe);
    free(text);
}

static void put_units_seeds(void)
{
    fuzz_text_seeds((const char *const[]){"4096", "512K", "1.5GiB", "10 MB", "1,000,000", "1_000",
                                          "16383.99 pib", "18446744073709551615", "500ms", "1h30m",
                                          "5 minutes", "2 days", ".5 s", "é\u200b\x1b", NULL});
}

const struct fuzz_target units_target = {"units", put_units_seeds, run_units};

/* The program is linked with --wrap, so that no input is ever sent to a name server. */
__typeof__(getaddrinfo) __real_getaddrinfo, __wrap_getaddrinfo;

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **results)
{
    struct addrinfo numeric = hints ? *hints : (struct addrinfo){0};
    numeric.ai_flags = (numeric.ai_flags | AI_NUMERICHOST | AI_NUMERICSERV) & ~AI_ADDRCONFIG;
    return __real_getaddrinfo(host, service, &numeric, results);
}

static void run_address(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    struct error error;
    struct address address, again;
    if (address_parse(text, &address, &error) == 0) {
        REQUIRE(address_parse(address_format(&address).text, &again, &error) == 0);
        REQUIRE(strcmp(address_format(&address).text, address_format(&again).text) == 0);
        REQUIRE(address_is_loopback(&address) == address_is_loopback(&again));
    }
    struct access access = {0};
    if (access_allow(&access, text, &error) == 0)
        VEC_EACH (network, &access.allowed)
            REQUIRE(network->bits <= 128);
    access_free(&access);

    uint32_t pid;
    char name[SOCKET_PROCESS_NAME_SIZE];
    REQUIRE(!socket_name_parse(text, &pid, name) || strlen(name) < sizeof name);
    free(text);
}

static void put_address_seeds(void)
{
    fuzz_text_seeds((const char *const[]){"7700", ":0", "127.0.0.1:7700", "[::1]:65535",
                                          "localhost:80", "[::ffff:192.0.2.1]:1", "192.0.2.0/24",
                                          "2001:db8::/32, 198.51.100.7", "42-nginx.sock", NULL});
}

const struct fuzz_target address_target = {"address", put_address_seeds, run_address};
