#include "tracker/life.h"

#include "base/clock.h"
#include "tracker/block_table.h"
#include "tracker/filter.h"
#include "tracker/lists.h"
#include "tracker/modules.h"
#include "tracker/names.h"
#include "tracker/ranges.h"
#include "tracker/shadow.h"
#include "tracker/stack_tree.h"
#include "tracker/thread.h"

#include "tracker/system.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

union life_page life_page;
struct life life;
struct hooked_malloc hooked_malloc;

/* Appends as much of `text` as fits, and returns the new length. */
static size_t append(char *buffer, size_t size, size_t length, const char *text)
{
    size_t added = strnlen(text, size - 1 - length);
    memcpy(buffer + length, text, added);
    return length + added;
}

static void define_heap(struct ledger_header *header, uint32_t index, const char *name,
                        enum heap_backing backing, enum heap_mode mode, uint64_t interval)
{
    struct ledger_heap *heap = &header->heaps[index];
    append(heap->name, sizeof heap->name, 0, name);
    heap->backing = backing;
    heap->control.heap = index;
    ledger_switch_heap(header, index, mode, interval ? interval : DEFAULT_SAMPLE_INTERVAL);
}

int life_add_heap(const char *name, enum heap_backing backing, enum heap_mode mode,
                  uint64_t interval)
{
    if (!storage_lock())
        return -ENOSPC;
    uint32_t count = LEDGER->heap_count;
    int result = count < MAX_HEAPS ? (int)count : -ENOSPC;
    if (strcmp(name, "malloc") == 0 || strcmp(name, "mmap") == 0)
        result = -EEXIST;
    for (uint32_t index = HEAP_MMAP + 1; index < MIN(count, MAX_HEAPS); index++)
        if (strncmp(LEDGER->heaps[index].name, name, sizeof LEDGER->heaps[index].name - 1) == 0)
            result = -EEXIST;
    if (result >= 0) {
        define_heap(LEDGER, count, name, backing, mode, interval);
        LEDGER->heap_count = count + 1;
    }
    storage_unlock();
    return result;
}

static void describe_program(struct ledger_header *header, const struct tracker_settings *settings)
{
    const char *executed = (const char *)getauxval(AT_EXECFN);
    const char *slash = strrchr(executed, '/');
    append(header->name, sizeof header->name, 0, slash ? slash + 1 : executed);
    size_t length = 0;
    for (char **argument = initial_arguments(); *argument; argument++) {
        length = append(header->command, sizeof header->command, length, length ? " " : "");
        length = append(header->command, sizeof header->command, length, *argument);
    }

    header->heap_count = HEAP_MMAP + 1;
    if (hooked_malloc.present) {
        define_heap(header, HEAP_MALLOC, "malloc", BACKED_BY_SYSTEM,
                    settings->sample_interval ? HEAP_SAMPLED : HEAP_EXACT,
                    settings->sample_interval);
        define_heap(header, HEAP_MMAP, "mmap", BACKED_BY_SYSTEM, HEAP_EXACT, 0);
    }
    ledger_resize_list(header, LIST_RECENT, settings->recent_capacity);
}

/* A forked child keeps its parent's heaps and settings, and none of its blocks. */
static void inherit(struct ledger_header *header, const struct ledger_header *parent)
{
    header->forked = true;
    append(header->name, sizeof header->name, 0, parent->name);
    append(header->command, sizeof header->command, 0, parent->command);
    header->heap_count = MIN(parent->heap_count, MAX_HEAPS);
    for (uint32_t index = 0; index < header->heap_count; index++) {
        const struct ledger_heap *heap = &parent->heaps[index];
        header->heaps[index].control.changes = heap->control.changes;
        define_heap(header, index, heap->name, heap->backing, heap->control.mode,
                    heap->control.interval);
    }
    for (unsigned list = 0; list < LIST_COUNT; list++)
        ledger_resize_list(header, list, parent->lists[list].capacity);
    header->generation += parent->generation;
}

static bool start_tables(void)
{
    block_tables_start();
    lists_start();
    modules_start();
    names_start();
    ranges_start();
    threads_start();
    return rules_start() && stack_tree_start() && tallies_start() &&
           shadow_start(!hooked_malloc.foreign);
}

/* Returns the descriptor of a ledger that is ready for use, or a negative errno. A forked child
 * has no settings of its own. */
static int create_ledger(const struct tracker_settings *settings)
{
    struct ledger_header *header;
    int fd = storage_create(&header);
    if (fd < 0)
        return fd;
    life.ledger_number++;
    if (settings)
        describe_program(header, settings);
    else
        inherit(header, LEDGER);
    header->magic = LEDGER_MAGIC;
    header->pid = (uint32_t)system_call(SYS_getpid);
    struct timespec now = {0};
    system_call(SYS_clock_gettime, CLOCK_REALTIME, &now);
    header->start_time = (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
    header->malloc_hidden = hooked_malloc.hidden;
    header->foreign_allocator = hooked_malloc.foreign;
    header->allocator_address = hooked_malloc.allocator_address;
    header->tracker_address = (uintptr_t)create_ledger;

    int result = storage_adopt_header(fd);
    if (result == 0 && start_tables())
        return fd;
    system_call(SYS_close, fd);
    return result ? result : -ENOMEM;
}

static void clear_malloc_filter(void)
{
    memset((void *)malloc_filter, FILTER_CLEAR, FILTER_BYTES);
    for (size_t offset = 0; offset <= hooked_malloc.own_size; offset += 1 << FILTER_SHIFT)
        filter_pin(malloc_filter, hooked_malloc.own_blocks + offset);
}

static bool start_first_ledger(void)
{
    struct tracker_settings settings = {.depth = DEFAULT_DEPTH};
    if (!tracker_configure(&settings))
        return false;
    life.depth = MIN(settings.depth ? settings.depth : DEFAULT_DEPTH, MAX_DEPTH);
    life.uses_shadow = hooked_malloc.present && !settings.sample_interval;
    if (hooked_malloc.present && !life.uses_shadow)
        clear_malloc_filter();
    readable_start();
    long result = system_call(SYS_madvise, &life_page, sizeof life_page, MADV_WIPEONFORK);
    return tracker_publish(result ? (int)result : create_ledger(&settings));
}

static bool start_child_ledger(void)
{
    if (LEDGER->magic != LEDGER_MAGIC)
        return false;
    /* Only the parent's ledger can tell of a child that has no way to the launcher. */
    struct ledger_header *parent = storage_view(sizeof header_pages);
    bool tracked = tracker_publish(create_ledger(NULL));
    if (parent) {
        parent->losses[LOSS_UNTRACKED_CHILD] += !tracked;
        system_call(SYS_munmap, parent, sizeof header_pages);
    }
    return tracked;
}

bool life_start(void)
{
    uint32_t stage = STAGE_NEW;
    if (life_page.stage == STAGE_NEW &&
        atomic_compare_exchange_strong(&life_page.stage, &stage, STAGE_STARTING)) {
        int saved_errno = errno;
        bool tracked = life.ledger_number ? start_child_ledger() : start_first_ledger();
        if (!tracked)
            storage_abandon();
        life_page.stage = tracked ? STAGE_TRACKING : STAGE_UNTRACKED;
        errno = saved_errno;
    }
    while (life_page.stage == STAGE_STARTING)
        system_call(SYS_sched_yield);
    return is_tracking();
}

/* A thread reads a few pointers into the ledger before it marks itself busy. */
static NOINLINE bool interrupted_tracker(void)
{
    if (thread_is_busy())
        return true;
    struct thread *thread = thread_current() ? thread_enter() : NULL;
    if (!thread)
        return false;
    unwind(&thread->unwinder, THIS_CALLER());
    struct eh_image own;
    bool interrupted =
        module_at((uintptr_t)life_start, &own) &&
        unwind_was_interrupted_in(&thread->unwinder, (uintptr_t)own.start, (uintptr_t)own.end);
    thread_leave(thread);
    return interrupted;
}

static void before_fork(void)
{
    if (is_tracking() && interrupted_tracker())
        storage_copy();
}

static void after_fork_in_parent(void)
{
    storage_settle_copy(false);
}

/* A child attaches at once, while it still has the rights and the root that its parent had. */
static void after_fork_in_child(void)
{
    if (!storage_settle_copy(true) && life.ledger_number && !thread_is_busy())
        thread_attach();
}

__attribute__((constructor)) static void watch_for_forks(void)
{
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}
