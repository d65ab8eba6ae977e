/* Follows a process's parents through /proc. The launcher adopts orphans, so the line of a
 * descendant always leads to it. */
#include "run/ancestry.h"

#include "inspect/procfs.h"

#include <unistd.h>

static tid_list elders;

static pid_t *find_elder(pid_t pid)
{
    VEC_EACH (elder, &elders)
        if (*elder == pid)
            return elder;
    return NULL;
}

static bool read_children(tid_list *children)
{
    struct buffer text = {0};
    bool complete = procfs_read(&text, "/proc/thread-self/children") == 0;
    char *next = (char *)text.data;
    for (long pid; complete && (pid = strtol(next, &next, 10)) > 0;)
        complete = vec_push(children, (pid_t)pid);
    buffer_free(&text);
    return complete;
}

void ancestry_note_elders(void)
{
    read_children(&elders);
}

void ancestry_note_reaped(pid_t pid)
{
    pid_t *elder = find_elder(pid);
    if (elder)
        *elder = elders.items[--elders.count];
}

bool ancestry_only_elders_remain(void)
{
    tid_list children = {0};
    bool only = elders.count && read_children(&children);
    VEC_EACH (child, &children)
        only = only && find_elder(*child);
    vec_free(&children);
    return only;
}

enum ancestry ancestry_of(pid_t pid)
{
    pid_t own = getpid();
    if (pid == 0) /* in an outer pid namespace */
        return ANCESTRY_STRANGER;
    if (own == 1) /* where /proc may still be that of the outer namespace */
        return ANCESTRY_OURS;
    struct buffer status = {0};
    while (pid > 1 && pid != own && !find_elder(pid) &&
           procfs_read(&status, "/proc/%d/status", pid) == 0)
        pid = (pid_t)procfs_field(&status, "PPid");
    buffer_free(&status);
    if (pid == 1 || find_elder(pid))
        return ANCESTRY_STRANGER;
    /* A process that is being reaped shows a parent of 0. */
    return pid == own ? ANCESTRY_OURS : ANCESTRY_UNKNOWN;
}
