/* Stops a process's threads with ptrace for a moment, unnoticed: signals are delivered afterwards
 * and interrupted system calls start again. One stop is in force at a time; a second one waits.
 *
 * The tracer is a thread of its own that never calls wait, so it takes no exit status from anybody.
 * A caller that waits for any child also sees CLD_TRAPPED stops and the exits of traced threads,
 * and must drop both. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct stopped_thread {
    pid_t tid;
    struct user_regs_struct registers; /* fs_base is the thread pointer */
    VEC(uint64_t) vector_words;        /* the XSAVE area: x87, SSE, AVX and AVX-512 registers */
};

struct stop {
    pid_t pid;
    VEC(struct stopped_thread) threads; /* at least one */
    struct tracer *tracer;              /* private */
};

/* Stops every thread, or none: -EPERM says why ptrace is denied, -ESRCH that the process has ended,
 * and -ETIMEDOUT which thread would not stop. */
int stop_process(pid_t pid, struct stop **out, struct error *error);
/* The same for one thread, while the others run on. It leaves out the vector registers. */
int stop_thread(pid_t pid, pid_t tid, struct stop **out, struct error *error);

/* False once the process has been killed: then what was read from it may be incomplete. */
bool stop_holds(const struct stop *stop);

/* Copies memory up to the first unreadable page, and returns how many bytes that was. Any thread
 * may call it. For batches, use process_vm_readv on the first thread's tid: `pid` has no memory
 * once the main thread has left through pthread_exit. */
size_t stop_read(const struct stop *stop, uint64_t address, void *bytes, size_t size);

/* Lets the threads go and frees `stop`, which may be NULL. Returns how long they were stopped. */
uint64_t stop_resume(struct stop *stop);
