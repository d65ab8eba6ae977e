/* The part of a ledger through which libheapwire and a server talk. The two may be in different
 * processes and either may die, so they share no lock and every wait has a deadline. */
#pragma once

#include "inspect/runtime.h"

#include <stdatomic.h>

enum {
    MAX_COLLECTORS = 32,
    RUNTIME_NAME_SIZE = 64,
    ROOT_NAME_SIZE = 128,
    STREAM_CHUNKS = 8,
    CHUNK_WORDS = 8192,
};

/* A heap takes one request at a time. A server claims it, prepares it, and asks; the runtime runs
 * it and makes it idle again. Only a request that is not yet running can be withdrawn. The bits
 * above the state count the claims, so that nobody mistakes a later request for their own. */
enum request_state {
    REQUEST_IDLE,
    REQUEST_CLAIMED,
    REQUEST_COLLECT,
    REQUEST_VISIT,
    REQUEST_RUNNING,
    REQUEST_STATE_MASK = 7,
};

static inline enum request_state request_state(uint32_t request)
{
    return request & REQUEST_STATE_MASK;
}

static inline uint32_t request_in_state(uint32_t request, enum request_state state)
{
    return (request & ~(uint32_t)REQUEST_STATE_MASK) | state;
}

struct shared_heap {
    _Atomic uint32_t request;
    _Atomic uint32_t can_collect;
    _Atomic uint64_t stream_offset; /* of its visit_stream; 0 if it cannot be visited */
};

struct shared_collector {
    char name[RUNTIME_NAME_SIZE];
    _Atomic uint32_t version; /* odd while the spreads are being changed */
    struct profile_spread pauses, resident;
};

struct runtime_area {
    _Atomic uint64_t collections_ended;
    _Atomic uint32_t collector_count;
    struct shared_heap heaps[MAX_HEAPS];
    struct shared_collector collectors[MAX_COLLECTORS];
};

/* A chunk is a row of whole batches. A batch is this header; `label_words` words, which hold the
 * name of the roots with its NUL, or the block that refers; and `count` addresses. */
union batch_header {
    struct {
        uint32_t count;
        uint16_t kind; /* enum runtime_root_kind, or BATCH_OF_REFERENCES */
        uint16_t label_words;
    };
    uint64_t word;
};
enum {
    BATCH_OF_REFERENCES = RUNTIME_ROOT_KINDS
};

struct visit_chunk {
    uint32_t word_count;
    uint32_t last;
    uint64_t words[CHUNK_WORDS];
};

/* Either side gives up by putting this in the counter that it writes. */
#define STREAM_ABANDONED UINT32_MAX

/* A ring of chunks. The first one is empty, and the runtime holds its heap still until that one
 * is consumed, which is when the server has read the blocks. */
struct visit_stream {
    _Atomic uint32_t produced, consumed;
    _Atomic uint64_t block_reading_time; /* the most that the server may need for that */
    struct visit_chunk chunks[STREAM_CHUNKS];
};

/* Sleeps while `word` holds `value`. False if it still does at `deadline`, on CLOCK_MONOTONIC. */
bool shared_word_wait(_Atomic uint32_t *word, uint32_t value, uint64_t deadline);
void shared_word_wake(_Atomic uint32_t *word);
void shared_word_set(_Atomic uint32_t *word, uint32_t value);

static inline uint64_t runtime_deadline(void)
{
    return clock_now(CLOCK_MONOTONIC) + RUNTIME_PATIENCE;
}
