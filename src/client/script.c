#include "client/script.h"

#include "base/clock.h"
#include "base/units.h"
#include "protocol/ddm_extension.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define DEFAULT_WAIT (10 * SECOND)
#define HEX_DIGITS "0123456789abcdefABCDEF"
#define HEX_SEPARATORS " \t\r\n,:_"

enum outcome {
    LESS = 1 << 0,
    EQUAL = 1 << 1,
    GREATER = 1 << 2,
    CONTAINS = 1 << 3,
};

/* Longer signs come first. */
static const struct comparison {
    const char *sign;
    unsigned accepted;
} comparisons[] = {
    {"<=", LESS | EQUAL},   {">=", GREATER | EQUAL},
    {"!=", LESS | GREATER}, {"==", EQUAL},
    {"=", EQUAL},           {"<", LESS},
    {">", GREATER},         {"~", CONTAINS},
};

/* What a question is sent with when it is given no payload. */
static const struct {
    const char *type, *hex;
} usual_payloads[] = {
    {"HELO", "00000001"},
    {"HPIF", "01"},
    {"STKL", "00000001"},
    {DDM_PROFILE, "00000001 00000000 00000000 00000000"},
};

static int parse_type(const char *word, struct statement *out, struct error *error)
{
    if (!word)
        return error_set(error, EINVAL, "a chunk type is missing");
    if (out->verb == VERB_EXPECT && strcasecmp(word, "empty") == 0) {
        snprintf(out->type, sizeof out->type, "empty");
        return 0;
    }
    size_t size = 0;
    for (; size < DDM_TYPE_SIZE && isgraph((unsigned char)word[size]); size++)
        out->type[size] = (char)toupper((unsigned char)word[size]);
    if (size < DDM_TYPE_SIZE || word[size])
        return error_set(error, EINVAL, "'%s' is not a chunk type: those have four letters", word);
    return 0;
}

static int parse_hex(const char *text, struct buffer *out, struct error *error)
{
    for (const char *next = text; *(next += strspn(next, HEX_SEPARATORS));) {
        if (strncasecmp(next, "0x", 2) == 0 && next[2])
            next += 2;
        size_t digits = strspn(next, HEX_DIGITS);
        if (!digits || digits % 2)
            return error_set(error, EINVAL, "'%s' is not hex: give two digits for each byte", text);
        for (; digits; digits -= 2, next += 2)
            buffer_u8(out, strtoul((char[]){next[0], next[1], '\0'}, NULL, 16));
    }
    return out->failed ? error_no_memory(error) : 0;
}

int statement_parse_send(char *const *words, struct statement *out, struct error *error)
{
    *out = (struct statement){.verb = VERB_SEND};
    int result = parse_type(words[0], out, error);
    for (size_t i = 1; result == 0 && words[i]; i++)
        result = parse_hex(words[i], &out->bytes, error);
    for (size_t i = 0; result == 0 && !words[1] && i < COUNT_OF(usual_payloads); i++)
        if (strcmp(out->type, usual_payloads[i].type) == 0)
            result = parse_hex(usual_payloads[i].hex, &out->bytes, error);
    return result;
}

/* Ends the next word in place, without its quotes, and returns it. NULL at the end of the line. */
static char *take_word(char **rest)
{
    char *word = *rest + strspn(*rest, " \t");
    if (!*word)
        return NULL;
    char *from = word, *to = word, quote = 0;
    for (; *from && (quote || !isblank((unsigned char)*from)); from++) {
        if (quote ? *from == quote : *from == '"' || *from == '\'')
            quote = quote ? 0 : *from;
        else
            *to++ = *from;
    }
    *rest = *from ? from + 1 : from;
    *to = '\0';
    return word;
}

static const struct comparison *find_comparison(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(comparisons); i++)
        if (strncmp(text, comparisons[i].sign, strlen(comparisons[i].sign)) == 0)
            return &comparisons[i];
    return NULL;
}

/* Takes NAME SIGN VALUE, with or without spaces between them, or else a word of hex. */
static int parse_condition(char **rest, struct statement *out, struct error *error)
{
    char *name = *rest, *sign = name + strcspn(name, " \t<>=!~");
    struct condition condition = {.name = name, .name_size = (int)(sign - name)};
    sign += strspn(sign, " \t");
    condition.comparison = find_comparison(sign);
    if (!condition.comparison || !condition.name_size) {
        const char *word = take_word(rest);
        if (parse_hex(word, &out->bytes, NULL) == 0)
            return 0;
        return error_set(error, EINVAL, "'%s' is neither hex nor a condition such as size>0", word);
    }
    *rest = sign + strlen(condition.comparison->sign);
    condition.value = take_word(rest);
    if (!condition.value)
        return error_set(error, EINVAL, "'%s' lacks a value", name);
    return vec_push(&out->conditions, condition) ? 0 : error_no_memory(error);
}

static int parse_expect(char *rest, struct statement *out, struct error *error)
{
    out->verb = VERB_EXPECT;
    int result = parse_type(take_word(&rest), out, error);
    while (result == 0 && *(rest += strspn(rest, " \t")))
        result = parse_condition(&rest, out, error);
    return result;
}

static int parse_wait(char *rest, struct statement *out, struct error *error)
{
    out->verb = VERB_WAIT;
    out->duration = DEFAULT_WAIT;
    int result = parse_type(take_word(&rest), out, error);
    return result < 0 || !*rest ? result : parse_duration(rest, &out->duration, error);
}

static int parse_sleep(char *rest, struct statement *out, struct error *error)
{
    out->verb = VERB_SLEEP;
    return parse_duration(rest, &out->duration, error);
}

int statement_parse(char *line, struct statement *out, struct error *error)
{
    static const struct {
        const char *word;
        int (*parse)(char *rest, struct statement *out, struct error *error);
    } verbs[] = {{"expect", parse_expect}, {"wait", parse_wait}, {"sleep", parse_sleep}};

    *out = (struct statement){0};
    char *first = take_word(&line);
    for (size_t i = 0; first && i < COUNT_OF(verbs); i++)
        if (strcasecmp(first, verbs[i].word) == 0)
            return verbs[i].parse(line, out, error);
    if (first && strlen(first) != DDM_TYPE_SIZE)
        return error_set(error, EINVAL, "'%s' is not a chunk type, expect, wait or sleep", first);

    VEC(char *) words = {0};
    bool stored = vec_push(&words, first);
    while (stored && *vec_last(&words))
        stored = vec_push(&words, take_word(&line));
    int result = stored ? statement_parse_send(words.items, out, error) : error_no_memory(error);
    vec_free(&words);
    return result;
}

void statement_free(struct statement *statement)
{
    buffer_free(&statement->bytes);
    vec_free(&statement->conditions);
}

static bool is_named(const struct field *field, const struct condition *condition)
{
    return strncasecmp(field->name, condition->name, condition->name_size) == 0 &&
           !field->name[condition->name_size];
}

static bool accepts(const struct condition *condition, const char *found)
{
    unsigned accepted = condition->comparison->accepted;
    if (accepted == CONTAINS)
        return strstr(found, condition->value);
    uint64_t wanted;
    bool numbers = *found && !found[strspn(found, "0123456789")] &&
                   parse_size(condition->value, &wanted, NULL) == 0;
    uint64_t number = strtoull(found, NULL, 10);
    int order = numbers ? ORDER(number, wanted) : strcmp(found, condition->value);
    if (order && !numbers)
        return accepted == (LESS | GREATER); /* texts have no order */
    return accepted & (order < 0 ? LESS : order > 0 ? GREATER : EQUAL);
}

static bool holds_among(const struct condition *condition, const struct description *description,
                        size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const struct field *field = &description->fields.items[i];
        if (is_named(field, condition) && accepts(condition, field_value(description, field)))
            return true;
    }
    return false;
}

static size_t next_row(const struct description *description, size_t from)
{
    while (from < description->fields.count &&
           description->fields.items[from].place != FIELD_NEW_ROW)
        from++;
    return from;
}

/* Whether some row, together with the chunk's own fields, meets all the conditions. */
static bool some_row_fits(const struct statement *statement, const struct description *description)
{
    size_t own = next_row(description, 0), first = own;
    do {
        size_t end = first < description->fields.count ? next_row(description, first + 1) : first;
        bool fits = true;
        VEC_EACH (condition, &statement->conditions) {
            fits = fits && (holds_among(condition, description, 0, own) ||
                            holds_among(condition, description, first, end));
        }
        if (fits)
            return true;
        first = end;
    } while (first < description->fields.count);
    return false;
}

static int explain_misfit(const struct statement *statement, const struct description *description,
                          struct error *error)
{
    VEC_EACH (condition, &statement->conditions) {
        if (holds_among(condition, description, 0, description->fields.count))
            continue;
        VEC_EACH (field, &description->fields) {
            if (is_named(field, condition))
                return error_set(error, EDOM, "expected %s%s%s, but found %s=%s", field->name,
                                 condition->comparison->sign, condition->value, field->name,
                                 field_value(description, field));
        }
        return error_set(error, EDOM, "this %s has no field '%.*s'", description->type,
                         condition->name_size, condition->name);
    }
    return error_set(error, EDOM, "no single row of %s meets all the conditions",
                     description->type);
}

int statement_check(const struct statement *statement, const struct ddm_chunk *chunk,
                    struct error *error)
{
    const struct buffer *start = &statement->bytes;
    struct description description = {0};
    describe_chunk(chunk, &description);
    int result = 0;
    if (description.values.failed)
        result = error_no_memory(error);
    else if (strcmp(description.type, statement->type) != 0)
        result =
            error_set(error, EDOM, "expected %s, but found %s", statement->type, description.type);
    else if (start->size && (start->size > chunk->payload.size ||
                             memcmp(start->data, chunk->payload.data, start->size) != 0))
        result = error_set(error, EDOM, "this %s does not start with those bytes", chunk->type);
    else if (!some_row_fits(statement, &description))
        result = explain_misfit(statement, &description, error);
    description_free(&description);
    return result;
}
