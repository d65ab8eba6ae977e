#include "server/backlog.h"

#include "base/clock.h"

#include <sys/param.h>

#define STALL_TIME SECOND

enum {
    SMALL_REPLY = 64 * 1024,
    BUDGET = 256 << 20,
    LARGEST_SHARE = BUDGET / 4, /* so that one huge dump does not shut everybody else out */
};

static uint64_t total_bytes(const struct backlog *backlog)
{
    uint64_t total = 0;
    for (const struct backlog_entry *entry = LIST_FIRST(backlog); entry;
         entry = LIST_NEXT(entry, link))
        total += entry->bytes;
    return total;
}

static void evict_stalled(struct backlog *backlog, uint64_t now)
{
    for (struct backlog_entry *entry = LIST_FIRST(backlog), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        if (now - entry->progress_time >= STALL_TIME) {
            backlog_remove(entry);
            entry->evict(entry->context);
        }
    }
}

bool backlog_add(struct backlog *backlog, struct backlog_entry *entry, uint64_t bytes)
{
    if (bytes <= SMALL_REPLY)
        return true;
    uint64_t share = MIN(bytes, LARGEST_SHARE), now = clock_now(CLOCK_MONOTONIC);
    if (total_bytes(backlog) + share > BUDGET)
        evict_stalled(backlog, now);
    if (total_bytes(backlog) + share > BUDGET)
        return false;
    entry->bytes = share;
    entry->progress_time = now;
    LIST_INSERT_HEAD(backlog, entry, link);
    return true;
}

void backlog_note_progress(struct backlog_entry *entry)
{
    if (entry->bytes)
        entry->progress_time = clock_now(CLOCK_MONOTONIC);
}

void backlog_remove(struct backlog_entry *entry)
{
    if (entry->bytes)
        LIST_REMOVE(entry, link);
    entry->bytes = 0;
}
