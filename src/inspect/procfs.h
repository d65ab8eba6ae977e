/* Reads the small text files of /proc. Failures are negative errno values. */
#pragma once

#include "base/vec.h"
#include "protocol/bytes.h"

#include <sys/types.h>

/* Replaces `text` by a file's contents, with a NUL after them. */
int procfs_read(struct buffer *text, const char *path_format, ...)
    __attribute__((format(printf, 2, 3)));

/* The last number on the line "NAME:..." of a status file, or 0. */
uint64_t procfs_field(const struct buffer *text, const char *name);
/* The same from the status of a process or thread, which it reads. */
uint64_t procfs_status(pid_t pid, const char *name);

typedef VEC(pid_t) tid_list;
/* Replaces `tids` by a process's threads, oldest first. */
int procfs_threads(pid_t pid, tid_list *tids);

struct thread_stat {
    char name[16];
    char state; /* R, S, D, T, t, Z or X */
    uint64_t user_ticks, system_ticks;
};
int procfs_thread_stat(pid_t pid, pid_t tid, struct thread_stat *out);

static inline bool thread_has_ended(const struct thread_stat *stat)
{
    return stat->state == 'Z' || stat->state == 'X';
}

/* By a signal or a debugger. */
bool procfs_is_stopped(pid_t pid);

/* An id under which /proc shows the process's memory and files: `pid` itself, or another thread's
 * if the main one has left through pthread_exit. */
pid_t procfs_living_thread(pid_t pid);
