#include "inspect/remote_memory.h"

#include "inspect/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

/* The flags of an entry in /proc/PID/pagemap. */
#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)

enum {
    PAGES_AT_ONCE = 2048
};

static int open_proc_file(pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

int remote_memory_open(pid_t pid, struct remote_memory *memory, struct error *error)
{
    pid_t tid = procfs_living_thread(pid);
    *memory = (struct remote_memory){pid, tid, .pagemap_fd = -1, .memory_fd = -1};
    int result = maps_read(pid, MAPS_RESIDENCY, &memory->maps, error);
    if (result < 0)
        return result;
    memory->memory_fd = open_proc_file(tid, "mem");
    memory->pagemap_fd = open_proc_file(tid, "pagemap");
    return remote_memory_explain(memory, memory->pagemap_fd < 0 ? -errno : 0, error);
}

void remote_memory_close(struct remote_memory *memory)
{
    maps_free(&memory->maps);
    if (memory->pagemap_fd >= 0)
        close(memory->pagemap_fd);
    if (memory->memory_fd >= 0)
        close(memory->memory_fd);
}

int remote_memory_explain(const struct remote_memory *memory, int result, struct error *error)
{
    if (result >= 0)
        return result;
    if (result == -ENOMEM)
        return error_no_memory(error);
    if (result == -ESRCH)
        return error_set(error, ESRCH, "process %d ended during the scan", memory->pid);
    return error_set(error, -result, "cannot read the memory of process %d: %s", memory->pid,
                     strerror(-result));
}

/* Copies up to the first page that has no contents, and returns how many bytes that was. */
static ssize_t copy_bytes(const struct remote_memory *memory, uint64_t address, void *bytes,
                          size_t size)
{
    struct iovec local = {bytes, size}, remote = {(void *)address, size};
    ssize_t copied = process_vm_readv(memory->living_tid, &local, 1, &remote, 1, 0);
    if (copied > 0)
        return copied;

    /* This is slower, but sees through the page's protection. */
    if (memory->memory_fd < 0)
        return -errno;
    copied = pread(memory->memory_fd, bytes, size, (off_t)address);
    if (copied < 0)
        return errno == EIO ? 0 : -errno;
    return copied ?: -ESRCH;
}

bool remote_memory_read(const struct remote_memory *memory, uint64_t address, void *bytes,
                        size_t size)
{
    return copy_bytes(memory, address, bytes, size) == (ssize_t)size;
}

struct page_search {
    const struct remote_memory *memory;
    uint64_t flags; /* any of these makes a page wanted */
    int (*visit)(void *context, uint64_t start, uint64_t end);
    void *context;
};

static int search_pages(const struct page_search *search, uint64_t start, uint64_t end)
{
    uint64_t entries[PAGES_AT_ONCE];
    for (uint64_t page = start / PAGE_SIZE; page * PAGE_SIZE < end;) {
        size_t count = MIN(howmany(end, PAGE_SIZE) - page, PAGES_AT_ONCE);
        ssize_t size = pread(search->memory->pagemap_fd, entries, count * sizeof *entries,
                             (off_t)(page * sizeof *entries));
        if (size <= 0)
            return size ? -errno : -ESRCH;
        count = size / sizeof *entries;

        for (size_t next = 0; next < count; next++) {
            size_t first = next;
            while (next < count && entries[next] & search->flags)
                next++;
            int result = 0;
            if (next > first)
                result = search->visit(search->context, MAX(start, (page + first) * PAGE_SIZE),
                                       MIN(end, (page + next) * PAGE_SIZE));
            if (result)
                return result;
        }
        page += count;
    }
    return 0;
}

/* Huge pages from hugetlbfs, which has inodes, are left out of the resident size. */
static bool is_untouched(const struct mapping *mapping)
{
    return !mapping->inode && !mapping->resident_bytes && !mapping->swapped_bytes;
}

static int search_mappings(const struct page_search *search, uint64_t start, uint64_t end)
{
    const struct maps *maps = &search->memory->maps;
    const struct mapping *past = maps->mappings.items + maps->mappings.count;
    const struct mapping *mapping = maps_find(maps, start) ?: maps->mappings.items;
    int result = 0;
    for (; result == 0 && mapping < past && mapping->start < end; mapping++) {
        if (mapping->end > start && !is_untouched(mapping))
            result = search_pages(search, MAX(start, mapping->start), MIN(end, mapping->end));
    }
    return result;
}

static int read_touched(void *context, uint64_t start, uint64_t end)
{
    struct piece_reader *reader = context;
    while (start < end) {
        size_t misalignment = start % sizeof(uint64_t);
        uint8_t *bytes = reader->window + misalignment;
        ssize_t size =
            copy_bytes(reader->memory, start, bytes, MIN(end - start, WINDOW_BYTES - misalignment));
        int result = (int)size;
        if (size > 0)
            result = reader->visit(reader->context, &(struct piece){start, start + size, bytes});
        if (result)
            return result;
        start += size ?: (ssize_t)(PAGE_SIZE - start % PAGE_SIZE);
    }
    return 0;
}

int read_pieces(struct piece_reader *reader, uint64_t start, uint64_t end)
{
    if (!reader->window && !(reader->window = aligned_alloc(PAGE_SIZE, WINDOW_BYTES)))
        return -ENOMEM;
    struct page_search search = {reader->memory, PAGE_PRESENT | PAGE_SWAPPED, read_touched, reader};
    return start < end ? search_mappings(&search, start, end) : 0;
}

static int add_bytes(void *total, uint64_t start, uint64_t end)
{
    *(uint64_t *)total += end - start;
    return 0;
}

uint64_t remote_memory_resident(const struct remote_memory *memory, uint64_t start, uint64_t end)
{
    uint64_t total = 0;
    search_mappings(&(struct page_search){memory, PAGE_PRESENT, add_bytes, &total}, start, end);
    return total;
}
