#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <sys/param.h>

enum {
    BYTES_WORTH_A_THREAD = 1 << 20
};

size_t count_shares(uint64_t bytes)
{
    cpu_set_t usable;
    size_t processors = sched_getaffinity(0, sizeof usable, &usable) ? 1 : CPU_COUNT(&usable);
    return MIN(MIN(processors, MAX_SHARES), bytes / BYTES_WORTH_A_THREAD + 1);
}

void work_in_parallel(void *(*work)(void *share), void *shares, size_t count, size_t share_size)
{
    pthread_t threads[MAX_SHARES];
    size_t started = 0;
    while (started + 1 < count && pthread_create(&threads[started], NULL, work,
                                                 (char *)shares + started * share_size) == 0)
        started++;
    for (size_t share = started; share < count; share++)
        work((char *)shares + share * share_size);
    while (started)
        pthread_join(threads[--started], NULL);
}
