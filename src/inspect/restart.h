/* Hides a ptrace stop from the system call that it interrupted. Only the tracer of the one stop in
 * force calls these. */
#pragma once

#include <sys/types.h>
#include <sys/user.h>

/* For a thread that has just stopped with these registers. */
void restart_interrupted_call(pid_t tid, struct user_regs_struct registers);
/* For the moment when the threads go on. */
void restart_note_release(void);
