#include "base/units.h"

#include "base/clock.h"
#include "base/vec.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define BLANKS " \t\r\n"

struct unit {
    const char *spellings; /* each between bars */
    uint64_t factor;
};

struct quantity {
    const char *noun;
    const char *examples;
    bool has_terms; /* as in 1h30m */
    struct unit units[8];
};

static const struct quantity sizes = {
    .noun = "size",
    .examples = "4096, 512K or 1.5GiB",
    .units = {{"||b|byte|bytes|", 1},
              {"|k|kb|ki|kib|", UINT64_C(1) << 10},
              {"|m|mb|mi|mib|", UINT64_C(1) << 20},
              {"|g|gb|gi|gib|", UINT64_C(1) << 30},
              {"|t|tb|ti|tib|", UINT64_C(1) << 40}},
};

static const struct quantity counts = {
    .noun = "whole number",
    .examples = "250 or 10k",
    .units = {{"||", 1}, {"|k|", 1000}, {"|m|", 1000000}},
};

static const struct quantity durations = {
    .noun = "duration",
    .examples = "500ms, 30s or 1h30m",
    .has_terms = true,
    .units = {{"|us|usec|", 1000},
              {"|ms|msec|millisecond|milliseconds|", MILLISECOND},
              {"||s|sec|secs|second|seconds|", SECOND},
              {"|m|min|mins|minute|minutes|", MINUTE},
              {"|h|hr|hrs|hour|hours|", HOUR},
              {"|d|day|days|", DAY}},
};

/* A decimal number is digits / scale, which keeps 1.1 exact. */
struct decimal {
    uint64_t digits;
    uint64_t scale;
    bool overflowed;
};

/* A comma counts only before exactly three digits, so that "1,5G" is refused, not read as 15G. */
static bool at_group_separator(const char *text)
{
    return (*text == ',' || *text == '_') && strspn(text + 1, "0123456789") == 3;
}

static bool take_decimal(const char **text, struct decimal *number)
{
    bool any_digit = false, in_fraction = false;
    *number = (struct decimal){.scale = 1};
    for (;; (*text)++) {
        if (isdigit((unsigned char)**text)) {
            any_digit = true;
            number->overflowed |=
                __builtin_mul_overflow(number->digits, 10, &number->digits) ||
                __builtin_add_overflow(number->digits, **text - '0', &number->digits) ||
                __builtin_mul_overflow(number->scale, in_fraction ? 10 : 1, &number->scale);
        } else if (**text == '.' && !in_fraction) {
            in_fraction = true;
        } else if (!number->digits || in_fraction || !at_group_separator(*text)) {
            return any_digit;
        }
    }
}

/* Returns the unit's factor, or 0 if it is unknown. After the first term a unit is
 * required, because 1h30 does not mean 30 seconds. */
static uint64_t take_unit(const char **text, const struct quantity *quantity, bool required)
{
    int length = 0;
    *text += strspn(*text, BLANKS);
    while (length < 16 && isalpha((unsigned char)(*text)[length]))
        length++;
    if (required && !length)
        return 0;
    char spelling[20];
    snprintf(spelling, sizeof spelling, "|%.*s|", length, *text);
    *text += length + strspn(*text + length, BLANKS);
    for (const struct unit *unit = quantity->units; unit->spellings; unit++)
        if (strcasestr(unit->spellings, spelling))
            return unit->factor;
    return 0;
}

static int parse(const char *text, const struct quantity *quantity, uint64_t *value,
                 struct error *error)
{
    const char *rest = text + strspn(text, BLANKS);
    __uint128_t sum = 0;
    uint64_t previous_factor = UINT64_MAX;
    do {
        struct decimal number;
        uint64_t factor = take_decimal(&rest, &number) ? take_unit(&rest, quantity, sum > 0) : 0;
        if (number.overflowed)
            return error_set(error, ERANGE, "'%s' has too many digits", text);
        if (!factor || factor >= previous_factor || (*rest && !quantity->has_terms) ||
            (factor == 1 && number.digits % number.scale))
            return error_set(error, EINVAL, "'%s' is not a %s such as %s", text, quantity->noun,
                             quantity->examples);
        sum += (__uint128_t)number.digits * factor / number.scale;
        previous_factor = factor;
    } while (*rest);

    if (sum > UINT64_MAX)
        return error_set(error, ERANGE, "'%s' is too large", text);
    *value = (uint64_t)sum;
    return 0;
}

int parse_size(const char *text, uint64_t *bytes, struct error *error)
{
    return parse(text, &sizes, bytes, error);
}

int parse_count(const char *text, uint64_t *count, struct error *error)
{
    return parse(text, &counts, count, error);
}

int parse_duration(const char *text, uint64_t *nanoseconds, struct error *error)
{
    return parse(text, &durations, nanoseconds, error);
}

/* Three significant digits in the largest unit that keeps the number at 1 or more. */
static struct formatted format_scaled(uint64_t value, double step, const char *const *names)
{
    double scaled = (double)value;
    size_t unit = 0;
    for (; scaled >= step - 0.5 && names[unit + 1]; unit++)
        scaled /= step;
    int decimals = !unit || scaled >= 99.95 ? 0 : scaled >= 9.995 ? 1 : 2;
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.*f %s", decimals, scaled, names[unit]);
    return result;
}

struct formatted format_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB", NULL};
    return format_scaled(bytes, 1024, names);
}

struct formatted format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct formatted result = {0};
    char *end = result.text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits[i];
    }
    return result;
}

struct formatted format_duration(uint64_t nanoseconds)
{
    static const char *const names[] = {"ns", "us", "ms", "s", NULL};
    static const struct unit long_units[] = {
        {"d", DAY}, {"h", HOUR}, {"min", MINUTE}, {"s", SECOND}};
    for (const struct unit *unit = long_units; unit->factor > SECOND; unit++) {
        if (nanoseconds < unit->factor)
            continue;
        struct formatted result;
        snprintf(result.text, sizeof result.text, "%u %s %u %s",
                 (unsigned)(nanoseconds / unit->factor), unit->spellings,
                 (unsigned)(nanoseconds % unit->factor / unit[1].factor), unit[1].spellings);
        return result;
    }
    return format_scaled(nanoseconds, 1000, names);
}

struct formatted format_percent(uint64_t part, uint64_t whole)
{
    struct formatted result;
    snprintf(result.text, sizeof result.text, "%.1f%%",
             whole ? 100.0 * (double)part / (double)whole : 0.0);
    return result;
}
