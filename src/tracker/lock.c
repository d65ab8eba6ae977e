#include "tracker/lock.h"

#include "base/clock.h"
#include "tracker/common.h"
#include "tracker/system.h"

#include <errno.h>
#include <linux/futex.h>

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

bool lock_take(struct lock *lock)
{
    in_hand++;
    keep_order();
    if (atomic_compare_exchange_strong(&lock->state, &(uint32_t){FREE}, HELD) || wait_for(lock))
        return true;
    in_hand--;
    return false;
}

void lock_release(struct lock *lock)
{
    if (atomic_exchange(&lock->state, FREE) != HELD)
        system_call(SYS_futex, &lock->state, FUTEX_WAKE_PRIVATE, 1);
    keep_order();
    in_hand--;
}

bool lock_is_in_hand(void)
{
    return in_hand;
}
