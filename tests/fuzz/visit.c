/* A chunk of the roots and references that a runtime writes, and its host can scribble on. */
#include "fuzz.h"

#include "inspect/runtime_area.h"

static struct visit_chunk chunk;

static void require_in_chunk(const void *start, size_t size)
{
    size_t offset = (size_t)((const char *)start - (const char *)chunk.words);
    size_t used = chunk.word_count * sizeof *chunk.words;
    REQUIRE(offset <= used && size <= used - offset);
}

static int check_references(void *batches, uint64_t from, const uint64_t *addresses, size_t count)
{
    (void)from;
    require_in_chunk(addresses, count * sizeof *addresses);
    ++*(size_t *)batches;
    return 0;
}

static int check_roots(void *batches, enum runtime_root_kind kind, const char *name,
                       const uint64_t *addresses, size_t count)
{
    REQUIRE(kind < RUNTIME_ROOT_KINDS);
    require_in_chunk(name, strlen(name) + 1);
    return check_references(batches, 0, addresses, count);
}

static void run_visit(const uint8_t *data, size_t size)
{
    size_t batches = 0;
    struct error error = {""};
    const struct runtime_visitor visitor = {&batches, NULL, check_roots, check_references};
    memset(&chunk, 0, sizeof chunk);
    memcpy(&chunk, data, MIN(size, sizeof chunk));
    if (visit_chunk_deliver(&chunk, &visitor, &error) == 0)
        REQUIRE(!batches == !chunk.word_count);
    else
        REQUIRE(*error.text);
}

static void put_visit_seeds(void)
{
    for (unsigned kind = 0; kind <= BATCH_OF_REFERENCES; kind++) {
        const union batch_header header = {.count = 2, .kind = kind, .label_words = 1};
        const uint64_t words[] = {4, header.word, 'a', 0x1000, 0x2000}; /* the count comes first */
        struct buffer seed = {0};
        buffer_put(&seed, words, sizeof words);
        fuzz_seed(&seed);
    }
}

const struct fuzz_target visit_target = {"visit", put_visit_seeds, run_visit};
