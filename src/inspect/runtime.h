/* Talks to a runtime that embeds libheapwire, through the area that it shares in its ledger.
 * It works the same from the launcher and from inside the process, keeps no state, and checks all
 * that it reads. Any thread may call these; a process with no runtime has nothing to offer. */
#pragma once

#include "base/clock.h"
#include "inspect/ledger_reader.h"

/* How long each side waits for the other to answer or make progress. */
#define RUNTIME_PATIENCE (5 * SECOND)

/* How many collections have ended. It takes constant time, so it can be polled. */
uint64_t runtime_collections(struct ledger_reader *reader);

/* Appends to process->collectors. */
void runtime_read_collectors(struct ledger_reader *reader, struct profile *profile,
                             struct profile_process *process);

bool runtime_can_collect(struct ledger_reader *reader);
bool runtime_can_visit(struct ledger_reader *reader, uint32_t heap);

/* The two below block, so call them off the loop. They fail with -ETIMEDOUT if the runtime reaches
 * no safe point in time, and withdraw the request. */

/* Has every heap that can collect do so, and waits for the end. 0 at once if none can. */
int runtime_collect(struct ledger_reader *reader, struct error *error);

enum runtime_root_kind {
    RUNTIME_ROOT_GLOBAL,
    RUNTIME_ROOT_STACK,
    RUNTIME_ROOT_HANDLE,   /* held by native code */
    RUNTIME_ROOT_INTERNAL, /* held by the runtime itself */
    RUNTIME_ROOT_KINDS,
};

/* Addresses are as the runtime gave them: any may be interior, or in no block. Batches come in any
 * order, and one block or name may have several. A nonzero result ends the visit and is its result.
 * The runtime waits meanwhile, so only gather here. */
struct runtime_visitor {
    void *context;
    /* First, once: the heap holds still, so read its blocks now. */
    int (*begin)(void *context);
    /* `name` may be empty, and lasts for the call. */
    int (*roots)(void *context, enum runtime_root_kind kind, const char *name,
                 const uint64_t *addresses, size_t count);
    int (*references)(void *context, uint64_t from, const uint64_t *addresses, size_t count);
};

/* Checks each batch of a chunk and hands it to the visitor. -EBADMSG at the first damaged one. */
struct visit_chunk;
int visit_chunk_deliver(const struct visit_chunk *chunk, const struct runtime_visitor *visitor,
                        struct error *error);

/* Gets a heap's precise roots and references. Success means that all of them were delivered, and
 * `pause` is how long the runtime spent on it. -ENOTSUP unless runtime_can_visit. */
int runtime_visit(struct ledger_reader *reader, uint32_t heap,
                  const struct runtime_visitor *visitor, uint64_t *pause, struct error *error);
