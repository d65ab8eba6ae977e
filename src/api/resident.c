/* Widens ranges to pages, sorts and merges them, and asks mincore about each merged one. */
#include "api/resident.h"

#include "base/vec.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGES_AT_ONCE = 4096
};

struct span {
    uintptr_t start, end;
};

struct measurement {
    size_t page_size;
    struct span *spans;
    size_t count;
    unsigned char states[PAGES_AT_ONCE];
};

static int by_start(const void *a, const void *b)
{
    return ORDER(((const struct span *)a)->start, ((const struct span *)b)->start);
}

static int add_resident(struct measurement *measurement, struct span span, uint64_t *bytes)
{
    size_t page_size = measurement->page_size;
    while (span.start < span.end) {
        size_t pages = MIN((span.end - span.start) / page_size, PAGES_AT_ONCE);
        if (mincore((void *)span.start, pages * page_size, measurement->states) != 0)
            return -errno;
        for (size_t i = 0; i < pages; i++)
            *bytes += (measurement->states[i] & 1) * page_size;
        span.start += pages * page_size;
    }
    return 0;
}

/* -ENOMEM means that some page is not mapped. */
static int measure_merged(struct measurement *measurement, uint64_t *bytes)
{
    *bytes = 0;
    for (size_t i = 0; i < measurement->count;) {
        struct span merged = measurement->spans[i];
        for (; i < measurement->count && measurement->spans[i].start <= merged.end; i++)
            merged.end = MAX(merged.end, measurement->spans[i].end);
        int status = add_resident(measurement, merged, bytes);
        if (status)
            return status;
    }
    return 0;
}

static size_t drop_unmapped(struct measurement *measurement)
{
    size_t kept = 0;
    for (size_t i = 0; i < measurement->count; i++) {
        uint64_t ignored = 0;
        if (add_resident(measurement, measurement->spans[i], &ignored) != -ENOMEM)
            measurement->spans[kept++] = measurement->spans[i];
    }
    size_t dropped = measurement->count - kept;
    measurement->count = kept;
    return dropped;
}

/* Returns how many ranges wrap around the address space. */
static size_t widen(struct measurement *measurement, const struct heapwire_range *ranges,
                    size_t count)
{
    uintptr_t within_page = measurement->page_size - 1;
    size_t wrapping = 0;
    for (size_t i = 0; i < count; i++) {
        uintptr_t start = (uintptr_t)ranges[i].start, end;
        if (__builtin_add_overflow(start, ranges[i].size, &end) ||
            __builtin_add_overflow(end, within_page, &end))
            wrapping++;
        else if (ranges[i].size)
            measurement->spans[measurement->count++] =
                (struct span){start & ~within_page, end & ~within_page};
    }
    return wrapping;
}

int resident_measure(const struct heapwire_range *ranges, size_t count, struct resident_size *out)
{
    struct measurement measurement = {.page_size = sysconf(_SC_PAGESIZE),
                                      .spans = calloc(MAX(count, 1), sizeof(struct span))};
    if (!measurement.spans)
        return -ENOMEM;
    out->bad_ranges = widen(&measurement, ranges, count);
    qsort(measurement.spans, measurement.count, sizeof(struct span), by_start);
    int status = measure_merged(&measurement, &out->bytes);
    if (status == -ENOMEM) {
        out->bad_ranges += drop_unmapped(&measurement);
        status = measure_merged(&measurement, &out->bytes);
    }
    free(measurement.spans);
    return status;
}
