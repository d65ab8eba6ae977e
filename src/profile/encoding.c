/* Tells what kind of profile some bytes are, and words what can be wrong with them. */
#include "profile/codecs.h"

#include "base/input.h"
#include "base/output.h"
#include "protocol/gzip.h"

/* Decoded tables may take this much, plus so many times the input's size, up to the most. */
#define BASIC_BUDGET ((size_t)64 << 20)
#define BUDGET_FOR_EACH_BYTE 64
#define HIGHEST_BUDGET ((size_t)2 << 30)

static const struct {
    const char *start;
    const char *explanation;
} other_formats[] = {
    {"JAVA PROFILE", "this is an HPROF heap dump, not a profile: open it in VisualVM or MAT"},
    {"\177ELF", "this is a program, not a profile: start it with 'heapwire run'"},
    {"\x28\xB5\x2F\xFD", "this is zstd data, such as heaptrack writes, not a pprof profile"},
};

static int describe_failure(int failure, struct error *error)
{
    if (failure == -ENOMEM)
        return error_no_memory(error);
    if (failure == -EFBIG)
        return error_set(error, EFBIG,
                         "the profile is too large: it unpacks to over %d GiB, or to far more than "
                         "its size allows",
                         MAX_PROFILE_BYTES >> 30);
    return error_set(error, EBADMSG, "the profile is damaged or cut off");
}

static int describe_other_format(struct cursor file, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(other_formats); i++) {
        size_t length = strlen(other_formats[i].start);
        if (file.size >= length && memcmp(file.data, other_formats[i].start, length) == 0)
            return error_set(error, EBADMSG, "%s", other_formats[i].explanation);
    }
    return error_set(error, EBADMSG, "%s",
                     file.size ? "not a heapwire or pprof profile" : "the file is empty");
}

/* Interns the string table, and returns our own field, which has no data if there is none. */
static struct cursor survey(struct decoding *decoding, struct cursor file)
{
    struct cursor own = {0};
    for (struct protobuf_field field; !decoding->failure && protobuf_next(&file, &field);) {
        if (field.number == PPROF_HEAPWIRE)
            own = field.content;
        if (field.number != PPROF_STRING || field.type != PROTOBUF_BYTES)
            continue;
        string_id string = profile_string_sized(decoding->profile, (const char *)field.content.data,
                                                field.content.size);
        if (decoding_spend(decoding, 1, BUDGET_FOR_EACH_BYTE) &&
            !vec_push(&decoding->strings, string))
            decoding_fail(decoding, ENOMEM);
    }
    if (file.failed)
        decoding_fail(decoding, EBADMSG);
    return own;
}

static int decode_protobuf(struct decoding *decoding, struct cursor file, struct error *error)
{
    struct cursor own = survey(decoding, file);
    /* Every pprof profile has the empty string first in its table. */
    if (decoding->failure != -ENOMEM && (!decoding->strings.count || decoding->strings.items[0])) {
        decoding->failure = 0;
        return describe_other_format(file, error);
    }
    return decoding->failure ? 0
           : own.data        ? decode_own_field(decoding, own, error)
                             : decode_standard_fields(decoding, file, error);
}

static int decode_unpacked(struct decoding *decoding, struct cursor file, struct error *error)
{
    decoding->budget = MIN(BASIC_BUDGET + file.size * BUDGET_FOR_EACH_BYTE, HIGHEST_BUDGET);
    int result = (is_text_profile(file) ? decode_text : decode_protobuf)(decoding, file, error);
    if (decoding->profile->failed)
        return error_no_memory(error);
    return decoding->failure ? describe_failure(decoding->failure, error) : result;
}

int profile_decode(const void *bytes, size_t size, struct profile **out, struct error *error)
{
    struct decoding decoding = {.profile = profile_new()};
    struct buffer unpacked = {0};
    struct cursor file = cursor_over(bytes, size);
    int result = decoding.profile ? 0 : -ENOMEM;
    if (result == 0 && gzip_is_packed(bytes, size)) {
        result = gzip_unpack(&unpacked, bytes, size, MAX_PROFILE_BYTES);
        file = cursor_over(unpacked.data, unpacked.size);
    }
    result = result < 0 ? describe_failure(result, error) : decode_unpacked(&decoding, file, error);

    buffer_free(&unpacked);
    vec_free(&decoding.strings);
    if (result < 0)
        profile_free(decoding.profile);
    *out = result < 0 ? NULL : decoding.profile;
    return result;
}

int profile_load(const char *path, struct profile **out, struct error *error)
{
    struct buffer file = {0};
    int result = input_read(path, MAX_PROFILE_BYTES, &file, error);
    if (result == 0 && (result = profile_decode(file.data, file.size, out, error)) < 0 && error)
        error_describe(error, "%s: %s", path, error->text);
    buffer_free(&file);
    return result;
}

int profile_save(const struct profile *profile, const char *path, struct error *error)
{
    struct buffer file = {0};
    int result = profile_to_pprof(profile, &(struct pprof_options){0}, &file, error);
    if (result == 0)
        result = output_save(path, &file, error);
    buffer_free(&file);
    return result;
}
