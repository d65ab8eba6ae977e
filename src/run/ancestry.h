/* Tells the launcher's descendants from other processes. */
#pragma once

#include <sys/types.h>

enum ancestry {
    ANCESTRY_OURS,
    ANCESTRY_STRANGER,
    ANCESTRY_UNKNOWN, /* it has gone, or /proc hides it or one of its ancestors */
};

enum ancestry ancestry_of(pid_t pid);
