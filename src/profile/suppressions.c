#include "profile/suppressions.h"

#include "base/input.h"

static const char blanks[] = " \t";

static int add_line(struct suppressions *suppressions, const struct line_reader *reader, char *line,
                    struct error *error)
{
    static const char kind[] = "leak";
    const char *colon = "";
    if (strncasecmp(line, kind, strlen(kind)) == 0)
        colon = line + strlen(kind) + strspn(line + strlen(kind), blanks);
    const char *pattern = *colon == ':' ? colon + 1 + strspn(colon + 1, blanks) : "";
    if (!*pattern)
        return error_set(error, EINVAL, "%s:%u: expected leak:PATTERN, not \"%.80s\"", reader->name,
                         reader->number, line);

    char *copy = strdup(pattern);
    if (copy && vec_push(&suppressions->patterns, copy))
        return 0;
    free(copy);
    return error_no_memory(error);
}

int suppressions_read(struct suppressions *suppressions, const char *path, struct error *error)
{
    struct line_reader reader;
    int result = line_reader_open(&reader, path, error);
    if (result < 0)
        return result;
    for (char *line; result >= 0 && (result = line_reader_next(&reader, &line, error)) > 0;)
        result = add_line(suppressions, &reader, line, error);
    line_reader_close(&reader);
    return result;
}

void suppressions_free(struct suppressions *suppressions)
{
    VEC_EACH (pattern, &suppressions->patterns)
        free(*pattern);
    vec_free(&suppressions->patterns);
}

/* LeakSanitizer's names end in their parameters and ours do not, so a pattern is cut there and must
 * then match the end of the name. Returns where the parameters start, or NULL. */
static const char *parameters_in(const char *pattern)
{
    const char *close = strrchr(pattern, ')');
    if (!close)
        return strchr(pattern + 1, '(');
    if (strstr(close, "::"))
        return NULL;
    size_t depth = 0;
    for (const char *at = close; at > pattern; at--) {
        depth += (*at == ')') - (*at == '(');
        if (depth == 0)
            return at;
    }
    return NULL;
}

/* The pattern, up to `end`, may match anywhere unless it is anchored; * stands for any text. */
static bool matches_part(const char *pattern, const char *end, bool at_end, const char *text)
{
    bool at_start = *pattern == '^';
    for (pattern += at_start;; at_start = false) {
        const char *star = memchr(pattern, '*', end - pattern);
        size_t length = (star ?: end) - pattern, left = strlen(text);
        const char *found = memmem(text, left, pattern, length);
        if (found && !star && at_end)
            found = memcmp(text + left - length, pattern, length) ? NULL : text + left - length;
        if (!found || (at_start && found != text))
            return false;
        if (!star)
            return true;
        text = found + length;
        pattern = star + 1;
    }
}

static bool matches(const char *pattern, const char *text)
{
    const char *end = pattern + strlen(pattern), *parameters = parameters_in(pattern);
    bool at_end = end[-1] == '$';
    return matches_part(pattern, end - at_end, at_end, text) ||
           (parameters && matches_part(pattern, parameters, true, text));
}

static bool name_matches(const struct suppressions *suppressions, const struct profile *profile,
                         string_id name)
{
    VEC_EACH (pattern, &suppressions->patterns) {
        if (name && matches(*pattern, profile_text(profile, name)))
            return true;
    }
    return false;
}

static bool frame_matches(const struct suppressions *suppressions, const struct profile *profile,
                          const struct profile_frame *frame)
{
    for (uint32_t i = frame->first_line; i < frame->first_line + frame->line_count; i++) {
        if (name_matches(suppressions, profile, profile->lines.items[i].function) ||
            name_matches(suppressions, profile, profile->lines.items[i].file))
            return true;
    }
    return name_matches(suppressions, profile, profile->modules.items[frame->module].path);
}

enum verdict {
    UNJUDGED,
    MATCHES,
    DIFFERS,
};

static bool stack_matches(const struct suppressions *suppressions, const struct profile *profile,
                          stack_id stack, uint8_t *verdicts)
{
    for (; stack; stack = profile->nodes.items[stack].parent) {
        uint32_t frame = profile->nodes.items[stack].frame;
        if (verdicts[frame] == UNJUDGED)
            verdicts[frame] = frame_matches(suppressions, profile, &profile->frames.items[frame])
                                  ? MATCHES
                                  : DIFFERS;
        if (verdicts[frame] == MATCHES)
            return true;
    }
    return false;
}

void suppressions_apply(const struct suppressions *suppressions, struct profile *profile,
                        struct profile_heap *heap)
{
    if (!suppressions->patterns.count || !heap->leaks.count)
        return;
    uint8_t *verdicts = calloc(profile->frames.count, sizeof *verdicts);
    if (!verdicts) {
        profile->failed = true;
        return;
    }
    size_t kept = 0;
    VEC_EACH (leak, &heap->leaks) {
        if (stack_matches(suppressions, profile, leak->stack, verdicts) ||
            stack_matches(suppressions, profile, leak->owner, verdicts)) {
            heap->suppressed_objects += leak->direct_objects + leak->indirect_objects;
            heap->suppressed_bytes += leak->direct_bytes + leak->indirect_bytes;
        } else {
            heap->leaks.items[kept++] = *leak;
        }
    }
    heap->leaks.count = kept;
    free(verdicts);
}
