/* A list of allocations as the payload of a REAL chunk, which is also DDMS's .alloc file. */
#pragma once

#include "base/error.h"
#include "profile/profile.h"
#include "protocol/bytes.h"

/* Appends the payload for the newest 65,535 records of process->lists[list].
 * Returns whether a size or a string table had to be clamped. */
bool recent_chunk_write(struct buffer *out, const struct profile *profile,
                        const struct profile_process *process, enum record_list list);

/* Adds a payload's records to the process's recent allocations, as belonging to heap id `heap`. */
int recent_chunk_read(struct cursor payload, uint32_t heap, struct profile *profile,
                      struct profile_process *process, struct error *error);
