#include "cli/print.h"

#include "base/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <unistd.h>

enum {
    LONGEST_ARGUMENTS = 32
};

static const char *const escapes[] = {
    [STYLE_BOLD] = "\033[1m",   [STYLE_DIM] = "\033[2m",     [STYLE_RED] = "\033[31m",
    [STYLE_GREEN] = "\033[32m", [STYLE_YELLOW] = "\033[33m",
};

bool is_terminal(FILE *out)
{
    static FILE *known;
    static bool answer;
    if (out != known) {
        const char *kind = getenv("TERM");
        known = out;
        answer = isatty(fileno(out)) && !(kind && strcmp(kind, "dumb") == 0);
    }
    return answer;
}

static bool wants_colour(FILE *out)
{
    const char *refusal = is_terminal(out) ? getenv("NO_COLOR") : "no terminal";
    return !refusal || !*refusal;
}

void out_of_memory(void)
{
    fputs("heapwire: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

void put_safe_format(struct buffer *out, const char *format, va_list arguments)
{
    char *text;
    must(vasprintf(&text, format, arguments) >= 0);
    text_put_safe(out, text);
    must(!out->failed);
    free(text);
}

/* One call to stdio, so that a line on unbuffered stderr is not mixed with a program's. */
static void print_between(FILE *out, enum style style, const char *before, const char *after,
                          const char *format, va_list arguments)
{
    struct buffer safe = {0};
    put_safe_format(&safe, format, arguments);
    bool styled = style && safe.size && wants_colour(out);
    fprintf(out, "%s%s%s%s%s", before, styled ? escapes[style] : "", text_of(&safe),
            styled ? "\033[0m" : "", after);
    buffer_free(&safe);
}

void print_text(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_between(out, style, "", "", format, arguments);
    va_end(arguments);
}

void print_line(FILE *out, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_between(out, style, "", "\n", format, arguments);
    va_end(arguments);
}

void print_notice(const char *format, ...)
{
    progress_end();
    fflush(stdout);
    va_list arguments;
    va_start(arguments, format);
    print_between(stderr, STYLE_PLAIN, "heapwire: ", "\n", format, arguments);
    va_end(arguments);
}

int print_failure(const struct error *error)
{
    print_notice("%s", error->text);
    return EXIT_FAILURE;
}

/* Where the template arguments that start at `open` end, or NULL if they do not. */
static const char *end_of_arguments(const char *open)
{
    size_t depth = 0;
    for (const char *at = open; *at; at++) {
        depth += *at == '<';
        if (*at == '>' && at[-1] != '-' && !--depth)
            return at;
    }
    return NULL;
}

/* One C++ name can fill a screen, so long template arguments are left out: std::map<...>::find. */
static void shorten_name(struct buffer *name)
{
    char *text = (char *)text_of(name), *kept = text;
    bool balanced = true;
    for (const char *at = text; *at; *kept++ = *at++) {
        bool opens =
            *at == '<' && kept > text && (isalnum((unsigned char)kept[-1]) || kept[-1] == '_');
        bool is_operator = kept - text >= 8 && strncmp(kept - 8, "operator", 8) == 0;
        bool looks = balanced && opens && !is_operator;
        const char *close = looks ? end_of_arguments(at) : NULL;
        balanced &= close || !looks;
        if (close && close - at > LONGEST_ARGUMENTS) {
            kept = mempcpy(kept, "<...", 4);
            at = close;
        }
    }
    name->size = (size_t)(kept - text);
}

const char *site_label(const struct profile *profile, const struct place *place, string_id type)
{
    static struct buffer label;
    label.size = 0;
    place_put_label(&label, profile, place);
    shorten_name(&label);
    if (type)
        buffer_printf(&label, " [%s]", profile_text(profile, type));
    must(!label.failed);
    return text_of(&label);
}

void print_stack(FILE *out, const struct profile *profile, stack_id stack, int indent, size_t limit)
{
    struct stack_walk walk = {profile, stack, 0};
    size_t count = 0;
    for (struct place place; stack_next(&walk, &place); count++) {
        if (limit && count >= limit)
            continue;
        print_text(out, STYLE_PLAIN, "%*s%s", indent, "", site_label(profile, &place, 0));
        print_line(out, STYLE_DIM, "%s", place.inlined ? " inlined" : "");
    }
    if (limit && count > limit)
        print_line(out, STYLE_DIM, "%*s... %zu more", indent, "", count - limit);
}
