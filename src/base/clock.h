/* Times are nanoseconds in a uint64_t throughout. */
#pragma once

#include <stdint.h>
#include <sys/time.h>
#include <time.h>

#define MILLISECOND UINT64_C(1000000)
#define SECOND (1000 * MILLISECOND)

static inline uint64_t clock_now(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline struct timeval clock_timeval(uint64_t nanoseconds)
{
    return (struct timeval){.tv_sec = (time_t)(nanoseconds / SECOND),
                            .tv_usec = (suseconds_t)(nanoseconds % SECOND / 1000)};
}
