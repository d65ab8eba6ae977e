/* The ranges form a treap: a search tree by address that is also a heap by the hash of each
 * entry's index, which keeps it shallow. A reader ignores the tree and scans the entries. */
#include "tracker/ranges.h"

#include "tracker/record.h"

#include <sys/param.h>

enum {
    LOWER,
    HIGHER
};

static pthread_mutex_t lock;
static uint32_t root;
static uint32_t first_unused; /* linked through children[LOWER] */

void ranges_start(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    root = first_unused = 0;
}

void ranges_lock(void)
{
    pthread_mutex_lock(&lock);
}

void ranges_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

static struct ledger_range *range_at(uint32_t id)
{
    return table_entry(TABLE_RANGES, id, sizeof(struct ledger_range));
}

static bool outranks(uint32_t id, uint32_t other)
{
    return hash_in(hash_in(0, id), id) > hash_in(hash_in(0, other), other);
}

static uint32_t *link_towards(uint32_t id, uintptr_t address)
{
    return &range_at(id)->children[address > range_at(id)->entry.address ? HIGHER : LOWER];
}

static uint32_t take_unused(void)
{
    uint32_t id = first_unused;
    if (id) {
        first_unused = range_at(id)->children[LOWER];
        return id;
    }
    storage_lock();
    if (table_prepare(TABLE_RANGES, sizeof(struct ledger_range)))
        id = table_publish(TABLE_RANGES);
    storage_unlock();
    return id;
}

static bool insert(const struct ledger_entry *entry)
{
    uint32_t id = take_unused();
    if (!id) {
        count_loss(LOSS_NO_ROOM);
        return false;
    }
    uint32_t *link = &root;
    while (*link && outranks(*link, id))
        link = link_towards(*link, entry->address);

    /* What hung there is split between the new entry's two sides. */
    struct ledger_range *range = range_at(id);
    uint32_t *lower = &range->children[LOWER], *higher = &range->children[HIGHER];
    for (uint32_t rest = *link; rest;) {
        uint32_t **side = range_at(rest)->entry.address < entry->address ? &lower : &higher;
        **side = rest;
        *side = link_towards(rest, entry->address);
        rest = **side;
    }
    *lower = *higher = 0;
    entry_publish(&range->entry, entry);
    *link = id;
    return true;
}

static void unlink_range(uint32_t *link)
{
    uint32_t id = *link;
    uint32_t lower = range_at(id)->children[LOWER], higher = range_at(id)->children[HIGHER];
    while (lower && higher) {
        bool lower_rises = outranks(lower, higher);
        uint32_t *rising = lower_rises ? &lower : &higher;
        *link = *rising;
        link = &range_at(*rising)->children[lower_rises ? HIGHER : LOWER];
        *rising = *link;
    }
    *link = lower | higher;
    *range_at(id) = (struct ledger_range){.children[LOWER] = first_unused};
    first_unused = id;
}

/* The link to some range that overlaps, or to nothing. */
static uint32_t *find_overlap(uintptr_t start, uintptr_t end)
{
    uint32_t *link = &root;
    while (*link) {
        const struct ledger_entry *entry = &range_at(*link)->entry;
        if (entry->address < end && start < entry->address + entry->size)
            break;
        link = link_towards(*link, start);
    }
    return link;
}

void ranges_remove(struct thread *thread, uintptr_t start, size_t size)
{
    uintptr_t end = start + size;
    for (uint32_t *link; size && *(link = find_overlap(start, end));) {
        const struct ledger_entry old = range_at(*link)->entry;
        uintptr_t old_end = old.address + old.size;
        unlink_range(link);

        const struct ledger_entry rests[] = {
            exact_entry(old.address, MAX(start, old.address) - old.address, old.tally),
            exact_entry(end, old_end - MIN(end, old_end), old.tally),
        };
        int64_t objects = 1;
        uint64_t bytes = old.size;
        for (size_t side = LOWER; side <= HIGHER; side++) {
            if (rests[side].size && insert(&rests[side])) {
                objects--;
                bytes -= rests[side].size;
            }
        }
        if (objects == 1)
            account_free(thread, HEAP_MMAP, &old);
        else
            account_release(thread, HEAP_MMAP, old.tally, objects, bytes);
    }
}

void ranges_add(struct thread *thread, uintptr_t start, size_t size, const struct caller *caller)
{
    ranges_remove(thread, start, size);
    if (LEDGER->heaps[HEAP_MMAP].control.mode == HEAP_OFF)
        return;
    uint32_t tally = record_stack(thread, HEAP_MMAP, &(struct allocation){.caller = *caller});
    const struct ledger_entry entry = exact_entry(start, size, tally);
    if (tally && insert(&entry))
        account_allocation(thread, HEAP_MMAP, tally_entry(tally), &entry);
}
