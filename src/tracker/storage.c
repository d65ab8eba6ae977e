#include "tracker/storage.h"

#include "tracker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

enum {
    FIRST_SEGMENT_BYTES = 3 << 20,
    MAX_SEGMENTS = 256,
    SMALLEST_DISCARD = 256 * 1024,
};

/* Each segment is mapped with one spare page beyond its end. The descriptor is long closed when
 * more is needed, so that page is moved and stretched to become the next segment. */
struct segment {
    char *memory;
    uint64_t offset, size;
    /* The spare page's, or 0 once it may have moved: a forked child must not unmap its place. */
    size_t spare_size;
};

union header_pages header_pages;
struct storage storage;
static struct segment segments[MAX_SEGMENTS];
static unsigned segment_count;
static uint64_t used;
static _Thread_local char *copy __attribute__((tls_model("initial-exec")));

static void unmap_segments(void)
{
    while (segment_count) {
        const struct segment *segment = &segments[--segment_count];
        system_call(SYS_munmap, segment->memory, segment->size + segment->spare_size);
    }
}

static long map_file(void *address, size_t size, long fd)
{
    long memory = system_call(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                              MAP_SHARED | (address ? MAP_FIXED : 0), fd, 0);
    if (!system_call_failed(memory))
        system_call(SYS_madvise, memory, size, MADV_DONTDUMP);
    return memory;
}

static long size_and_map(long fd)
{
    /* Going past the limit on file size would raise SIGXFSZ. */
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    system_call(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    storage.capacity = MIN(limit.rlim_cur, LEDGER_MAX_BYTES) / PAGE_BYTES * PAGE_BYTES;
    if (storage.capacity < FIRST_SEGMENT_BYTES)
        return -EFBIG;

    long result = system_call(SYS_ftruncate, fd, storage.capacity);
    if (result == 0)
        result = system_call(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
    return result == 0 ? map_file(NULL, FIRST_SEGMENT_BYTES + PAGE_BYTES, fd) : result;
}

int storage_create(struct ledger_header **header)
{
    unmap_segments();
    storage = (struct storage){0};

    long fd = system_call(SYS_memfd_create, LEDGER_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return (int)fd;
    long memory = size_and_map(fd);
    if (system_call_failed(memory)) {
        system_call(SYS_close, fd);
        return (int)memory;
    }
    segments[segment_count++] =
        (struct segment){(char *)memory, 0, FIRST_SEGMENT_BYTES, PAGE_BYTES};
    used = sizeof header_pages;
    *header = (struct ledger_header *)memory;
    for (unsigned table = 0; table < TABLE_COUNT; table++)
        (*header)->tables[table].count = 1;
    return (int)fd;
}

int storage_adopt_header(int fd)
{
    long result = map_file(&header_pages, sizeof header_pages, fd);
    return system_call_failed(result) ? (int)result : 0;
}

void storage_abandon(void)
{
    unmap_segments();
    map_private(&header_pages, sizeof header_pages);
}

/* The copy is laid out as the file is, after a page that holds its size. */
void storage_copy(void)
{
    unsigned count = segment_count;
    size_t size = PAGE_BYTES + segments[count - 1].offset + segments[count - 1].size + PAGE_BYTES;
    copy = map_private(NULL, size);
    if (!copy)
        return;
    *(size_t *)copy = size;
    for (const struct segment *segment = segments; segment < segments + count; segment++)
        memcpy(copy + PAGE_BYTES + segment->offset, segment->memory,
               MIN(segment->size, used - segment->offset));
}

static void move_over(void *target, const char *source, size_t size)
{
    system_call(SYS_mremap, source, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, target);
}

bool storage_settle_copy(bool is_child)
{
    if (!copy)
        return false;
    size_t size = *(const size_t *)copy;
    if (is_child && map_private(&header_pages, sizeof header_pages))
        memcpy(&header_pages, copy + PAGE_BYTES, sizeof header_pages);
    for (const struct segment *segment = segments; is_child && segment < segments + segment_count;
         segment++)
        if (PAGE_BYTES + segment->offset + segment->size < size)
            move_over(segment->memory, copy + PAGE_BYTES + segment->offset,
                      segment->size + segment->spare_size);
    system_call(SYS_munmap, copy, size);
    copy = NULL;
    return true;
}

void storage_unpin(void)
{
    if (!storage_lock())
        return;
    for (const struct segment *segment = segments; segment < segments + segment_count; segment++)
        system_call(SYS_munlock, segment->memory, segment->size + segment->spare_size);
    storage_unlock();
}

void *storage_view(size_t size)
{
    long memory = size <= storage.capacity
                      ? system_call(SYS_mremap, &header_pages, 0, size, MREMAP_MAYMOVE)
                      : -EINVAL;
    return system_call_failed(memory) ? NULL : (void *)memory;
}

bool storage_lock(void)
{
    return lock_take(&storage.lock);
}

void storage_unlock(void)
{
    lock_release(&storage.lock);
}

static bool add_segment(uint64_t size)
{
    struct segment *last = &segments[segment_count - 1];
    uint64_t offset = last->offset + last->size;
    size = round_up(size, PAGE_BYTES);
    if (segment_count == MAX_SEGMENTS || size > storage.capacity - offset)
        return false;
    last->spare_size = 0;
    long memory = system_call(SYS_mremap, last->memory + last->size, PAGE_BYTES, size + PAGE_BYTES,
                              MREMAP_MAYMOVE);
    if (system_call_failed(memory)) {
        last->spare_size = PAGE_BYTES;
        return false;
    }
    segments[segment_count] = (struct segment){(char *)memory, offset, size, PAGE_BYTES};
    keep_order(); /* a fork may copy this at any moment */
    segment_count++;
    used = offset;
    return true;
}

static char *take_aligned(size_t size, size_t alignment, uint64_t *offset)
{
    const struct segment *last = &segments[segment_count - 1];
    if (round_up(used, alignment) + size > last->offset + last->size) {
        uint64_t generous = MAX(used / 4, FIRST_SEGMENT_BYTES);
        if (!add_segment(MAX(size, generous)) && !add_segment(size))
            return NULL;
        last++;
    }
    uint64_t start = round_up(used, alignment);
    used = start + size;
    if (offset)
        *offset = start;
    return last->memory + (start - last->offset);
}

void *storage_take(size_t size, uint64_t *offset)
{
    if (size > storage.capacity)
        return NULL;
    return take_aligned(size, size >= PAGE_BYTES ? PAGE_BYTES : CACHE_LINE, offset);
}

void *storage_allocate(size_t size, uint64_t *offset)
{
    if (!storage_lock())
        return NULL;
    void *memory = storage_take(size, offset);
    storage_unlock();
    return memory;
}

uint64_t storage_take_text(const char *first, const char *second, uint32_t line)
{
    size_t first_size = strnlen(first, MAX_TEXT_BYTES - 1);
    size_t second_size = strnlen(second, MAX_TEXT_BYTES - 1);
    size_t size = first_size + second_size + 2;
    uint64_t offset;
    struct ledger_text *text = (void *)take_aligned(sizeof *text + size, WORD, &offset);
    if (!text)
        return 0;
    text->size = (uint32_t)size;
    text->line = line;
    memcpy(text->bytes, first, first_size);
    memcpy(text->bytes + first_size + 1, second, second_size);
    return offset;
}

const struct ledger_text *storage_text(uint64_t offset)
{
    const struct segment *segment = &segments[segment_count - 1];
    while (segment->offset > offset)
        segment--;
    return (const void *)(segment->memory + (offset - segment->offset));
}

void storage_discard(void *memory, size_t size)
{
    if (size >= SMALLEST_DISCARD)
        system_call(SYS_madvise, memory, size, MADV_REMOVE);
}

void *table_prepare(enum ledger_table table, size_t entry_size)
{
    struct ledger_array *array = &LEDGER->tables[table];
    uint32_t chunk = array_position(array->count).chunk;
    if (chunk >= ARRAY_CHUNKS)
        return NULL;
    char **memory = &storage.chunks[table][chunk];
    if (!*memory)
        *memory = storage_take(array_chunk_length(chunk) * entry_size, &array->chunks[chunk]);
    return *memory ? table_entry(table, array->count, entry_size) : NULL;
}

uint32_t table_publish(enum ledger_table table)
{
    uint32_t index = load_relaxed(&LEDGER->tables[table].count);
    store_release(&LEDGER->tables[table].count, index + 1);
    return index;
}
