/* A ledger that its host has scribbled on. The real tracker writes one, and the input is a list of
 * changes to it: each picks a word that is in use, a place near it, a width and a value. */
#include "fuzz.h"

#include "inspect/runtime.h"
#include "inspect/runtime_area.h"
#include "tracker/life.h"
#include "tracker/ranges.h"
#include "tracker/record.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    MAX_CHANGES = 32,
    CHANGE_BYTES = 12,
    BLOCK_COUNT = 24,
};

static int ledger_fd = -1;

bool tracker_configure(struct tracker_settings *settings)
{
    *settings = (struct tracker_settings){.recent_capacity = 8, .depth = 6};
    return true;
}

bool tracker_publish(int fd)
{
    ledger_fd = fd;
    return fd >= 0;
}

/* The tracker never touches a block, so these need not exist. */
static const void *block_at(uint32_t heap, size_t index)
{
    return (const void *)(((uintptr_t)(heap + 1) << 32) + index * 0x10000 + index % 2 * 8);
}

static void map_page(const struct allocation *allocation)
{
    struct thread *thread = thread_enter();
    REQUIRE(thread);
    ranges_add(thread, (uintptr_t)allocation->block / PAGE_BYTES * PAGE_BYTES, PAGE_BYTES,
               &allocation->caller);
    thread_leave(thread);
}

static __attribute__((noinline)) void allocate(uint32_t heap, size_t index)
{
    const uint32_t frame = tracker_api.intern_frame("step", "script.lua", index % 3);
    const struct allocation allocation = {.block = block_at(heap, index),
                                          .size = 24 << index % 8,
                                          .caller = THIS_CALLER(),
                                          .type = tracker_api.intern_type("table"),
                                          .frames = &frame,
                                          .frame_count = 1};
    if (heap == HEAP_MALLOC)
        record_malloc(allocation.block, allocation.size, allocation.caller.pc, allocation.caller.sp,
                      allocation.caller.bp);
    else if (heap == HEAP_MMAP)
        map_page(&allocation);
    else if (tracker_api.wants(heap, allocation.size))
        tracker_api.record(heap, &allocation);
    if (index % 4 == 0 && heap == HEAP_MALLOC)
        record_free(heap, allocation.block);
    else if (index % 4 == 0 && heap != HEAP_MMAP)
        tracker_api.freed(heap, allocation.block);
}

static void write_ledger(void)
{
    hooked_malloc.present = true;
    REQUIRE(life_start());
    ledger_resize_list(LEDGER, LIST_RECENT_GARBAGE, 4);
    const int heaps[] = {HEAP_MALLOC, HEAP_MMAP,
                         tracker_api.heap_new("pool", BACKED_BY_MALLOC, HEAP_EXACT, 0)};
    for (size_t i = 0; i < COUNT_OF(heaps) * BLOCK_COUNT; i++)
        allocate(heaps[i / BLOCK_COUNT], i % BLOCK_COUNT);
    uint64_t offset;
    struct runtime_area *area = tracker_api.share(sizeof *area, &offset);
    area->collector_count = 1;
    strcpy(area->collectors[0].name, "young");
    tracker_api.set_runtime_offset(offset);
}

struct ledger_reader *fuzz_ledger_reader(void)
{
    if (ledger_fd < 0)
        write_ledger();
    struct ledger_reader *reader = NULL;
    ledger_reader_open(dup(ledger_fd), &reader, &(struct error){0});
    return reader;
}

static struct {
    uint8_t *bytes;
    size_t size;
    VEC(uint32_t) used; /* the offsets of the words that are not zero */
} ledger;

static void survey_ledger(void)
{
    ledger_reader_free(fuzz_ledger_reader());
    uint64_t end;
    REQUIRE(storage_allocate(PAGE_BYTES, &end));
    ledger.size = end + PAGE_BYTES;
    ledger.bytes = mmap(NULL, ledger.size, PROT_READ | PROT_WRITE, MAP_SHARED, ledger_fd, 0);
    REQUIRE(ledger.bytes != MAP_FAILED);
    for (off_t at = 0; (at = lseek(ledger_fd, at, SEEK_DATA)) >= 0 && at < (off_t)end;)
        for (off_t hole = lseek(ledger_fd, at, SEEK_HOLE); at < hole; at += sizeof(uint64_t))
            REQUIRE(!*(uint64_t *)(ledger.bytes + at) || vec_push(&ledger.used, at));
}

static int count_blocks(void *count, const struct ledger_block *blocks, size_t more)
{
    (void)blocks;
    *(size_t *)count += more;
    return 0;
}

/* Returns how many live blocks it found. */
static size_t read_everything(struct ledger_reader *reader)
{
    struct error error;
    struct ledger_module_summary module;
    struct profile *profile = profile_new();
    struct profile_process *process = profile_add_process(profile);
    ledger_origins origins = {0};
    size_t blocks = 0;
    for (uint32_t heap = 0; heap < 4; heap++)
        ledger_each_block(reader, heap, count_blocks, &blocks, &error);
    ledger_module_summary(reader, ledger_module_count(reader), &module);
    if (ledger_read(reader, PARTS_WITHOUT_STOPPING, profile, process, &origins, &error) == 0) {
        runtime_read_collectors(reader, profile, process);
        fuzz_use_profile(profile);
    }
    vec_free(&origins);
    profile_free(profile);
    return blocks;
}

static void run_ledger(const uint8_t *data, size_t size)
{
    if (!ledger.bytes)
        survey_ledger();
    struct {
        uint8_t *place;
        uint64_t was;
    } changes[MAX_CHANGES];
    size_t count = 0;
    for (struct cursor input = cursor_over(data, size);
         count < MAX_CHANGES && cursor_left(&input) >= CHANGE_BYTES; count++) {
        size_t offset = ledger.used.items[cursor_u16(&input) % ledger.used.count];
        changes[count].place = ledger.bytes + offset + cursor_u8(&input) % 16 * sizeof(uint32_t);
        size_t width = 1 << cursor_u8(&input) % 4;
        memcpy(&changes[count].was, changes[count].place, sizeof(uint64_t));
        memcpy(changes[count].place, cursor_take(&input, sizeof(uint64_t)), width);
    }

    struct ledger_reader *reader = fuzz_ledger_reader();
    size_t blocks = reader ? read_everything(reader) : 0;
    REQUIRE(count || blocks == BLOCK_COUNT + 2 * (BLOCK_COUNT - BLOCK_COUNT / 4));
    ledger_reader_free(reader);

    while (count--)
        memcpy(changes[count].place, &changes[count].was, sizeof(uint64_t));
    /* Reading a hole fills it, and would add up over the runs. */
    fallocate(ledger_fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)ledger.size,
              LEDGER_MAX_BYTES - ledger.size);
}

static void put_ledger_seeds(void)
{
    const uint64_t values[] = {0, 1, 0x1000, 0xffffff, UINT32_MAX, LEDGER_MAX_BYTES - 8};
    survey_ledger();
    for (size_t first = 0; first < ledger.used.count; first += 16) {
        struct buffer seed = {0};
        buffer_u16(&seed, first);
        buffer_u16(&seed, 3);
        buffer_u64_le(&seed, values[first / 16 % COUNT_OF(values)]);
        fuzz_seed(&seed);
    }
}

const struct fuzz_target ledger_target = {"ledger", put_ledger_seeds, run_ledger};
