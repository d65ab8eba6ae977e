/* What the files behind encoding.h share. */
#pragma once

#include "profile/encoding.h"
#include "protocol/pprof.h"
#include "protocol/protobuf.h"

enum {
    FORMAT_VERSION = 1
};

/* Writes the profile's strings as the start of pprof's string table, under the same indexes. */
void encode_strings(const struct profile *profile, struct buffer *out);

struct decoding {
    struct profile *profile;
    VEC(string_id) strings; /* the profile's id for each entry of the input's string table */
    size_t budget;          /* bytes of tables that may still be made */
    int failure;            /* 0, or the first of -EBADMSG, -EFBIG and -ENOMEM to happen */
};

/* Records the failure and returns false. */
static inline bool decoding_fail(struct decoding *decoding, int code)
{
    decoding->failure = decoding->failure ? decoding->failure : -code;
    return false;
}

static inline bool decoding_spend(struct decoding *decoding, size_t count, size_t size)
{
    if (count > decoding->budget / size)
        return decoding_fail(decoding, EFBIG);
    decoding->budget -= count * size;
    return true;
}

/* Reports unfold a node into one for each call that was inlined there, so those count too. */
static inline bool decoding_spend_on_calls(struct decoding *decoding, size_t first_node)
{
    const struct profile *profile = decoding->profile;
    size_t calls = 0;
    for (size_t node = first_node; node < profile->nodes.count; node++)
        calls += MAX(profile->frames.items[profile->nodes.items[node].frame].line_count, 1);
    return decoding_spend(decoding, calls, 2 * sizeof(struct profile_node));
}

static inline string_id decoding_string(struct decoding *decoding, uint64_t index)
{
    return index < decoding->strings.count ? decoding->strings.items[index]
                                           : decoding_fail(decoding, EBADMSG);
}

/* They fill decoding->profile. They describe only failures that decoding->failure does not tell. */
int decode_own_field(struct decoding *decoding, struct cursor field, struct error *error);
int decode_standard_fields(struct decoding *decoding, struct cursor file, struct error *error);
int decode_text(struct decoding *decoding, struct cursor file, struct error *error);

/* Names the process of another tool's profile, and its one heap, after the modules are read. */
void describe_foreign(struct profile *profile, struct profile_process *process, uint64_t interval);
/* True for the start of a heap profile of gperftools or jemalloc. */
bool is_text_profile(struct cursor file);

/* pprof's sample types, in the order in which we write them. */
struct sample_type {
    const char *name;
    enum measure measure;
};
extern const struct sample_type sample_types[MEASURES];
