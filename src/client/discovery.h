/* Finds the processes that are being served on this machine, without disturbing their servers. */
#pragma once

#include "base/vec.h"
#include "server/folder.h"

struct served_process {
    uint32_t pid;
    char name[SOCKET_PROCESS_NAME_SIZE];
    char *socket_path;
};

struct discovery {
    VEC(struct served_process) processes; /* by rising pid */
    char *folders;                        /* where it looked, for messages */
};

/* A runtime folder that does not exist is empty. Free the result even after a failure. */
int discovery_run(struct discovery *out, struct error *error);
/* The same, but root also finds those of other users. Unless `matches` is NULL, only the processes
 * that it accepts are looked at. */
typedef bool process_matcher(const struct served_process *process, const void *wanted);
int discovery_run_widely(process_matcher *matches, const void *wanted, struct discovery *out,
                         struct error *error);
void discovery_free(struct discovery *discovery);

/* For a relay: returns a non-blocking socket connected to a served process, or a negative errno.
 * The server does not take whoever speaks through it for the process's owner. */
int discovery_connect(uint32_t pid, struct error *error);
