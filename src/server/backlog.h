/* Bounds the memory that all clients together hold in large replies which they have yet to read. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* Zero-initialise it, but for the last two. */
struct backlog_entry {
    LIST_ENTRY(backlog_entry) link;
    uint64_t bytes; /* 0 while it is not listed */
    uint64_t progress_time;
    void (*evict)(void *context); /* must end the connection, but not at once */
    void *context;
};

LIST_HEAD(backlog, backlog_entry);

/* Lists a reply, after evicting stalled clients if room is short. False if there is still none. */
bool backlog_add(struct backlog *backlog, struct backlog_entry *entry, uint64_t bytes);
/* These ignore an entry that is not listed. */
void backlog_note_progress(struct backlog_entry *entry);
void backlog_remove(struct backlog_entry *entry);
