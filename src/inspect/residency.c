#include "inspect/residency.h"

#include "inspect/graph/areas.h"

#include <sys/user.h>

enum {
    /* The allocator's own writes keep most of a smaller block resident. */
    MEASURED_BLOCK_BYTES = 32 << 10
};

enum row {
    ROW_LIVE,
    ROW_ALLOCATOR,
    ROW_MAPPINGS,
    ROW_GLOBALS,
    ROW_STACKS,
    ROW_FILES,
    ROW_HEAPWIRE,
    ROWS,
};

static const char *const row_names[ROWS] = {
    "live blocks",    "allocator free space and overhead",
    "other mappings", "globals",
    "stacks",         "files",
    "heapwire",
};

static const enum row rows_of_areas[AREA_KINDS] = {
    [AREA_ANONYMOUS] = ROW_MAPPINGS,  [AREA_FILE] = ROW_FILES,
    [AREA_GLOBALS] = ROW_GLOBALS,     [AREA_PROGRAM] = ROW_MAPPINGS,
    [AREA_ALLOCATOR] = ROW_ALLOCATOR, [AREA_STACK] = ROW_STACKS,
    [AREA_DEAD_STACK] = ROW_STACKS,   [AREA_THREAD_LOCAL] = ROW_STACKS,
    [AREA_HEAPWIRE] = ROW_HEAPWIRE,
};

struct census {
    struct remote_memory memory;
    area_list areas;
    uint64_t resident[AREA_KINDS];
    uint64_t live_bytes;   /* the resident ones */
    uint64_t mapped_alone; /* resident bytes of the mappings that each hold one block */
};

static void measure_areas(struct census *census)
{
    uint64_t left = 0; /* of the mapping's resident size, which is what the kernel adds up */
    VEC_EACH (area, &census->areas) {
        if (area->start == area->mapping->start)
            left = area->mapping->resident_bytes;
        uint64_t bytes = left;
        if (left && area->end != area->mapping->end)
            bytes = MIN(left, remote_memory_resident(&census->memory, area->start, area->end));
        census->resident[area->kind] += bytes;
        left -= bytes;
    }
}

static void measure_large_block(struct census *census, const struct ledger_block *block)
{
    uint64_t end = block->address + block->size;
    double weight = (double)block->weighted_bytes / (double)block->size;
    uint64_t resident = remote_memory_resident(&census->memory, block->address, end);
    census->live_bytes += (uint64_t)(weight * (double)resident);

    const struct area *area = area_at(&census->areas, block->address);
    if (area && area->kind == AREA_ANONYMOUS) {
        resident = remote_memory_resident(&census->memory, block->address & PAGE_MASK,
                                          roundup(end, PAGE_SIZE));
        census->mapped_alone += (uint64_t)(weight * (double)resident);
    }
}

static int measure_blocks(void *context, const struct ledger_block *blocks, size_t count)
{
    struct census *census = context;
    for (const struct ledger_block *block = blocks; block < blocks + count; block++) {
        if (block->size < MEASURED_BLOCK_BYTES)
            census->live_bytes += block->weighted_bytes;
        else
            measure_large_block(census, block);
    }
    return 0;
}

static void move_bytes(uint64_t *from, uint64_t *to, uint64_t wanted)
{
    uint64_t moved = MIN(*from, wanted);
    *from -= moved;
    *to += moved;
}

static const char *row_name(enum row row, struct ledger_reader *reader, bool tracked)
{
    if (row == ROW_ALLOCATOR && !tracked)
        return "malloc, not tracked";
    if (row == ROW_ALLOCATOR && ledger_identity(reader)->forked)
        return "inherited heap, allocator free space and overhead";
    return row_names[row];
}

static int fill_rows(struct census *census, struct ledger_reader *reader, bool tracked,
                     struct profile *profile, struct profile_process *process)
{
    uint64_t rows[ROWS] = {0};
    move_bytes(&census->resident[AREA_ANONYMOUS], &rows[ROW_ALLOCATOR], census->mapped_alone);
    for (size_t kind = 0; kind < AREA_KINDS; kind++)
        rows[rows_of_areas[kind]] += census->resident[kind];
    move_bytes(&rows[ROW_ALLOCATOR], &rows[ROW_LIVE], census->live_bytes);

    if (!vec_reserve(&process->residency, ROWS))
        return -ENOMEM;
    process->residency.count = process->rss_bytes = 0;
    for (enum row row = tracked ? ROW_LIVE : ROW_ALLOCATOR; row < ROWS; row++) {
        string_id name = profile_string(profile, row_name(row, reader, tracked));
        process->residency.items[process->residency.count++] =
            (struct profile_share){name, rows[row]};
        process->rss_bytes += rows[row];
    }
    process->peak_rss_bytes = MAX(process->peak_rss_bytes, process->rss_bytes);
    return 0;
}

static int take_census(struct census *census, struct ledger_reader *reader, struct profile *profile,
                       struct profile_process *process)
{
    struct ledger_heap_summary summary;
    bool tracked = ledger_heap_summary(reader, HEAP_MALLOC, &summary) &&
                   !ledger_identity(reader)->malloc_hidden;
    int result = areas_find(&census->memory, reader, NULL, 0, &census->areas);
    if (result < 0)
        return result;
    measure_areas(census);
    if (tracked)
        result = ledger_each_block(reader, HEAP_MALLOC, measure_blocks, census, NULL);
    return result < 0 ? result : fill_rows(census, reader, tracked, profile, process);
}

int residency_read(pid_t pid, struct ledger_reader *reader, struct profile *profile,
                   struct profile_process *process, struct error *error)
{
    struct census census = {0};
    int result = remote_memory_open(pid, &census.memory, error);
    if (result == 0) {
        result = take_census(&census, reader, profile, process);
        remote_memory_explain(&census.memory, result, error);
    }
    vec_free(&census.areas);
    remote_memory_close(&census.memory);
    return result;
}
