#include "inspect/graph/areas.h"

#include "base/search.h"
#include "base/text.h"
#include "inspect/graph/thread_areas.h"

#include <elf.h>
#include <sys/user.h>

enum {
    MAX_PROGRAM_HEADERS = 64,
    ARENA_HEAP_BYTES = 64 << 20, /* glibc reserves and aligns each heap of a thread arena to this */
    ALLOCATOR_CHUNK_BYTES = 1 << 20, /* jemalloc and tcmalloc never map less */
};

/* The index of the first area that ends after `address`. */
static size_t first_area_after(const area_list *areas, uint64_t address)
{
    return vec_count_up_to(areas, end, address);
}

const struct area *area_at(const area_list *areas, uint64_t address)
{
    size_t index = first_area_after(areas, address);
    return index < areas->count && areas->items[index].start <= address ? &areas->items[index]
                                                                        : NULL;
}

static bool split_at(area_list *areas, uint64_t address)
{
    size_t index = first_area_after(areas, address);
    if (index == areas->count || areas->items[index].start >= address)
        return true;
    if (!vec_reserve(areas, areas->count + 1))
        return false;
    struct area *area = &areas->items[index];
    memmove(area + 1, area, (areas->count++ - index) * sizeof *area);
    area[0].end = area[1].start = address;
    return true;
}

bool areas_claim(area_list *areas, uint64_t start, uint64_t end, enum area_kind kind, pid_t tid)
{
    if (start >= end)
        return true;
    if (!split_at(areas, start) || !split_at(areas, end))
        return false;
    for (size_t i = first_area_after(areas, start); i < areas->count; i++) {
        if (areas->items[i].start >= end)
            break;
        areas->items[i].kind = kind;
        areas->items[i].tid = tid;
    }
    return true;
}

bool mapping_is_of_module(const struct mapping *mapping, const char *prefix)
{
    return strncmp(path_last_part(mapping->path), prefix, strlen(prefix)) == 0;
}

/* Shared anonymous memory has an inode and a path, but is no file to its user. */
static bool is_file(const struct mapping *mapping)
{
    return mapping->inode && strcmp(mapping->path, "/dev/zero") != 0;
}

static enum area_kind kind_by_name(const struct mapping *mapping)
{
    const char *path = mapping->path;
    if (mapping_is_of_module(mapping, "memfd:heapwire-ledger") ||
        mapping_is_of_module(mapping, "libheapwire-preload.so"))
        return AREA_HEAPWIRE;
    if (strcmp(path, "[heap]") == 0)
        return AREA_ALLOCATOR;
    if (strcmp(path, "[stack]") == 0)
        return AREA_STACK;
    if (is_file(mapping) || strncmp(path, "[v", 2) == 0) /* [vdso] and its kin */
        return AREA_FILE;
    return mapping->shared ? AREA_PROGRAM : AREA_ANONYMOUS;
}

/* The start of a module is where a file is mapped from its beginning, with code there or next. */
static bool starts_module(const struct maps *maps, const struct mapping *mapping)
{
    const struct mapping *next = mapping == vec_last(&maps->mappings) ? mapping : mapping + 1;
    return mapping->inode && !mapping->offset && !mapping->shared &&
           (mapping->executable || (next->inode == mapping->inode && next->executable));
}

/* Only the program headers tell where the bss ends. */
static bool claim_globals(const struct remote_memory *memory, const struct mapping *first,
                          area_list *areas)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
    if (!remote_memory_read(memory, first->start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_phnum > MAX_PROGRAM_HEADERS ||
        !remote_memory_read(memory, first->start + header.e_phoff, segments,
                            header.e_phnum * sizeof *segments))
        return true;

    bool ours = kind_by_name(first) == AREA_HEAPWIRE;
    uint64_t bias = 0;
    for (const Elf64_Phdr *segment = segments; segment < segments + header.e_phnum; segment++) {
        if (segment->p_type != PT_LOAD)
            continue;
        if (segment->p_offset == 0)
            bias = first->start - segment->p_vaddr;
        uint64_t start = bias + segment->p_vaddr;
        if (segment->p_flags & PF_W &&
            !areas_claim(areas, start & PAGE_MASK, roundup(start + segment->p_memsz, PAGE_SIZE),
                         ours ? AREA_HEAPWIRE : AREA_GLOBALS, 0))
            return false;
    }
    return true;
}

static int claim_program_mappings(void *areas, const struct ledger_block *blocks, size_t count)
{
    for (const struct ledger_block *block = blocks; block < blocks + count; block++) {
        const struct area *area = area_at(areas, block->address);
        bool anonymous = area && (area->kind == AREA_ANONYMOUS || area->kind == AREA_ALLOCATOR);
        if (anonymous &&
            !areas_claim(areas, block->address, block->address + block->size, AREA_PROGRAM, 0))
            return -ENOMEM;
    }
    return 0;
}

/* How glibc starts each heap of a thread arena. The arena follows this in its first heap. */
struct arena_heap {
    uint64_t arena, previous, size, accessible_size;
};

static bool is_arena_heap(const struct remote_memory *memory, uint64_t address)
{
    struct arena_heap heap;
    return remote_memory_resident(memory, address, address + 1) &&
           remote_memory_read(memory, address, &heap, sizeof heap) &&
           heap.arena % ARENA_HEAP_BYTES - sizeof heap <= sizeof heap &&
           heap.previous % ARENA_HEAP_BYTES == 0 && heap.size && heap.size % PAGE_SIZE == 0 &&
           heap.size <= heap.accessible_size && heap.accessible_size <= ARENA_HEAP_BYTES;
}

static bool claim_thread_arenas(const struct remote_memory *memory, area_list *areas)
{
    for (size_t i = 0; i < areas->count; i++) {
        struct area area = areas->items[i];
        if (area.kind != AREA_ANONYMOUS || !area.mapping->writable)
            continue;
        for (uint64_t at = roundup(area.start, ARENA_HEAP_BYTES); at < area.end;
             at += ARENA_HEAP_BYTES) {
            if (is_arena_heap(memory, at) &&
                !areas_claim(areas, at, MIN(area.end, at + ARENA_HEAP_BYTES), AREA_ALLOCATOR, 0))
                return false;
        }
    }
    return true;
}

/* Another allocator's layout is unknown, but it is the one that maps much without our noticing. */
static void claim_large_leftovers(area_list *areas)
{
    VEC_EACH (area, areas) {
        if (area->kind == AREA_ANONYMOUS && area->end - area->start >= ALLOCATOR_CHUNK_BYTES)
            area->kind = AREA_ALLOCATOR;
    }
}

int areas_find(const struct remote_memory *memory, struct ledger_reader *reader,
               const struct thread_position *threads, size_t thread_count, area_list *areas)
{
    VEC_EACH (mapping, &memory->maps.mappings) {
        struct area area = {mapping->start, mapping->end, kind_by_name(mapping),
                            .mapping = mapping};
        if (!vec_push(areas, area))
            return -ENOMEM;
    }
    VEC_EACH (mapping, &memory->maps.mappings) {
        if (starts_module(&memory->maps, mapping) && !claim_globals(memory, mapping, areas))
            return -ENOMEM;
    }

    struct ledger_heap_summary mappings;
    int result = 0;
    if (ledger_heap_summary(reader, HEAP_MMAP, &mappings))
        result = ledger_each_block(reader, HEAP_MMAP, claim_program_mappings, areas, NULL);
    if (result == 0)
        result = claim_thread_areas(memory, threads, thread_count, areas);
    if (result < 0)
        return result;

    if (ledger_identity(reader)->foreign_allocator)
        claim_large_leftovers(areas);
    else if (!claim_thread_arenas(memory, areas))
        return -ENOMEM;
    return 0;
}
