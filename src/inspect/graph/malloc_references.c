#include "inspect/graph/malloc_references.h"

#include "base/parallel.h"
#include "inspect/graph/block_contents.h"

#include <sys/user.h>

enum {
    WORD = sizeof(uint64_t),
    CHUNK_FLAGS = 7, /* the low bits of the size that glibc keeps in the word before a block */
    CHUNK_MAPPED_ALONE = 2,
    /* A program that asks malloc_usable_size may keep pointers beyond the size it requested, so
     * this much of the allocator's rounding is searched too. */
    MAX_SLACK = PAGE_SIZE + 2 * WORD,
    NEAR_BYTES = 1 << 18,
    FETCH_AHEAD_BYTES = 384,
};

/* One thread's part of the work: a range of blocks. */
struct share {
    struct heap_graph *graph;
    const struct remote_memory *memory;
    bool foreign_allocator;
    uint32_t first, past;

    uint32_t next_block;  /* the first that the search has not entered */
    uint64_t current_end; /* of the usable part of the block before it */
    uint64_t last_word;   /* of the previous piece: the size of a block that starts this one */
    block_list found;
    int result;
};

static uint64_t glibc_usable_size(uint64_t size, uint64_t header)
{
    uint64_t usable = (header & ~CHUNK_FLAGS) - (header & CHUNK_MAPPED_ALONE ? 2 * WORD : WORD);
    return usable - size <= MAX_SLACK ? usable : size;
}

/* jemalloc has four sizes for each doubling. tcmalloc's lie closer together. */
static uint64_t size_class(uint64_t size)
{
    if (size <= WORD)
        return WORD;
    uint64_t step = size <= 128 ? 16 : UINT64_C(1) << (61 - __builtin_clzll(size - 1));
    return roundup(size, MIN(step, PAGE_SIZE));
}

static inline uint64_t usable_end(const struct share *share, const struct block_table *blocks,
                                  uint32_t block, const struct piece *piece)
{
    uint64_t address = blocks->items[block].address, size = block_size(blocks, block);
    if (!share->foreign_allocator) {
        bool in_piece = address >= piece->start + WORD;
        return address + glibc_usable_size(size, in_piece ? piece_word(piece, address - WORD)
                                                          : share->last_word);
    }
    uint64_t next = block + 1 < blocks->count ? blocks->items[block + 1].address : UINT64_MAX;
    return MIN(address + size_class(size), next);
}

/* As block_at. Blocks that were allocated one after the other often point to each other. */
static inline uint32_t block_near(const struct block_table *blocks, uint32_t block, uint64_t word)
{
    if (!block_table_spans(blocks, word))
        return NO_BLOCK;
    if (block > 0 && word == blocks->items[block - 1].address)
        return block - 1;
    if (block + 1 < blocks->count && word == blocks->items[block + 1].address)
        return block + 1;
    return block_at(blocks, word);
}

static inline bool points_far(const struct block_table *blocks, uint64_t slot, uint64_t word)
{
    return block_table_spans(blocks, word) && word - slot + NEAR_BYTES > 2 * NEAR_BYTES;
}

/* Looking up a far address waits for memory twice: for its card, and then for its block. Where
 * there is one there are usually more, so this fetches both for the words after `slot` that it has
 * not seen yet. Returns how far it has seen. */
static inline uint64_t fetch_ahead(const struct block_table *blocks, const struct piece *piece,
                                   uint64_t slot, uint64_t seen)
{
    uint64_t end = MIN(slot + 2 * FETCH_AHEAD_BYTES, piece->end - WORD);
    for (uint64_t at = MAX(seen, slot + FETCH_AHEAD_BYTES); at < end; at += WORD) {
        uint64_t later = piece_word(piece, at), sooner = piece_word(piece, at - FETCH_AHEAD_BYTES);
        if (points_far(blocks, at, later) && block_table_tile(blocks, later) & INDIRECT)
            __builtin_prefetch(block_table_card(blocks, block_table_tile(blocks, later), later));
        if (points_far(blocks, at, sooner))
            __builtin_prefetch(&blocks->items[block_table_rank(blocks, sooner) - 1]);
    }
    return end;
}

/* Appends what the words of `block` in [start, end) point to, and returns the new end of `found`.
 * Repeats are dropped where that is cheap. */
static inline uint32_t *search_words(const struct block_table *blocks, uint32_t block,
                                     const struct piece *piece, uint64_t start, uint64_t end,
                                     uint64_t *seen, uint32_t *found)
{
    uint32_t previous = NO_BLOCK;
    for (uint64_t slot = start; slot + WORD <= end; slot += WORD) {
        uint64_t word = piece_word(piece, slot);
        if (points_far(blocks, slot, word) && !blocks->irregular)
            *seen = fetch_ahead(blocks, piece, slot, *seen);
        uint32_t target = block_near(blocks, block, word);
        if (target != NO_BLOCK && target != block && target != previous)
            *found++ = previous = target;
    }
    return found;
}

static int search_piece(void *context, const struct piece *shared_piece)
{
    struct share *share = context;
    if (share->found.count > MAX_REFERENCES)
        return -E2BIG;
    if (!vec_reserve(&share->found, share->found.count + WINDOW_BYTES / WORD))
        return -ENOMEM;

    /* Copies, so that the stores below do not make the compiler load them again. */
    const struct block_table blocks = share->graph->blocks;
    const struct piece piece = *shared_piece;
    uint32_t *first_reference = share->graph->first_reference.items;
    uint32_t *all = share->found.items, *found = all + share->found.count;
    uint32_t block = share->next_block, past = share->past;
    uint64_t start = roundup(piece.start, WORD), end = share->current_end, seen = 0;
    for (;; block++) {
        /* Blocks overlap only if a free was missed. Then each word still counts once. */
        uint64_t next = block < past ? blocks.items[block].address : UINT64_MAX;
        found = search_words(&blocks, block - 1, &piece, start, MIN(MIN(end, next), piece.end),
                             &seen, found);
        if (next >= piece.end)
            break;
        first_reference[block] = found - all;
        start = MAX(start, next);
        end = usable_end(share, &blocks, block, &piece);
    }
    share->next_block = block;
    share->current_end = end;
    share->found.count = found - all;
    if (piece.end - piece.start >= WORD)
        share->last_word = piece_word(&piece, piece.end - WORD);
    return 0;
}

static void *search_share(void *context)
{
    struct share *share = context;
    struct piece_reader reader = {.memory = share->memory, .visit = search_piece, .context = share};
    share->next_block = share->first;
    share->result =
        read_block_pieces(&reader, &share->graph->blocks, share->first, share->past, MAX_SLACK);
    free(reader.window);
    while (share->next_block < share->past)
        share->graph->first_reference.items[share->next_block++] = share->found.count;
    return NULL;
}

static int append_share(block_list *all, const struct share *share)
{
    size_t offset = all->count;
    if (offset + share->found.count > MAX_REFERENCES)
        return -E2BIG;
    if (!vec_reserve(all, offset + share->found.count))
        return -ENOMEM;
    memcpy(all->items + offset, share->found.items, share->found.count * sizeof *all->items);
    all->count += share->found.count;
    uint32_t *first_reference = share->graph->first_reference.items;
    for (size_t block = share->first, past = share->past; block < past; block++)
        first_reference[block] += offset;
    return 0;
}

int malloc_references_find(struct heap_graph *graph, const struct remote_memory *memory,
                           bool foreign_allocator)
{
    struct share shares[MAX_SHARES] = {0};
    size_t blocks = graph->blocks.count, count = count_shares(graph->blocks.total_bytes);
    for (size_t i = 0; i < count; i++)
        shares[i] = (struct share){graph, memory, foreign_allocator, .first = blocks * i / count,
                                   .past = blocks * (i + 1) / count};
    shares[0].found = graph->references; /* it ends up with them all */
    work_in_parallel(search_share, shares, count, sizeof *shares);

    int result = shares[0].result;
    for (size_t i = 1; i < count; i++) {
        result = result ?: shares[i].result ?: append_share(&shares[0].found, &shares[i]);
        vec_free(&shares[i].found);
    }
    graph->references = shares[0].found;
    graph->first_reference.items[blocks] = graph->references.count;
    return result;
}
