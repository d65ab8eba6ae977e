/* Turns whatever a command was pointed at into a profile. */
#pragma once

#include "base/output.h"
#include "client/connection.h"
#include "inspect/process.h"

struct target;

/* `text` is a pid, a process name, HOST:PORT, a socket's path or a saved file. A nonzero `pid`
 * picks among a server's processes; a saved file ignores it and yields all of its own. */
int target_open(const char *text, uint32_t pid, struct target **out, struct error *error);
void target_free(struct target *target);

/* NULL for a saved file. */
struct connection *target_connection(struct target *target);
/* Whether the peer has heapwire's extension chunks, which an Android VM lacks. */
bool target_is_heapwire(const struct target *target);

/* Gives a new profile with its frames named: of one process if the target is live, or all that
 * the file holds, whatever the request. Call it again for newer figures. */
int target_load(struct target *target, const struct profile_request *request, struct profile **out,
                struct error *error);
/* The same, but if a live process is not recording recent allocations, it does so for `duration`
 * first, and is switched back afterwards. `*switched` tells whether that happened. */
int target_load_recording(struct target *target, const struct profile_request *request,
                          uint64_t duration, bool *switched, struct profile **out,
                          struct error *error);
/* Streams a live process's heap dump to `output`. */
int target_write_hprof(struct target *target, const struct dump_request *request,
                       struct output *output, struct error *error);
