/* A runtime's type names and frames, by id. They live in private memory, which a forked child
 * inherits, and are copied into a ledger when a stack first uses them. */
#pragma once

#include <stdint.h>

struct name {
    const char *text, *file;
    uint32_t line;
    uint32_t next; /* in its hash chain */
};

/* Returns an id from 1, or -ENOMEM. */
int name_intern(const char *text, const char *file, uint32_t line);
/* NULL if there is no such id. */
const struct name *name_entry(uint32_t id);
uint32_t names_count(void);
/* In a forked child, where the lock may have been left held. */
void names_start(void);
