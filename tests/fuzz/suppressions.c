/* Files of leak:PATTERN lines, and their patterns against a profile's leaks. */
#include "fuzz.h"

#include "profile/suppressions.h"

static void run_suppressions(const uint8_t *data, size_t size)
{
    struct suppressions suppressions = {0};
    struct error error = {""};
    if (suppressions_read(&suppressions, fuzz_file(data, size), &error) == 0) {
        struct profile *profile = fuzz_sample_profile();
        struct profile_heap *heap = profile->processes.items[0].heaps.items;
        uint64_t leaked = heap->leaks.items[0].direct_bytes;
        suppressions_apply(&suppressions, profile, heap);
        REQUIRE(heap->suppressed_bytes == (heap->leaks.count ? 0 : leaked));
        profile_free(profile);
    } else {
        REQUIRE(*error.text);
    }
    suppressions_free(&suppressions);
}

static void put_suppression_seeds(void)
{
    fuzz_text_seeds((const char *const[]){"# known\nleak:load\n", "leak:^ma*n$\r\nleak:*demo.c\r\n",
                                          "\xEF\xBB\xBF LEAK : libfoo.so # why\n\nrace:bar\n",
                                          NULL});
}

const struct fuzz_target suppressions_target = {"suppressions", put_suppression_seeds,
                                                run_suppressions};
