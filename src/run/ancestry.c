/* Follows a process's parents through /proc. The launcher adopts orphans, so the line of a
 * descendant always leads to it. */
#include "run/ancestry.h"

#include "inspect/procfs.h"

#include <unistd.h>

enum ancestry ancestry_of(pid_t pid)
{
    pid_t own = getpid();
    if (pid == 0) /* in an outer pid namespace */
        return ANCESTRY_STRANGER;
    if (own == 1) /* where /proc may still be that of the outer namespace */
        return ANCESTRY_OURS;
    struct buffer status = {0};
    while (pid > 1 && pid != own && procfs_read(&status, "/proc/%d/status", pid) == 0)
        pid = (pid_t)procfs_field(&status, "PPid");
    buffer_free(&status);
    /* A process that is being reaped shows a parent of 0. */
    return pid == own ? ANCESTRY_OURS : pid == 1 ? ANCESTRY_STRANGER : ANCESTRY_UNKNOWN;
}
