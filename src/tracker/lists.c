#include "tracker/lists.h"

#include "tracker/sampler.h"
#include "tracker/storage.h"

/* A list's memory is replaced only by a larger piece, and stays mapped, so a thread that is still
 * writing under an earlier capacity stays within bounds. */
static struct {
    _Atomic(struct ledger_record *) records;
    _Atomic uint32_t capacity;
    uint32_t room;
} lists[LIST_COUNT];

void lists_start(void)
{
    for (unsigned list = 0; list < LIST_COUNT; list++)
        lists[list].capacity = lists[list].room = 0;
}

static void apply(enum record_list list)
{
    struct ledger_list *shared = &LEDGER->lists[list];
    uint32_t request = shared->requested, capacity = shared->capacity;
    if (request == shared->applied || capacity > MAX_LIST_CAPACITY)
        return;
    lists[list].capacity = 0;
    if (capacity > lists[list].room) {
        uint32_t room = 1;
        while (room < capacity)
            room *= 2;
        struct ledger_record *records = storage_take(room * sizeof *records, &shared->offset);
        if (!records)
            return;
        lists[list].records = records;
        lists[list].room = room;
    }
    shared->count = 0;
    shared->applied = request;
    lists[list].capacity = capacity;
}

unsigned lists_refresh(void)
{
    unsigned active = 0;
    for (unsigned list = 0; list < LIST_COUNT; list++) {
        const struct ledger_list *shared = &LEDGER->lists[list];
        if ((shared->requested != shared->applied || shared->capacity != lists[list].capacity) &&
            storage_lock()) {
            apply(list);
            storage_unlock();
        }
        active |= (lists[list].capacity != 0) << list;
    }
    return active;
}

void list_offer(enum record_list list, uint64_t size, uint32_t node, uint32_t thread,
                uint64_t *random)
{
    uint32_t capacity = lists[list].capacity;
    if (!capacity)
        return;
    uint64_t earlier = LEDGER->lists[list].count++;
    uint64_t position = earlier % capacity;
    if (list == LIST_FREQUENT_GARBAGE && earlier >= capacity) {
        position = random_next(random) % (earlier + 1);
        if (position >= capacity)
            return;
    }
    struct ledger_record *record = &lists[list].records[position];
    store_relaxed(&record->sequence, 0);
    keep_order();
    /* Atomic, because a thread that has gone round a short ring can meet another here. */
    __atomic_store_n(&record->size, size, __ATOMIC_RELAXED);
    __atomic_store_n(&record->node, node, __ATOMIC_RELAXED);
    __atomic_store_n(&record->thread, thread, __ATOMIC_RELAXED);
    store_release(&record->sequence, earlier + 1);
}
