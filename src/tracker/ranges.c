/* The ranges form a treap: a search tree by address that is also a heap by the hash of each
 * entry's index, which keeps it shallow. A reader ignores the tree and scans the entries. */
#include "tracker/ranges.h"

#include "tracker/record.h"

#include <sys/param.h>

enum {
    LOWER,
    HIGHER
};

static struct lock lock;
static uint32_t root;
static uint32_t first_unused; /* linked through children[LOWER] */
static _Atomic uint64_t additions;

void ranges_start(void)
{
    lock.state = root = first_unused = 0;
}

uint64_t ranges_clock(void)
{
    return additions;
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
    if (!storage_lock())
        return 0;
    if (table_prepare(TABLE_RANGES, sizeof(struct ledger_range)))
        id = table_publish(TABLE_RANGES);
    storage_unlock();
    return id;
}

static bool insert(const struct ledger_entry *entry, uint64_t added)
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
    range->added = added;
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

/* The link to the lowest range that overlaps, or NULL. */
static uint32_t *find_overlap(uintptr_t start, uintptr_t end)
{
    uint32_t *found = NULL;
    for (uint32_t *link = &root; *link; link = link_towards(*link, start)) {
        const struct ledger_entry *entry = &range_at(*link)->entry;
        if (entry->address < end && start < entry->address + entry->size) {
            found = link;
            if (entry->address <= start)
                break;
        }
    }
    return found;
}

/* Takes the addresses from `start` to `end` out of one range. */
static void cut(struct thread *thread, uint32_t *link, uintptr_t start, uintptr_t end)
{
    const struct ledger_range old = *range_at(*link);
    uintptr_t old_start = old.entry.address, old_end = old_start + old.entry.size;
    unlink_range(link);

    const struct ledger_entry rests[] = {
        exact_entry(old_start, MAX(start, old_start) - old_start, old.entry.tally),
        exact_entry(end, old_end - MIN(end, old_end), old.entry.tally),
    };
    int64_t objects = 1;
    uint64_t bytes = old.entry.size;
    for (size_t side = LOWER; side <= HIGHER; side++) {
        if (rests[side].size && insert(&rests[side], old.added)) {
            objects--;
            bytes -= rests[side].size;
        }
    }
    if (objects == 1)
        account_free(thread, HEAP_MMAP, &old.entry);
    else
        account_release(thread, HEAP_MMAP, old.entry.tally, objects, bytes);
}

static void cut_all(struct thread *thread, uintptr_t start, uintptr_t end, uint64_t clock)
{
    for (uint32_t *link; start < end && (link = find_overlap(start, end));) {
        const struct ledger_range *range = range_at(*link);
        uintptr_t next = range->entry.address + range->entry.size;
        if (range->added <= clock)
            cut(thread, link, start, end);
        start = next;
    }
}

static bool take_lock(void)
{
    bool taken = lock_take(&lock);
    if (!taken)
        count_loss(LOSS_NO_ROOM);
    return taken;
}

void ranges_remove(struct thread *thread, uintptr_t start, size_t size, uint64_t clock)
{
    if (take_lock()) {
        cut_all(thread, start, start + size, clock);
        lock_release(&lock);
    }
}

void ranges_add(struct thread *thread, uintptr_t start, size_t size, const struct caller *caller)
{
    uint32_t tally = LEDGER->heaps[HEAP_MMAP].control.mode == HEAP_OFF
                         ? 0
                         : record_stack(thread, HEAP_MMAP, &(struct allocation){.caller = *caller});
    if (!take_lock())
        return;
    cut_all(thread, start, start + size, additions);
    const struct ledger_entry entry = exact_entry(start, size, tally);
    if (tally && insert(&entry, ++additions))
        account_allocation(thread, HEAP_MMAP, tally_entry(tally), &entry);
    lock_release(&lock);
}
