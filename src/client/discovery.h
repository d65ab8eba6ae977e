/* Finds the processes that are being served on this machine, without disturbing their servers. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

struct served_process {
    uint32_t pid;
    char name[64];
    char *socket_path;
};

struct discovery {
    VEC(struct served_process) processes; /* by rising pid */
    char *folders;                        /* where it looked, for messages */
};

/* A runtime folder that does not exist is empty. Free the result even after a failure. */
int discovery_run(struct discovery *out, struct error *error);
void discovery_free(struct discovery *discovery);

/* Returns a non-blocking socket connected to a served process, or a negative errno. */
int discovery_connect(uint32_t pid, struct error *error);
