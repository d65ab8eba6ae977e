/* The saved file and the compact form: nothing is lost, and no input does harm. */
#include "profiles.h"

#include "profile/codecs.h"
#include "profile/merge.h"
#include "profile/schema.h"
#include "protocol/gzip.h"

#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum {
    ROUNDS = 60
};

/* Frees the second. */
static void assert_alike(const struct profile *expected, struct profile *actual)
{
    char *expected_text = spell_out(expected), *actual_text = spell_out(actual);
    assert_string_equal(actual_text, expected_text);
    free(expected_text);
    free(actual_text);
    profile_free(actual);
}

/* Frees the bytes. */
static struct profile *decoded(struct buffer *bytes)
{
    struct profile *profile;
    struct error error = {""};
    profile_decode(bytes->data, bytes->size, &profile, &error);
    assert_string_equal(error.text, "");
    buffer_free(bytes);
    return profile;
}

static struct profile *profile_for(unsigned round)
{
    return round ? random_profile(round) : pinned_profile();
}

static void assert_covers(const struct schema *schema)
{
    bool *covered = calloc(schema->size, 1);
    for (const struct field *field = schema->fields; field->number; field++) {
        size_t size = field->kind == FIELD_PART  ? field->schema->size
                      : field->kind > FIELD_PART ? sizeof(struct rows)
                                                 : field->width * field->count;
        assert_null(memchr(covered + field->offset, true, size));
        memset(covered + field->offset, true, size);
        if (field->schema)
            assert_covers(field->schema);
        for (const struct field *other = schema->fields; other < field; other++)
            assert_int_not_equal(other->number, field->number);
    }
    /* Only padding may be left: the second half of eight bytes. */
    for (size_t offset = 0; schema != &profile_schema && offset < schema->size; offset += 8)
        assert_true(covered[offset]);
    free(covered);
}

static void test_the_schema_covers_the_structs(void **state)
{
    (void)state;
    assert_covers(&profile_schema);
}

static void test_the_first_format_still_opens_whole(void **state)
{
    (void)state;
    struct profile *expected = pinned_profile(), *loaded;
    const char *root = getenv("srcdir"); /* set by `make check` */
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/tests/data/format-1.pb.gz", root ? root : ".");
    assert_int_equal(profile_load(path, &loaded, NULL), 0);
    assert_alike(expected, loaded);
    profile_free(expected);
}

static void test_both_forms_and_copies_keep_everything(void **state)
{
    (void)state;
    for (unsigned round = 0; round < ROUNDS; round++) {
        struct profile *profile = profile_for(round), *copy = profile_new();
        struct buffer bytes = {0};
        profile_encode(profile, &bytes);
        assert_alike(profile, decoded(&bytes));
        assert_int_equal(profile_to_pprof(profile, &(struct pprof_options){0}, &bytes, NULL), 0);
        assert_alike(profile, decoded(&bytes));

        struct profile_line earlier = {.function = profile_string(copy, "shifts every index")};
        profile_node(copy, 0, profile_named_frame(copy, &earlier));
        VEC_EACH (process, &profile->processes)
            assert_non_null(profile_copy_process(copy, profile, process));
        assert_alike(profile, copy);
        profile_free(profile);
    }
}

static void test_the_standard_samples_add_up_to_the_totals(void **state)
{
    (void)state;
    for (unsigned round = 1; round < ROUNDS; round++) {
        struct profile *profile = random_profile(round);
        struct buffer bytes = {0};
        profile_to_pprof(profile, &(struct pprof_options){.standard_only = true}, &bytes, NULL);
        struct profile *read = decoded(&bytes);
        assert_int_equal(read->processes.count, profile->processes.count);
        for (size_t i = 0; i < read->processes.count; i++) {
            const struct profile_heap *before = profile->processes.items[i].heaps.items;
            const struct profile_heap *after = read->processes.items[i].heaps.items;
            assert_memory_equal(after->totals, before->totals, sizeof before->totals);
            assert_int_equal(after->sites.count, before->sites.count);
        }
        profile_free(read);
        profile_free(profile);
    }
}

/* The compact form of an empty profile, with our field's content given. */
static struct buffer with_own_field(const void *content, size_t size)
{
    struct buffer bytes = {0};
    protobuf_bytes(&bytes, PPROF_STRING, "", 0);
    protobuf_bytes(&bytes, PPROF_HEAPWIRE, content, size);
    return bytes;
}

static void test_unknown_fields_are_skipped(void **state)
{
    (void)state;
    /* Version 1; field 99; a process with field 98 and pid 7. */
    static const uint8_t own[] = {8, 1, 0x98, 6, 5, 0x32, 7, 0x92, 6, 1, 9, 0x0A, 1, 7};
    struct buffer bytes = with_own_field(own, sizeof own);
    struct profile *profile = decoded(&bytes);
    assert_int_equal(profile->processes.items[0].pid, 7);
    profile_free(profile);
}

static void assert_refused(struct buffer bytes, int code, const char *words)
{
    struct profile *profile;
    struct error error;
    assert_int_equal(profile_decode(bytes.data, bytes.size, &profile, &error), -code);
    assert_non_null(strstr(error.text, words));
    buffer_free(&bytes);
}

static void test_a_newer_format_is_refused(void **state)
{
    (void)state;
    assert_refused(with_own_field("\x08\x02", 2), ENOTSUP, "newer heapwire");
}

static void test_small_input_cannot_claim_much_memory(void **state)
{
    (void)state;
    assert_refused(with_own_field("\x08\x01\x2A\x06\x08\xFF\xFF\xFF\xFF\x0F", 10), EBADMSG,
                   "damaged");

    struct buffer own = {0};
    protobuf_number(&own, FIELD_VERSION, FORMAT_VERSION);
    for (int process = 0; process < 1000000; process++)
        protobuf_bytes(&own, 6, "", 0);
    assert_refused(with_own_field(own.data, own.size), EFBIG, "too large");
    buffer_free(&own);
}

static void test_inlining_cannot_multiply_a_small_file(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    stack_id stack = stack_from(profile, "inlines");
    while (profile->lines.count <= MAX_INLINED)
        assert_true(vec_push(&profile->lines, profile->lines.items[1]));
    profile->frames.items[1].line_count = MAX_INLINED;
    for (int depth = 1; depth < MAX_DEPTH; depth++)
        stack = profile_node(profile, stack, 1);
    struct buffer bytes = {0};
    profile_encode(profile, &bytes);
    assert_refused(bytes, EFBIG, "too large");
    profile_free(profile);
}

static void test_unpacking_stops_at_its_limit(void **state)
{
    (void)state;
    static const uint8_t zeroes[1 << 20];
    struct buffer packed = {0}, unpacked = {0};
    for (int member = 0; member < 3; member++)
        gzip_pack(&packed, zeroes, sizeof zeroes);
    assert_int_equal(gzip_unpack(&unpacked, packed.data, packed.size, 2 << 20), -EFBIG);
    assert_int_equal(gzip_unpack(&unpacked, packed.data, packed.size, 4 << 20), 0);
    assert_int_equal(unpacked.size, 3 << 20);
    buffer_free(&packed);
    buffer_free(&unpacked);
}

static void test_every_cut_of_a_saved_file_is_noticed(void **state)
{
    (void)state;
    struct profile *profile = pinned_profile(), *read;
    struct buffer file = {0};
    profile_to_pprof(profile, &(struct pprof_options){0}, &file, NULL);
    for (size_t size = 0; size < file.size; size++)
        assert_int_equal(profile_decode(file.data, size, &read, NULL), -EBADMSG);
    buffer_free(&file);
    profile_free(profile);
}

/* Whatever is accepted must be safe to follow everywhere; the sanitizers are the judges. */
static void use(const struct profile *profile)
{
    free(spell_out(profile));
    struct buffer bytes = {0};
    assert_int_equal(profile_to_pprof(profile, &(struct pprof_options){0}, &bytes, NULL), 0);
    assert_alike(profile, decoded(&bytes));
}

static void test_damage_is_refused_or_harmless(void **state)
{
    (void)state;
    struct profile *profile = pinned_profile();
    unsigned seed = 1, accepted = 0;
    for (int standard = 0; standard < 2; standard++) {
        struct buffer file = {0}, plain = {0};
        profile_to_pprof(profile, &(struct pprof_options){.standard_only = standard}, &file, NULL);
        assert_int_equal(gzip_unpack(&plain, file.data, file.size, MAX_PROFILE_BYTES), 0);
        for (size_t round = 0; round < 3 * plain.size; round++) {
            uint8_t *byte = &plain.data[round / 3], original = *byte;
            *byte = (uint8_t)(round % 3 == 0 ? original + 1 : rand_r(&seed));
            struct profile *read;
            if (profile_decode(plain.data, plain.size, &read, NULL) == 0) {
                accepted++;
                use(read);
                profile_free(read);
            }
            *byte = original;
        }
        buffer_free(&file);
        buffer_free(&plain);
    }
    assert_true(accepted > 100);
    profile_free(profile);
}

static void test_deep_stacks_are_whole_for_us_and_bounded_for_others(void **state)
{
    (void)state;
    struct profile *profile = profile_new();
    struct profile_heap *heap = profile_add_heap(profile, profile_add_process(profile));
    stack_id stack = stack_from(profile, "recurse");
    for (int depth = 1; depth < MAX_STACK_FRAMES; depth++) {
        stack = profile_node(profile, stack, profile->nodes.items[stack].frame);
        assert_true(vec_push(&heap->sites, (struct profile_site){stack, 0, {1}}));
    }
    struct buffer file = {0};
    assert_int_equal(profile_to_pprof(profile, &(struct pprof_options){0}, &file, NULL), 0);
    struct profile *read = decoded(&file);
    assert_int_equal(read->nodes.count, profile->nodes.count);
    profile_free(read);
    profile_free(profile);
}

/* The linker sends the library's allocations here, so that each can fail in turn. */
static long allocations_left = -1;

static bool may_allocate(void)
{
    return allocations_left < 0 || allocations_left-- > 0;
}

#define WRAP(name, parameters, arguments)                                                          \
    void *__real_##name parameters, *__wrap_##name parameters;                                     \
    void *__wrap_##name parameters                                                                 \
    {                                                                                              \
        return may_allocate() ? __real_##name arguments : NULL;                                    \
    }
WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t count, size_t size), (count, size))
WRAP(realloc, (void *block, size_t size), (block, size))
WRAP(reallocarray, (void *block, size_t count, size_t size), (block, count, size))

/* Saves, loads and copies. NULL if memory ran out. */
static struct profile *pass_along(const struct profile *profile, bool standard_only)
{
    struct buffer file = {0};
    struct profile *read = NULL, *copy = profile_new();
    int result = profile_to_pprof(profile, &(struct pprof_options){.standard_only = standard_only},
                                  &file, NULL);
    if (result == 0)
        result = profile_decode(file.data, file.size, &read, NULL);
    assert_true(result == 0 || result == -ENOMEM);
    bool fine = copy && read;
    for (size_t i = 0; fine && i < read->processes.count; i++)
        fine = profile_copy_process(copy, read, &read->processes.items[i]);
    buffer_free(&file);
    profile_free(read);
    if (!fine)
        profile_free(copy);
    return fine ? copy : NULL;
}

static void test_each_allocation_may_fail(void **state)
{
    (void)state;
    struct profile *profile = pinned_profile();
    for (int standard = 0; standard < 2; standard++) {
        struct profile *expected = pass_along(profile, standard);
        bool one_failed = true;
        long round = 0;
        for (; one_failed; round++) {
            allocations_left = round;
            struct profile *passed = pass_along(profile, standard);
            one_failed = allocations_left < 0;
            allocations_left = -1;
            assert_true(passed || one_failed);
            if (passed)
                assert_alike(expected, passed);
        }
        assert_true(round > 50);
        profile_free(expected);
    }
    profile_free(profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_schema_covers_the_structs),
        cmocka_unit_test(test_the_first_format_still_opens_whole),
        cmocka_unit_test(test_both_forms_and_copies_keep_everything),
        cmocka_unit_test(test_the_standard_samples_add_up_to_the_totals),
        cmocka_unit_test(test_unknown_fields_are_skipped),
        cmocka_unit_test(test_a_newer_format_is_refused),
        cmocka_unit_test(test_small_input_cannot_claim_much_memory),
        cmocka_unit_test(test_inlining_cannot_multiply_a_small_file),
        cmocka_unit_test(test_unpacking_stops_at_its_limit),
        cmocka_unit_test(test_every_cut_of_a_saved_file_is_noticed),
        cmocka_unit_test(test_damage_is_refused_or_harmless),
        cmocka_unit_test(test_deep_stacks_are_whole_for_us_and_bounded_for_others),
        cmocka_unit_test(test_each_allocation_may_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
