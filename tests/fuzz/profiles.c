/* Saved and foreign profiles. Whatever is accepted must be safe for every report. */
#include "fuzz.h"

#include "profile/encoding.h"
#include "profile/merge.h"
#include "profile/metrics.h"
#include "profile/rank.h"
#include "profile/recent_chunk.h"
#include "protocol/gzip.h"
#include "web/page.h"

static stack_id add_stacks(struct profile *profile)
{
    const struct profile_module module = {profile_string(profile, "/nonexistent/demo"),
                                          profile_string(profile, "0123abcd"), 0x400000, 0, 0x9000};
    const char *const names[] = {"main", "load<int>", "xmalloc"};
    uint32_t bare = profile_native_frame(profile, profile_module(profile, &module), 0x1234);
    stack_id stack = profile_node(profile, 0, bare);
    for (uint32_t i = 0; i < COUNT_OF(names); i++) {
        const struct profile_line line = {profile_string(profile, names[i]),
                                          profile_string(profile, "src/demo.c"), 10 + i};
        stack = profile_node(profile, stack, profile_named_frame(profile, &line));
    }
    return stack;
}

static void add_heap(struct profile *profile, struct profile_process *process, stack_id stack)
{
    struct profile_heap *heap = profile_add_heap(profile, process);
    string_id type = profile_string(profile, "entry");
    *heap = (struct profile_heap){.id = 1,
                                  .name = profile_string(profile, "malloc"),
                                  .totals = {300, 600, 900, 9, 3, 3},
                                  .size_counts[7] = 9,
                                  .scanned = 1};
    REQUIRE(vec_push(&heap->sites, (struct profile_site){stack, type, {100, 200, 300, 3, 1, 1}}));
    REQUIRE(vec_push(&heap->sites, (struct profile_site){2, 0, {200, 400, 600, 6, 2, 2}}));
    REQUIRE(vec_push(&heap->leaks, (struct profile_leak){.stack = stack, .direct_bytes = 100}));
    REQUIRE(vec_push(&heap->retainers, (struct profile_retainer){.label = type}));
    REQUIRE(vec_push(&heap->retainers, (struct profile_retainer){.parent = 1, .stack = stack}));
}

struct profile *fuzz_sample_profile(void)
{
    struct profile *profile = profile_new();
    REQUIRE(profile);
    stack_id stack = add_stacks(profile);
    string_id name = profile_string(profile, "demo");
    for (uint32_t pid = 7; pid <= 8; pid++) {
        struct profile_process *process = profile_add_process(profile);
        *process = (struct profile_process){.pid = pid, .name = name, .state = pid - 7};
        add_heap(profile, process, stack);
        process->lists[LIST_RECENT].capacity = 4;
        REQUIRE(vec_push(&process->lists[LIST_RECENT].records,
                         (struct profile_record){100, stack, name, 1, 1}));
        REQUIRE(vec_push(&process->threads, (struct profile_thread){1, pid, name, .stack = stack}));
        REQUIRE(vec_push(&process->timeline, (struct profile_point){1000, 600, 8192}));
        REQUIRE(vec_push(&process->residency, (struct profile_share){name, 8192}));
        REQUIRE(vec_push(&process->collectors, (struct profile_collector){.name = name}));
    }
    return profile;
}

static void use_view(const struct view *view, struct buffer *out)
{
    struct error error;
    const struct page_subject subject = {"fuzz", *view};
    site_ranking ranking = {0};
    REQUIRE(rank_sites(view, &(struct rank_options){.filter = "a"}, &ranking) == 0);
    vec_free(&ranking);
    REQUIRE(page_write(&subject, view_default_measure(view), PAGE_LIVE_DATA, out, &error) == 0);
    recent_chunk_write(out, view->profile, view->process, LIST_RECENT);
}

void fuzz_use_profile(const struct profile *profile)
{
    struct error error;
    struct buffer out = {0};
    struct profile *copy;
    profile_encode(profile, &out);
    REQUIRE(profile_decode(out.data, out.size, &copy, &error) == 0);
    REQUIRE(copy->processes.count == profile->processes.count);
    REQUIRE(profile_merge_ended(copy, 0) == 0);
    profile_free(copy);

    struct view view;
    profile_to_metrics(profile, &out);
    if (profile_select(profile, (struct selection){0}, &view, &error) == 0)
        use_view(&view, &out);
    buffer_free(&out);
}

/* These take longer than the rest together, so only one input in eight goes through them. */
static void use_slowly(const struct profile *profile)
{
    struct error error;
    struct buffer out = {0};
    struct page_subject before = {.title = "before"}, after = {.title = "after"};
    struct profile *sample = fuzz_sample_profile();
    profile_to_pprof(profile, &(struct pprof_options){0}, &out, &error);
    REQUIRE(profile_select(sample, (struct selection){0}, &before.view, &error) == 0);
    if (profile_select(profile, (struct selection){0}, &after.view, &error) == 0)
        REQUIRE(page_write_diff(&before, &after, MEASURE_LIVE, &out, &error) == 0);
    profile_free(sample);
    buffer_free(&out);
}

static void run_profile(const uint8_t *data, size_t size)
{
    struct profile *profile;
    struct error error = {""};
    if (profile_decode(data, size, &profile, &error) < 0) {
        REQUIRE(*error.text);
        return;
    }
    fuzz_use_profile(profile);
    if (size % 8 == 0)
        use_slowly(profile);
    profile_free(profile);
}

static void put_profile_seeds(void)
{
    struct profile *profile = fuzz_sample_profile();
    struct buffer seed = {0}, plain = {0};
    profile_encode(profile, &seed);
    fuzz_seed(&seed);
    for (int foreign = 0; foreign < 2; foreign++) {
        const struct pprof_options options = {.standard_only = foreign};
        REQUIRE(profile_to_pprof(profile, &options, &seed, &(struct error){0}) == 0);
        REQUIRE(gzip_unpack(&plain, seed.data, seed.size, MAX_PROFILE_BYTES) == 0);
        fuzz_seed(&plain);
        fuzz_seed(&seed);
    }
    fuzz_text_seeds((const char *const[]){
        "heap_v2/512\n@ 0x1010 0x20\n  t*: 1: 8 [2: 16]\n3: 9 [4: 99] @ 0x1020\n"
        "\nMAPPED_LIBRARIES:\n1000-2000 r-xp 00000000 00:00 1 /opt/shop\n",
        NULL});
    profile_free(profile);
}

const struct fuzz_target profile_target = {"profile", put_profile_seeds, run_profile};
