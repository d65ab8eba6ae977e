/* The tracker, read back through its ledger, agrees with a naive model of random operations, and
 * the reader survives whatever a host writes over the ledger. */
#include "inspect/ledger_reader.h"
#include "tracker/ranges.h"
#include "tracker/record.h"
#include "tracker/sampler.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

enum {
    SLOTS = 3000,
    SITES = 40,
    STEPS = 200000,
    PAGES = 4000
};

static struct ledger_reader *reader;
static int ledger_file;
static uint64_t seed = 20270104;

bool tracker_configure(struct tracker_settings *settings)
{
    (void)settings;
    hooked_malloc.present = hooked_malloc.foreign = true;
    return true;
}

bool tracker_publish(int ledger_fd)
{
    ledger_file = dup(ledger_fd);
    return ledger_reader_open(ledger_fd, &reader, NULL) == 0;
}

static uint64_t below(uint64_t limit)
{
    return limit ? random_next(&seed) % limit : 0;
}

struct model {
    uint32_t heap;
    uint32_t frames[SITES];
    struct {
        uint64_t address, size;
        uint32_t site;
    } blocks[SLOTS];
    uint64_t figures[SITES][MEASURES];
    uint64_t live, peak, last_address;
    size_t next_listed;
};

static void model_allocate(struct model *model, size_t slot)
{
    /* Far apart, aligned to only 8, and of sizes on both sides of every limit of the maps. */
    uint64_t address = (slot / 100 + 1) << 39 | (slot % 100) << 4 | below(2) << 3;
    uint64_t size = slot % 100 == 99 ? below(UINT64_C(1) << (1 + below(38))) : below(9);
    uint32_t site = (uint32_t)below(SITES);
    struct thread *thread = thread_enter();
    assert_true(record_wants(thread, model->heap, size));
    record_allocation(thread, model->heap,
                      &(struct allocation){.block = (const void *)address,
                                           .size = size,
                                           .frames = &model->frames[site],
                                           .frame_count = 1});
    thread_leave(thread);

    model->blocks[slot].address = model->last_address = address;
    model->blocks[slot].size = size;
    model->blocks[slot].site = site;
    uint64_t *figures = model->figures[site];
    figures[MEASURE_COUNT]++;
    figures[MEASURE_LIVE_OBJECTS]++;
    figures[MEASURE_TOTAL] += size;
    figures[MEASURE_LIVE] += size;
    model->live += size;
    if (model->live > model->peak) {
        model->peak = model->live;
        for (site = 0; site < SITES; site++)
            model->figures[site][MEASURE_PEAK] = model->figures[site][MEASURE_LIVE];
    }
}

static void model_free(struct model *model, size_t slot)
{
    record_free(model->heap, (const void *)model->blocks[slot].address);
    uint64_t *figures = model->figures[model->blocks[slot].site];
    figures[MEASURE_TEMPORARY] += model->blocks[slot].address == model->last_address;
    figures[MEASURE_LIVE_OBJECTS]--;
    figures[MEASURE_LIVE] -= model->blocks[slot].size;
    model->live -= model->blocks[slot].size;
    model->blocks[slot].address = 0;
}

static int compare_blocks(void *context, const struct ledger_block *blocks, size_t count)
{
    struct model *model = context;
    for (size_t index = 0; index < count; index++, model->next_listed++) {
        while (model->next_listed < SLOTS && !model->blocks[model->next_listed].address)
            model->next_listed++;
        assert_true(model->next_listed < SLOTS);
        assert_int_equal(blocks[index].address, model->blocks[model->next_listed].address);
        assert_int_equal(blocks[index].size, model->blocks[model->next_listed].size);
    }
    return 0;
}

static void compare_sites(const struct model *model)
{
    struct profile *profile = profile_new();
    struct profile_process *process = profile_add_process(profile);
    assert_int_equal(ledger_read(reader, PART_SITES, profile, process, NULL, NULL), 0);
    const struct profile_heap *heap = process->heaps.items;
    while (heap->id != model->heap + 1)
        heap++;
    assert_int_equal(heap->totals[MEASURE_PEAK], model->peak);
    assert_int_equal(heap->totals[MEASURE_LIVE], model->live);
    assert_int_equal(heap->sites.count, SITES);
    VEC_EACH (site, &heap->sites) {
        uint32_t frame = profile->nodes.items[site->stack].frame;
        uint32_t line = profile->lines.items[profile->frames.items[frame].first_line].line;
        assert_memory_equal(site->values, model->figures[line], sizeof site->values);
    }
    profile_free(profile);
}

static void check_against_model(uint32_t heap)
{
    static struct model model;
    model = (struct model){.heap = heap};
    for (uint32_t site = 0; site < SITES; site++)
        model.frames[site] = (uint32_t)tracker_api.intern_frame("site", "model", site);
    for (size_t step = 0, slot = 0; step < STEPS; step++) {
        slot = below(4) ? below(SLOTS) : slot;
        (model.blocks[slot].address ? model_free : model_allocate)(&model, slot);
    }
    compare_sites(&model);
    assert_int_equal(ledger_each_block(reader, heap, compare_blocks, &model, NULL), 0);
    for (; model.next_listed < SLOTS; model.next_listed++)
        assert_int_equal(model.blocks[model.next_listed].address, 0);
}

static void test_malloc_agrees_with_the_model(void **state)
{
    (void)state;
    check_against_model(HEAP_MALLOC);
}

static void test_a_named_heap_agrees_with_the_model(void **state)
{
    (void)state;
    check_against_model((uint32_t)tracker_api.heap_new("pool", BACKED_BY_MMAP, HEAP_EXACT, 0));
}

static int clear_listed_pages(void *context, const struct ledger_block *blocks, size_t count)
{
    bool *mapped = context;
    for (const struct ledger_block *block = blocks; block < blocks + count; block++) {
        for (uint64_t done = 0; done < block->size; done += PAGE_BYTES) {
            assert_true(mapped[(block->address + done) / PAGE_BYTES]);
            mapped[(block->address + done) / PAGE_BYTES] = false;
        }
    }
    return 0;
}

static void test_ranges_agree_with_a_map_of_pages(void **state)
{
    (void)state;
    static bool mapped[PAGES];
    struct thread *thread = thread_enter();
    for (size_t step = 0; step < STEPS / 10; step++) {
        uint64_t first = 1 + below(PAGES - 100), pages = 1 + below(below(20) ? 4 : 90);
        bool maps = below(2);
        if (maps)
            ranges_add(thread, first * PAGE_BYTES, pages * PAGE_BYTES, &(struct caller){0});
        else
            ranges_remove(thread, first * PAGE_BYTES, pages * PAGE_BYTES, ranges_clock());
        memset(mapped + first, maps, pages);
    }
    thread_leave(thread);

    uint64_t pages = 0;
    for (size_t page = 0; page < PAGES; page++)
        pages += mapped[page];
    struct ledger_heap_summary summary;
    assert_true(ledger_heap_summary(reader, HEAP_MMAP, &summary));
    assert_int_equal(summary.live_bytes, pages * PAGE_BYTES);
    assert_int_equal(ledger_each_block(reader, HEAP_MMAP, clear_listed_pages, mapped, NULL), 0);
    assert_null(memchr(mapped, true, sizeof mapped));
}

static void test_gaps_and_weights_follow_the_exponential_law(void **state)
{
    (void)state;
    enum {
        INTERVAL = 100000
    };
    double sum = 0, beyond_twice = 0;
    for (size_t draw = 0; draw < STEPS; draw++) {
        uint64_t gap = sampler_gap(&seed, INTERVAL);
        sum += (double)gap;
        beyond_twice += gap > 2 * INTERVAL;
    }
    assert_float_equal(sum / STEPS / INTERVAL, 1, 0.01);
    assert_float_equal(beyond_twice / STEPS, exp(-2), 0.003);

    for (uint64_t size = 1; size < UINT64_C(1) << 40; size = size * 3 + 1) {
        struct ledger_entry entry = {.size = size};
        sampler_weigh(&seed, INTERVAL, &entry);
        double weight = -1 / expm1(-(double)size / INTERVAL);
        assert_true(fabs((double)entry.bytes - weight * (double)size) <= 1);
        assert_true(fabs(entry.objects - weight) <= 1);
    }
}

static int ignore_blocks(void *context, const struct ledger_block *blocks, size_t count)
{
    (void)context, (void)blocks, (void)count;
    return 0;
}

static void read_everything(void)
{
    struct profile *profile = profile_new();
    struct profile_process *process = profile_add_process(profile);
    assert_int_equal(ledger_read(reader, PARTS_WITHOUT_STOPPING, profile, process, NULL, NULL), 0);
    VEC_EACH (heap, &process->heaps) {
        VEC_EACH (site, &heap->sites)
            assert_true(site->stack < profile->nodes.count);
        assert_int_equal(ledger_each_block(reader, heap->id - 1, ignore_blocks, NULL, NULL), 0);
    }
    profile_free(profile);
}

/* Comes last: the tracker is of no use afterwards. */
static void test_the_reader_survives_scribbling(void **state)
{
    (void)state;
    VEC(uint64_t *) words = {0};
    for (off_t start = 0, end = 0; (start = lseek(ledger_file, end, SEEK_DATA)) >= 0;) {
        end = lseek(ledger_file, start, SEEK_HOLE);
        uint64_t *word = ledger_span(reader, (uint64_t)start, (uint64_t)(end - start));
        for (off_t offset = start; offset < end; offset += WORD, word++)
            if (*word)
                assert_true(vec_push(&words, word));
    }
    uint64_t resident = ledger_resident_bytes(reader);
    for (size_t round = 0; round < 150; round++) {
        for (size_t count = 0; count < MIN(20, words.count); count++)
            *words.items[below(1 + below(words.count))] = random_next(&seed) >> below(64);
        read_everything();
    }
    assert_true(ledger_resident_bytes(reader) < resident + (64 << 20));
    vec_free(&words);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_malloc_agrees_with_the_model),
        cmocka_unit_test(test_a_named_heap_agrees_with_the_model),
        cmocka_unit_test(test_ranges_agree_with_a_map_of_pages),
        cmocka_unit_test(test_gaps_and_weights_follow_the_exponential_law),
        cmocka_unit_test(test_the_reader_survives_scribbling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
