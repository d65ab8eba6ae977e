/* Writes a runtime's roots and references, in batches, straight into the chunks of the stream. */
#include "api/visitor.h"

#include <string.h>

_Static_assert((int)HEAPWIRE_ROOT_GLOBAL == RUNTIME_ROOT_GLOBAL &&
                   (int)HEAPWIRE_ROOT_STACK == RUNTIME_ROOT_STACK &&
                   (int)HEAPWIRE_ROOT_HANDLE == RUNTIME_ROOT_HANDLE &&
                   (int)HEAPWIRE_ROOT_INTERNAL == RUNTIME_ROOT_INTERNAL,
               "kinds of root are passed on as they are");

/* What a batch is of. */
struct label {
    uint16_t kind, words;
    union {
        uint64_t from;
        char name[ROOT_NAME_SIZE];
    };
};

struct heapwire_visitor {
    uint64_t *next, *end; /* the room in the chunk; none before the first item, or once abandoned */
    uint64_t *batch;      /* the header of the open batch, or NULL */
    struct label label;   /* of the open batch */
    struct visit_stream *stream;
    uint32_t produced;
    bool abandoned;
};

static struct visit_chunk *current_chunk(const struct heapwire_visitor *visitor)
{
    return &visitor->stream->chunks[visitor->produced % STREAM_CHUNKS];
}

static void close_batch(struct heapwire_visitor *visitor)
{
    if (!visitor->batch)
        return;
    union batch_header header = {.kind = visitor->label.kind, .label_words = visitor->label.words};
    header.count = visitor->next - (visitor->batch + 1 + header.label_words);
    *visitor->batch = header.word;
    visitor->batch = NULL;
}

/* Waits until the server is at most `allowed` chunks behind. */
static bool await_server(struct heapwire_visitor *visitor, uint32_t allowed)
{
    struct visit_stream *stream = visitor->stream;
    uint64_t deadline = runtime_deadline();
    if (visitor->produced == 1)
        deadline += stream->block_reading_time;
    for (;;) {
        uint32_t consumed = stream->consumed;
        if (consumed == STREAM_ABANDONED)
            return false;
        if (visitor->produced - consumed <= allowed)
            return true;
        if (!shared_word_wait(&stream->consumed, consumed, deadline)) {
            shared_word_set(&stream->produced, STREAM_ABANDONED);
            return false;
        }
    }
}

static void send_chunk(struct heapwire_visitor *visitor, bool last)
{
    if (visitor->abandoned)
        return;
    close_batch(visitor);
    struct visit_chunk *chunk = current_chunk(visitor);
    chunk->word_count = visitor->next ? visitor->next - chunk->words : 0;
    chunk->last = last;
    shared_word_set(&visitor->stream->produced, ++visitor->produced);
    bool must_drain = last || visitor->produced == 1;
    visitor->abandoned = !await_server(visitor, must_drain ? 0 : STREAM_CHUNKS - 1);
    visitor->next = visitor->abandoned ? NULL : current_chunk(visitor)->words;
    visitor->end = visitor->abandoned ? NULL : visitor->next + CHUNK_WORDS;
}

/* Starts a batch under the visitor's label, with room for at least one address. */
static inline bool open_batch(struct heapwire_visitor *visitor)
{
    size_t label_words = visitor->label.words;
    if ((size_t)(visitor->end - visitor->next) < 1 + label_words + 1) {
        send_chunk(visitor, false);
        if (visitor->abandoned)
            return false;
    }
    visitor->batch = visitor->next++;
    if (label_words == 1)
        *visitor->next = visitor->label.from;
    else
        memcpy(visitor->next, visitor->label.name, label_words * sizeof(uint64_t));
    visitor->next += label_words;
    return true;
}

/* Adds to the open batch, or to a new one under the same label. */
static inline void append(struct heapwire_visitor *visitor, const void *const *blocks, size_t count)
{
    while (count) {
        if ((!visitor->batch || visitor->next == visitor->end) && !open_batch(visitor))
            return;
        size_t taken = MIN(count, (size_t)(visitor->end - visitor->next));
        uint64_t *next = visitor->next;
        for (size_t i = 0; i < taken; i++) {
            *next = (uintptr_t)blocks[i];
            next += blocks[i] != NULL;
        }
        visitor->next = next;
        blocks += taken;
        count -= taken;
    }
}

static inline void label_roots(struct heapwire_visitor *visitor, enum heapwire_root_kind kind,
                               const char *name)
{
    struct label *label = &visitor->label;
    kind = MIN((unsigned)kind, HEAPWIRE_ROOT_INTERNAL);
    name = name ? name : "";
    if (visitor->batch && label->kind == kind &&
        strncmp(label->name, name, sizeof label->name - 1) == 0)
        return;
    close_batch(visitor);
    size_t length = strnlen(name, sizeof label->name - 1);
    memcpy(label->name, name, length);
    label->name[length] = '\0';
    label->kind = kind;
    label->words = length / sizeof(uint64_t) + 1;
}

static inline void label_references(struct heapwire_visitor *visitor, const void *from)
{
    struct label *label = &visitor->label;
    if (label->kind == BATCH_OF_REFERENCES && label->from == (uintptr_t)from)
        return;
    close_batch(visitor);
    label->kind = BATCH_OF_REFERENCES;
    label->words = 1;
    label->from = (uintptr_t)from;
}

void heapwire_visit_roots(struct heapwire_visitor *visitor, enum heapwire_root_kind kind,
                          const char *name, const void *const *blocks, size_t count)
{
    if (!visitor || !blocks)
        return;
    label_roots(visitor, kind, name);
    append(visitor, blocks, count);
}

void heapwire_visit_references(struct heapwire_visitor *visitor, const void *from,
                               const void *const *blocks, size_t count)
{
    if (!visitor || !blocks)
        return;
    label_references(visitor, from);
    append(visitor, blocks, count);
}

void heapwire_visit_root(struct heapwire_visitor *visitor, enum heapwire_root_kind kind,
                         const char *name, const void *block)
{
    if (!visitor)
        return;
    label_roots(visitor, kind, name);
    append(visitor, &block, 1);
}

void heapwire_visit_reference(struct heapwire_visitor *visitor, const void *from, const void *block)
{
    if (!visitor)
        return;
    label_references(visitor, from);
    append(visitor, &block, 1);
}

void visitor_run(struct visit_stream *stream,
                 void (*visit)(void *context, struct heapwire_visitor *visitor), void *context)
{
    struct heapwire_visitor visitor = {.stream = stream};
    visit(context, &visitor);
    send_chunk(&visitor, true);
}
