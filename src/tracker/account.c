#include "tracker/account.h"

enum {
    DRIFT_STEP = 16
};

void account_publish(struct thread *thread, uint32_t heap)
{
    struct thread_heap *own = &thread->heaps[heap];
    int64_t live = thread->shared.usage[heap].live_bytes;
    LEDGER->heaps[heap].published_bytes += live - own->published_bytes;
    own->published_bytes = live;
    /* The allowance grows with use, so a quiet thread's peak is all but exact. */
    if (own->publish_beyond < MAX_UNPUBLISHED_BYTES)
        own->publish_beyond += DRIFT_STEP;
}
