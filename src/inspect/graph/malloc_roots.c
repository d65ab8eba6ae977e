/* A stale word that is taken for a root hides a leak, and a live one that is passed over invents a
 * leak. So everything is a root except what is known to be dead. */
#include "inspect/graph/malloc_roots.h"

#include "base/text.h"
#include "inspect/graph/areas.h"
#include "inspect/graph/kernel_roots.h"

#include <sys/syscall.h>

enum {
    WORD = sizeof(uint64_t),
    RED_ZONE_BYTES = 128,
    CHUNK_HEADER_BYTES = 16,
    BLOCK_WORTH_SKIPPING = 64 << 10,
    ALLOCATOR_FRAME_WORDS = 256,
    REGISTER_WORDS = sizeof(struct user_regs_struct) / WORD,
};

struct finder {
    const struct root_search *search;
    const struct block_table *blocks;
    area_list areas;
    struct piece_reader pieces;
    struct root root; /* that the words being read belong to */
    bool in_globals;
    bool among_arenas; /* in libc's globals, which hold glibc's main arena */
};

static bool add_word(struct finder *finder, uint64_t word)
{
    uint32_t block = block_at(finder->blocks, word);
    return block == NO_BLOCK || heap_graph_add_root(finder->search->graph, finder->root.kind,
                                                    finder->root.tid, finder->root.name, block);
}

/* An arena points at the headers of free chunks, whose first word the block before may be using. */
static bool is_next_chunk(const struct block_table *blocks, uint32_t block, uint64_t word)
{
    return word % CHUNK_HEADER_BYTES == 0 && word != blocks->items[block].address &&
           word + WORD >= block_end(blocks, block);
}

static bool lies_in_block(const struct block_table *blocks, uint64_t slot)
{
    uint32_t block = block_at(blocks, slot);
    return block != NO_BLOCK && slot < block_end(blocks, block);
}

static int search_piece(void *context, const struct piece *piece)
{
    struct finder *finder = context;
    const struct block_table *blocks = finder->blocks;
    for (uint64_t slot = roundup(piece->start, WORD); slot + WORD <= piece->end; slot += WORD) {
        uint64_t word = piece_word(piece, slot);
        uint32_t block = block_at(blocks, word);
        if (block == NO_BLOCK || lies_in_block(blocks, slot) ||
            (finder->among_arenas && is_next_chunk(blocks, block, word)))
            continue;
        if (finder->in_globals
                ? !vec_push(finder->search->globals, (struct global_slot){slot, block})
                : !add_word(finder, word))
            return -ENOMEM;
    }
    return 0;
}

static int search_around_blocks(struct finder *finder, uint64_t start, uint64_t end)
{
    const struct block_table *blocks = finder->blocks;
    uint32_t block = block_table_search(blocks, start);
    int result = 0;
    for (block -= block > 0; result == 0 && block < blocks->count; block++) {
        if (blocks->items[block].address >= end)
            break;
        if (block_size(blocks, block) >= BLOCK_WORTH_SKIPPING) {
            result = read_pieces(&finder->pieces, start, blocks->items[block].address);
            start = MAX(start, block_end(blocks, block));
        }
    }
    return result ?: read_pieces(&finder->pieces, start, end);
}

/* ROOT_KINDS if the area holds no roots. */
static enum root_kind root_kind_of(const struct area *area, bool forked)
{
    switch (area->kind) {
    case AREA_ANONYMOUS:
    case AREA_PROGRAM:
        return ROOT_MAPPING;
    case AREA_FILE:
        return area->mapping->writable || area->mapping->anonymous_bytes ? ROOT_MAPPING
                                                                         : ROOT_KINDS;
    case AREA_GLOBALS:
        return ROOT_GLOBAL;
    case AREA_STACK:
        return ROOT_STACK;
    case AREA_THREAD_LOCAL:
        return ROOT_THREAD_LOCAL;
    case AREA_ALLOCATOR: /* a child's ledger does not say where its parent's blocks are */
        return forked ? ROOT_INHERITED : ROOT_KINDS;
    default:
        return ROOT_KINDS;
    }
}

static int search_area(struct finder *finder, const struct area *area)
{
    const struct ledger_identity *identity = ledger_identity(finder->search->reader);
    enum root_kind kind = root_kind_of(area, identity->forked);
    if (kind == ROOT_KINDS)
        return 0;
    const char *name = "";
    if (kind == ROOT_MAPPING)
        name = area->kind == AREA_FILE      ? path_last_part(area->mapping->path)
               : area->kind == AREA_PROGRAM ? "made by the program"
                                            : "of other origin";
    finder->root = (struct root){.kind = kind, .tid = area->tid, .name = (char *)name};
    finder->in_globals = kind == ROOT_GLOBAL;
    finder->among_arenas =
        !identity->foreign_allocator && mapping_is_of_module(area->mapping, "libc.so");
    return search_around_blocks(finder, area->start, area->end);
}

static bool is_exiting(const struct finder *finder, const struct stopped_thread *thread)
{
    const struct exiting_thread *exiting = finder->search->exiting;
    return exiting && exiting->thread_pointer == thread->registers.fs_base;
}

/* A thread that waits in libc got there by a call, which leaves nothing of the program's in the
 * vector registers or the red zone: only litter, often from malloc. */
static bool waits_in_libc(const struct finder *finder, const struct stopped_thread *thread)
{
    const struct mapping *code = maps_find(&finder->search->memory->maps, thread->registers.rip);
    return (int64_t)thread->registers.orig_rax >= 0 && code &&
           mapping_is_of_module(code, "libc.so");
}

static struct thread_position position_of(const struct finder *finder,
                                          const struct stopped_thread *thread)
{
    uint64_t stack_pointer = thread->registers.rsp;
    if (is_exiting(finder, thread))
        stack_pointer = finder->search->exiting->stack_pointer;
    else if (!waits_in_libc(finder, thread))
        stack_pointer -= RED_ZONE_BYTES;
    return (struct thread_position){thread->tid, thread->registers.fs_base, stack_pointer};
}

/* The functions of libc in which programs wait keep nothing else in scratch registers. */
static void forget_unused_arguments(struct user_regs_struct *registers)
{
    static const struct {
        uint16_t number, arguments;
    } calls[] = {
        {SYS_pause, 0}, {SYS_rt_sigsuspend, 2},   {SYS_read, 3},
        {SYS_poll, 3},  {SYS_accept, 3},          {SYS_accept4, 4},
        {SYS_wait4, 4}, {SYS_clock_nanosleep, 4}, {SYS_epoll_wait, 4},
    };
    unsigned long long *arguments[] = {&registers->rdi, &registers->rsi, &registers->rdx,
                                       &registers->r10, &registers->r8,  &registers->r9};
    for (size_t call = 0; call < COUNT_OF(calls); call++) {
        if (registers->orig_rax != calls[call].number)
            continue;
        for (size_t i = calls[call].arguments; i < COUNT_OF(arguments); i++)
            *arguments[i] = 0;
    }
}

static bool search_registers(struct finder *finder, const struct stopped_thread *thread)
{
    finder->root = (struct root){.kind = ROOT_REGISTERS, .tid = thread->tid, .name = ""};
    if (is_exiting(finder, thread)) /* its stack may be a block */
        return add_word(finder, thread->registers.rsp);

    bool waits = waits_in_libc(finder, thread);
    struct user_regs_struct registers = thread->registers;
    if (waits)
        forget_unused_arguments(&registers);
    uint64_t words[REGISTER_WORDS];
    memcpy(words, &registers, sizeof words);
    bool added = true;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        added = added && add_word(finder, words[i]);
    if (!waits) {
        VEC_EACH (word, &thread->vector_words)
            added = added && add_word(finder, *word);
    }
    return added;
}

static int compare_words(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* A block that is being reallocated is out of the ledger, and what it refers to is still live.
 * It lies somewhere between the other blocks, at an address that is in one of the thread's
 * registers or innermost frames. */
static int search_moving_block(struct finder *finder, const struct stopped_thread *thread)
{
    uint64_t words[REGISTER_WORDS + ALLOCATOR_FRAME_WORDS] = {0};
    memcpy(words, &thread->registers, sizeof thread->registers);
    remote_memory_read(finder->search->memory, thread->registers.rsp - RED_ZONE_BYTES,
                       words + REGISTER_WORDS, ALLOCATOR_FRAME_WORDS * WORD);
    qsort(words, COUNT_OF(words), WORD, compare_words);

    const struct block_table *blocks = finder->blocks;
    finder->root = (struct root){.kind = ROOT_REGISTERS, .tid = thread->tid, .name = ""};
    finder->in_globals = finder->among_arenas = false;
    uint64_t end = 0;
    int result = 0;
    for (const uint64_t *word = words; result == 0 && word < words + COUNT_OF(words); word++) {
        const struct area *area = area_at(&finder->areas, *word);
        if (!area || area->kind != AREA_ALLOCATOR || *word < end)
            continue;
        uint32_t next = block_table_search(blocks, *word);
        end = MIN(area->end, next < blocks->count ? blocks->items[next].address : UINT64_MAX);
        result = read_pieces(&finder->pieces, *word, end);
    }
    return result;
}

static int search_moving_blocks(struct finder *finder)
{
    struct ledger_reader *reader = finder->search->reader;
    int result = 0;
    for (uint32_t id = 1, count = ledger_thread_count(reader); id <= count; id++) {
        struct ledger_thread_summary summary;
        if (!ledger_thread_summary(reader, id, &summary) || !summary.reallocating)
            continue;
        VEC_EACH (thread, &finder->search->stop->threads) {
            if (result == 0 && thread->registers.fs_base == summary.thread_pointer)
                result = search_moving_block(finder, thread);
        }
    }
    return result;
}

static int find_areas(struct finder *finder)
{
    const struct root_search *search = finder->search;
    size_t count = search->stop->threads.count;
    struct thread_position *positions = calloc(count, sizeof *positions);
    if (!positions)
        return -ENOMEM;
    for (size_t i = 0; i < count; i++)
        positions[i] = position_of(finder, &search->stop->threads.items[i]);
    int result = areas_find(search->memory, search->reader, positions, count, &finder->areas);
    free(positions);
    return result;
}

int malloc_roots_find(const struct root_search *search)
{
    struct finder finder = {
        .search = search,
        .blocks = &search->graph->blocks,
        .pieces = {.memory = search->memory, .visit = search_piece, .context = &finder},
    };
    int result = find_areas(&finder);
    for (size_t i = 0; result == 0 && i < finder.areas.count; i++)
        result = search_area(&finder, &finder.areas.items[i]);
    VEC_EACH (thread, &search->stop->threads) {
        if (result == 0 && !search_registers(&finder, thread))
            result = -ENOMEM;
    }
    if (result == 0)
        result = search_moving_blocks(&finder);
    if (result == 0 && !kernel_roots_find(search->memory->living_tid, search->graph))
        result = -ENOMEM;
    vec_free(&finder.areas);
    free(finder.pieces.window);
    return result;
}
