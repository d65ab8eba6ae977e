/* glibc puts a thread's descriptor at the top of its stack, with its static thread-local storage
 * just below, and keeps the stack of an ended thread for the next. What is left in such a stack
 * would hide leaks. All that is assumed of glibc's layout is checked as it is read; a stack that is
 * not recognised stays a root as a whole, which can hide a leak but never invents one. */
#include "inspect/graph/thread_areas.h"

#include "inspect/graph/nested_stack.h"

#include <sys/user.h>

enum {
    LINK_OFFSET = 0x2c0, /* of a descriptor's place in a list, after the header of the x86-64 ABI */
    DESCRIPTOR_ALIGNMENT = 64,
    DESCRIPTOR_BYTES = 0x900,
    TLS_MODULES_READ = 64,
    MAX_LOADER_WORDS = 4096,
    MAX_LISTED_THREADS = 1 << 20,
};

/* The loader has the heads of these lists side by side. */
enum thread_list {
    THREADS_ON_GLIBC_STACKS,
    THREADS_ON_OWN_STACKS,
    THREADS_CACHED,
    THREAD_LISTS,
};

struct link {
    uint64_t next, previous;
};

struct descriptor {
    uint64_t address;
    uint64_t tls_vector;
    struct link link;
    uint64_t stack_start, stack_end; /* zeroes for the main thread */
};

static bool read_descriptor(const struct remote_memory *memory, uint64_t address,
                            struct descriptor *out)
{
    uint64_t words[DESCRIPTOR_BYTES / sizeof(uint64_t)];
    if (address % DESCRIPTOR_ALIGNMENT ||
        !remote_memory_read(memory, address, words, sizeof words) || words[0] != address ||
        words[2] != address)
        return false;

    const uint64_t *link = &words[LINK_OFFSET / sizeof *words];
    *out = (struct descriptor){address, words[1], .link = {link[0], link[1]}};
    /* Where the stack's start and size lie differs between versions, but no other pair of words
     * describes a range that ends just above the descriptor. */
    for (const uint64_t *word = link; word + 1 < words + COUNT_OF(words); word++) {
        uint64_t start = word[0], size = word[1];
        if (start >= PAGE_SIZE && start < address && size < start &&
            start + size - address - DESCRIPTOR_BYTES < PAGE_SIZE) {
            out->stack_start = start;
            out->stack_end = start + size;
            break;
        }
    }
    return true;
}

static bool is_list_head(const struct remote_memory *memory, uint64_t address, struct link head)
{
    struct descriptor first;
    if (head.next == address)
        return head.previous == address;
    return head.next > PAGE_SIZE && read_descriptor(memory, head.next - LINK_OFFSET, &first) &&
           first.link.previous == address;
}

/* Returns the address of the first head, or 0. */
static uint64_t find_lists(const struct remote_memory *memory, const struct area *loader_data,
                           struct link heads[THREAD_LISTS])
{
    uint64_t words[MAX_LOADER_WORDS];
    size_t count = MIN((loader_data->end - loader_data->start) / sizeof *words, COUNT_OF(words));
    if (!remote_memory_read(memory, loader_data->start, words, count * sizeof *words))
        return 0;

    for (size_t i = 0; i + 2 * THREAD_LISTS <= count; i++) {
        uint64_t address = loader_data->start + i * sizeof *words;
        memcpy(heads, &words[i], THREAD_LISTS * sizeof *heads);
        size_t list = 0;
        while (list < THREAD_LISTS &&
               is_list_head(memory, address + list * sizeof *heads, heads[list]))
            list++;
        if (list == THREAD_LISTS)
            return address;
    }
    return 0;
}

/* A cached descriptor still owns its vector of TLS blocks. One that is not yet joined, or not yet
 * started, also holds the thread's result or argument. */
static bool claim_as_ended(const struct descriptor *thread, bool cached, area_list *areas)
{
    uint64_t live_end = cached ? thread->address + 2 * sizeof(uint64_t) : thread->stack_end;
    return !thread->stack_end ||
           (areas_claim(areas, thread->stack_start, thread->stack_end, AREA_DEAD_STACK, 0) &&
            areas_claim(areas, thread->address, live_end, AREA_THREAD_LOCAL, 0));
}

/* Claims every stack that glibc made as if its thread had ended. */
static bool claim_listed_threads(const struct remote_memory *memory, area_list *areas)
{
    struct link heads[THREAD_LISTS];
    uint64_t lists = 0;
    VEC_EACH (area, areas) {
        if (!lists && area->kind == AREA_GLOBALS && area->mapping->writable &&
            mapping_is_of_module(area->mapping, "ld-linux"))
            lists = find_lists(memory, area, heads);
    }

    for (size_t list = 0; lists && list < THREAD_LISTS; list++) {
        struct descriptor thread = {.link = heads[list]};
        for (size_t count = 0; list != THREADS_ON_OWN_STACKS && count < MAX_LISTED_THREADS &&
                               read_descriptor(memory, thread.link.next - LINK_OFFSET, &thread);
             count++) {
            if (!claim_as_ended(&thread, list == THREADS_CACHED, areas))
                return false;
        }
    }
    return true;
}

/* The lowest block of thread-local storage under the descriptor. It decides only a root's name.
 */
static uint64_t static_tls_start(const struct remote_memory *memory,
                                 const struct descriptor *thread)
{
    struct {
        uint64_t value, to_free;
    } entries[TLS_MODULES_READ]; /* the length comes before the vector, and entry 0 is no block */
    const struct mapping *home = maps_find(&memory->maps, thread->address);
    uint64_t length = 0, start = thread->address, floor = home ? home->start : start;
    remote_memory_read(memory, thread->tls_vector - sizeof *entries, &length, sizeof length);
    length = MIN(length, COUNT_OF(entries));
    if (!length || !remote_memory_read(memory, thread->tls_vector + sizeof *entries, entries,
                                       length * sizeof *entries))
        return start;
    for (size_t i = 0; i < length; i++) {
        if (!entries[i].to_free && entries[i].value >= floor)
            start = MIN(start, entries[i].value);
    }
    return start;
}

/* A thread that runs elsewhere, on a fiber or a signal stack, may return to any depth of its own.
 */
static bool claim_stack(const struct remote_memory *memory, area_list *areas, uint64_t start,
                        uint64_t end, const struct thread_position *position)
{
    uint64_t pointer = position->stack_pointer;
    bool elsewhere =
        pointer < start || pointer >= end || runs_on_nested_stack(memory, start, pointer, end);
    uint64_t live = elsewhere ? start : pointer;
    return areas_claim(areas, start, live, AREA_DEAD_STACK, position->tid) &&
           areas_claim(areas, live, end, AREA_STACK, position->tid);
}

static bool claim_living_thread(const struct remote_memory *memory,
                                const struct thread_position *position, area_list *areas)
{
    struct descriptor thread = {0};
    bool described = read_descriptor(memory, position->thread_pointer, &thread);
    uint64_t start = thread.stack_start, end = thread.stack_end;
    /* Otherwise it is on the main stack, or has changed its thread pointer and was taken for ended.
     */
    const struct area *area = area_at(areas, position->stack_pointer);
    if (!end && area && (area->kind == AREA_STACK || area->kind == AREA_DEAD_STACK)) {
        start = area->start;
        end = area->end;
    }
    if (!claim_stack(memory, areas, start, end, position))
        return false;
    return !described || areas_claim(areas, static_tls_start(memory, &thread),
                                     thread.stack_end ?: thread.address + DESCRIPTOR_BYTES,
                                     AREA_THREAD_LOCAL, position->tid);
}

int claim_thread_areas(const struct remote_memory *memory, const struct thread_position *threads,
                       size_t thread_count, area_list *areas)
{
    if (!claim_listed_threads(memory, areas))
        return -ENOMEM;
    for (size_t i = 0; i < thread_count; i++) {
        if (!claim_living_thread(memory, &threads[i], areas))
            return -ENOMEM;
    }
    return 0;
}
