/* A heap dump in HPROF form, produced a piece at a time from a graph that was captured beforehand.
 * So the dump is never whole in memory, and the process does not wait for whoever reads it. */
#pragma once

#include "inspect/process.h"
#include "protocol/bytes.h"

struct heap_dump;

/* Captures the heap and counts the dump's bytes. It is slow, and belongs on the worker thread. */
int heap_dump_new(struct process *process, const struct dump_request *request,
                  struct heap_dump **out, struct error *error);
void heap_dump_free(struct heap_dump *dump);

uint64_t heap_dump_size(const struct heap_dump *dump);
/* Appends the next few hundred KiB. Returns 0 or a negative errno. */
int heap_dump_next(struct heap_dump *dump, struct buffer *out);
