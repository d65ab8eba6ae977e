#include "tracker/lock.h"

#include "base/clock.h"
#include "tracker/common.h"
#include "tracker/system.h"

#include <errno.h>
#include <linux/futex.h>
#include <sys/single_threaded.h>

enum lock_state {
    FREE,
    HELD,
    AWAITED,
    STUCK
};

/* Many short waits, so that a stop of the whole process uses up only one. */
enum {
    WAIT_MILLISECONDS = 50,
    PATIENCE_MILLISECONDS = 5000
};

static _Thread_local unsigned in_hand __attribute__((tls_model("initial-exec")));

static COLD bool wait_for(struct lock *lock)
{
    const struct timespec wait = {.tv_nsec = WAIT_MILLISECONDS * MILLISECOND};
    for (unsigned waited = 0; lock->state != STUCK;) {
        if (atomic_exchange(&lock->state, AWAITED) == FREE)
            return true;
        long result = system_call(SYS_futex, &lock->state, FUTEX_WAIT_PRIVATE, AWAITED, &wait);
        if (result == 0 || result == -EAGAIN)
            waited = 0;
        else
            waited += result == -ETIMEDOUT ? WAIT_MILLISECONDS : 1;
        if (waited >= PATIENCE_MILLISECONDS)
            atomic_compare_exchange_strong(&lock->state, &(uint32_t){AWAITED}, STUCK);
    }
    return false;
}

/* Atomic instructions are most of a lock's cost, and a lone thread needs none. */
static bool change(struct lock *lock, uint32_t from, uint32_t to)
{
    if (!__libc_single_threaded)
        return atomic_compare_exchange_strong(&lock->state, &from, to);
    bool matches = load_relaxed(&lock->state) == from;
    keep_order();
    if (matches)
        store_relaxed(&lock->state, to);
    keep_order();
    return matches;
}

bool lock_take(struct lock *lock)
{
    in_hand++;
    keep_order();
    if (change(lock, FREE, HELD) || wait_for(lock))
        return true;
    in_hand--;
    return false;
}

void lock_release(struct lock *lock)
{
    if (!change(lock, HELD, FREE)) {
        lock->state = FREE;
        system_call(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    }
    keep_order();
    in_hand--;
}

bool lock_is_in_hand(void)
{
    return in_hand;
}
