/* Reads a process's memory map from /proc. */
#pragma once

#include "base/error.h"
#include "base/vec.h"
#include "protocol/bytes.h"

#include <sys/types.h>

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* in the file */
    uint64_t device, inode;
    const char *path; /* or "[heap]", "[stack]" and so on; empty if anonymous */
    bool deleted;     /* the kernel's " (deleted)" is taken off the path */
    bool readable, writable, executable, shared;
    uint64_t resident_bytes, anonymous_bytes, swapped_bytes; /* only with MAPS_RESIDENCY */
};

struct maps {
    VEC(struct mapping) mappings; /* by rising address */
    struct buffer text;           /* holds the paths */
};

enum maps_detail {
    MAPS_RANGES,
    MAPS_RESIDENCY, /* from smaps, which takes time in proportion to the resident size */
};

/* Free `out` on failure too. -ESRCH if the process has ended. */
int maps_read(pid_t pid, enum maps_detail detail, struct maps *out, struct error *error);
void maps_free(struct maps *maps);

/* The mapping that holds `address`, or NULL. */
const struct mapping *maps_find(const struct maps *maps, uint64_t address);
