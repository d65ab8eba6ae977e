/* A lock that gives up. A signal can stop its holder for good: the handler may jump away, or park
 * the thread for a collector that then calls mmap. Losing records is better than hanging. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct lock {
    _Atomic uint32_t state; /* 0 when free */
};

/* False after 5 s behind one holder, and from then on at once, until that one lets go. */
__attribute__((warn_unused_result)) bool lock_take(struct lock *lock);
void lock_release(struct lock *lock);

/* Whether this thread holds a lock or waits for one. */
bool lock_is_in_hand(void);
