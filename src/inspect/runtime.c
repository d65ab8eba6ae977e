/* The server's side of the runtime area: reads collectors' figures, and makes requests. */
#include "inspect/runtime.h"

#include "inspect/runtime_area.h"

#include <sched.h>
#include <string.h>

enum {
    COPY_ATTEMPTS = 100,
    NANOSECONDS_PER_BLOCK = 5000, /* far more than reading one takes */
};

static struct runtime_area *area_of(struct ledger_reader *reader)
{
    uint64_t offset = ledger_runtime_offset(reader);
    if (!offset || offset % sizeof(uint64_t))
        return NULL;
    return ledger_span(reader, offset, sizeof(struct runtime_area));
}

static struct visit_stream *stream_of(struct ledger_reader *reader, uint32_t heap)
{
    struct runtime_area *area = area_of(reader);
    uint64_t offset = area && heap < MAX_HEAPS ? area->heaps[heap].stream_offset : 0;
    if (!offset || offset % sizeof(uint64_t))
        return NULL;
    return ledger_span(reader, offset, sizeof(struct visit_stream));
}

uint64_t runtime_collections(struct ledger_reader *reader)
{
    const struct runtime_area *area = area_of(reader);
    return area ? area->collections_ended : 0;
}

/* A runtime that was killed in mid-change leaves the version odd: the last attempt stands. */
static void copy_spreads(const struct shared_collector *shared, struct profile_collector *out)
{
    for (int attempt = 0; attempt < COPY_ATTEMPTS; attempt++) {
        uint32_t version = shared->version;
        out->pauses = shared->pauses;
        out->resident = shared->resident;
        atomic_thread_fence(memory_order_acquire);
        if (version % 2 == 0 && version == shared->version)
            return;
        sched_yield();
    }
}

void runtime_read_collectors(struct ledger_reader *reader, struct profile *profile,
                             struct profile_process *process)
{
    const struct runtime_area *area = area_of(reader);
    uint32_t count = area ? area->collector_count : 0;
    for (uint32_t i = 0; i < MIN(count, MAX_COLLECTORS); i++) {
        char name[RUNTIME_NAME_SIZE] = "";
        memcpy(name, area->collectors[i].name, sizeof name - 1);
        struct profile_collector collector = {.name = profile_string(profile, name)};
        copy_spreads(&area->collectors[i], &collector);
        if (!vec_push(&process->collectors, collector))
            profile->failed = true;
    }
}

bool runtime_can_collect(struct ledger_reader *reader)
{
    const struct runtime_area *area = area_of(reader);
    for (uint32_t heap = 0; area && heap < MAX_HEAPS; heap++)
        if (area->heaps[heap].can_collect)
            return true;
    return false;
}

bool runtime_can_visit(struct ledger_reader *reader, uint32_t heap)
{
    return stream_of(reader, heap);
}

/* One request of ours. */
struct request {
    _Atomic uint32_t *word;
    uint32_t asked;
};

static int request_claim(struct request *request, struct shared_heap *heap, uint64_t deadline,
                         struct error *error)
{
    request->word = &heap->request;
    while (clock_now(CLOCK_MONOTONIC) < deadline) {
        uint32_t seen = *request->word;
        request->asked = request_in_state(seen + REQUEST_STATE_MASK + 1, REQUEST_CLAIMED);
        if (request_state(seen) != REQUEST_IDLE)
            shared_word_wait(request->word, seen, deadline);
        else if (atomic_compare_exchange_strong(request->word, &seen, request->asked))
            return 0;
    }
    return error_set(error, ETIMEDOUT, "the runtime is still busy with an earlier request");
}

static void request_ask(struct request *request, enum request_state what)
{
    request->asked = request_in_state(request->asked, what);
    *request->word = request->asked;
}

/* Waits for the runtime to take the request up, or withdraws it. */
static int request_await_start(struct request *request, uint64_t deadline, struct error *error)
{
    shared_word_wait(request->word, request->asked, deadline);
    uint32_t unanswered = request->asked;
    uint32_t idle = request_in_state(request->asked, REQUEST_IDLE);
    if (!atomic_compare_exchange_strong(request->word, &unanswered, idle))
        return 0;
    return error_set(error, ETIMEDOUT, "the runtime reached no safe point within %d seconds",
                     (int)(RUNTIME_PATIENCE / SECOND));
}

static int await_collection(struct request *request, uint64_t start_deadline, struct error *error)
{
    int status = request_await_start(request, start_deadline, error);
    uint32_t running = request_in_state(request->asked, REQUEST_RUNNING);
    if (!status && !shared_word_wait(request->word, running, runtime_deadline()))
        return error_set(error, ETIMEDOUT, "the runtime's collection has started but not ended");
    return status;
}

int runtime_collect(struct ledger_reader *reader, struct error *error)
{
    struct runtime_area *area = area_of(reader);
    struct request requests[MAX_HEAPS];
    size_t count = 0;
    int status = 0;
    for (uint32_t heap = 0; area && !status && heap < MAX_HEAPS; heap++) {
        if (!area->heaps[heap].can_collect)
            continue;
        status = request_claim(&requests[count], &area->heaps[heap], runtime_deadline(), error);
        if (!status)
            request_ask(&requests[count++], REQUEST_COLLECT);
    }
    uint64_t deadline = runtime_deadline();
    for (size_t i = 0; i < count; i++) {
        int result = await_collection(&requests[i], deadline, status ? NULL : error);
        status = status ? status : result;
    }
    return status;
}

static int damaged_stream(struct error *error)
{
    return error_set(error, EBADMSG, "the runtime's roots and references are damaged");
}

static int deliver_batch(union batch_header header, const uint64_t *label,
                         const struct runtime_visitor *visitor, struct error *error)
{
    const uint64_t *addresses = label + header.label_words;
    if (header.kind == BATCH_OF_REFERENCES && header.label_words == 1)
        return visitor->references(visitor->context, *label, addresses, header.count);
    if (header.kind < RUNTIME_ROOT_KINDS && memchr(label, 0, header.label_words * sizeof *label))
        return visitor->roots(visitor->context, header.kind, (const char *)label, addresses,
                              header.count);
    return damaged_stream(error);
}

int visit_chunk_deliver(const struct visit_chunk *chunk, const struct runtime_visitor *visitor,
                        struct error *error)
{
    if (chunk->word_count > CHUNK_WORDS)
        return damaged_stream(error);
    for (size_t at = 0; at < chunk->word_count;) {
        union batch_header header = {.word = chunk->words[at++]};
        size_t words = (size_t)header.label_words + header.count;
        if (words > chunk->word_count - at)
            return damaged_stream(error);
        int status = deliver_batch(header, &chunk->words[at], visitor, error);
        if (status)
            return status;
        at += words;
    }
    return 0;
}

/* Each chunk is read from `copy`, which the host cannot change under us. */
static int consume(struct visit_stream *stream, struct visit_chunk *copy,
                   const struct runtime_visitor *visitor, struct error *error)
{
    for (uint32_t next = 0;; next++) {
        if (!shared_word_wait(&stream->produced, next, runtime_deadline()))
            return error_set(error, ETIMEDOUT, "the runtime stopped in the middle of its visit");
        if (stream->produced == STREAM_ABANDONED)
            return error_set(error, ETIMEDOUT, "the runtime gave up waiting for heapwire");
        if (stream->produced - next > STREAM_CHUNKS)
            return damaged_stream(error);
        *copy = stream->chunks[next % STREAM_CHUNKS];
        int status =
            next ? visit_chunk_deliver(copy, visitor, error) : visitor->begin(visitor->context);
        if (status)
            return status;
        shared_word_set(&stream->consumed, next + 1);
        if (copy->last)
            return 0;
    }
}

static int start_visit(struct ledger_reader *reader, uint32_t heap, struct visit_stream *stream,
                       struct error *error)
{
    struct runtime_area *area = area_of(reader);
    struct ledger_heap_summary summary;
    if (!area || !ledger_heap_summary(reader, heap, &summary))
        return damaged_stream(error);
    struct request request;
    int status = request_claim(&request, &area->heaps[heap], runtime_deadline(), error);
    if (status)
        return status;
    stream->produced = stream->consumed = 0;
    stream->block_reading_time = summary.live_objects * NANOSECONDS_PER_BLOCK;
    request_ask(&request, REQUEST_VISIT);
    return request_await_start(&request, runtime_deadline(), error);
}

int runtime_visit(struct ledger_reader *reader, uint32_t heap,
                  const struct runtime_visitor *visitor, uint64_t *pause, struct error *error)
{
    struct visit_stream *stream = stream_of(reader, heap);
    if (!stream)
        return error_set(error, ENOTSUP, "the runtime does not tell this heap's references");
    struct visit_chunk *copy = malloc(sizeof *copy);
    if (!copy)
        return error_no_memory(error);
    int status = start_visit(reader, heap, stream, error);
    if (!status) {
        uint64_t start = clock_now(CLOCK_MONOTONIC);
        status = consume(stream, copy, visitor, error);
        if (status)
            shared_word_set(&stream->consumed, STREAM_ABANDONED);
        *pause = clock_now(CLOCK_MONOTONIC) - start;
    }
    free(copy);
    return status;
}
