/* The launcher's living descendants. Follows each from its first notice to its end, through every
 * exec, and hands its images to the server and the archive. It belongs to the loop's thread. */
#pragma once

#include "run/archive.h"
#include "run/supervisor.h"
#include "server/server.h"

struct family;

struct family_parts {
    struct event_base *base;
    const struct run_options *options;
    struct symbols *symbols;
    struct server *server;
    struct archive *archive;
};

/* `descriptor_limit` is the program's. */
int family_new(const struct family_parts *parts, uint64_t descriptor_limit, struct family **out,
               struct error *error);
/* Those that still run go to the archive as they are. */
void family_free(struct family *family);

/* The value for ATTACH_VARIABLE. */
const char *family_address(const struct family *family);

void family_add_program(struct family *family, pid_t pid, enum obstacle obstacle);
/* Says that a process has ended. `ending` is NULL if only its own parent has seen how. */
void family_reaped(struct family *family, pid_t pid, const struct ending *ending);
/* Ends the hold of --wait in a moment. Call it once. */
void family_release_program(struct family *family);
