/* Lists a heap's live blocks in address order, from whichever maps hold them. */
#include "inspect/block_sort.h"
#include "inspect/ledger_access.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    BATCH_BLOCKS = 2048,
    LEAF_CELL_BYTES = LEAF_CELLS * sizeof(uint32_t)
};

struct lister {
    struct ledger_reader *reader;
    ledger_block_visitor *visit;
    void *context;
    struct error *error;
    struct table_view chunks;
    uint32_t chunk; /* the one in `tallies` */
    struct tally_view tallies;
    ledger_block_list others; /* those not in the shadow map, sorted */
    size_t others_done;
    ledger_block_list batch;
    uint64_t data_start, data_end; /* a stretch of the file known to have no hole */
};

static inline void describe(struct lister *lister, uint32_t tally, struct ledger_block *block)
{
    if (tally >> TALLY_CHUNK_BITS != lister->chunk) {
        lister->chunk = tally >> TALLY_CHUNK_BITS;
        lister->tallies = ledger_tallies(lister->reader, &lister->chunks, lister->chunk);
    }
    uint32_t index = tally % TALLIES_PER_CHUNK;
    if (index >= lister->tallies.count)
        lister->tallies = ledger_tallies(lister->reader, &lister->chunks, lister->chunk);
    block->origin = index < lister->tallies.count ? lister->tallies.tallies[index].node : NO_SITE;
    block->thread = lister->tallies.thread;
}

static int by_address(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

static bool add_entry(struct lister *lister, const struct ledger_entry *shared)
{
    const struct ledger_entry entry = *shared;
    if (!entry.address || entry.address + entry.size < entry.address)
        return true;
    struct ledger_block block = {entry.address, entry.size, entry.bytes, 0, 0};
    describe(lister, entry.tally, &block);
    return vec_push(&lister->others, block);
}

static bool gather_ranges(struct lister *lister)
{
    struct table_view ranges =
        ledger_table(lister->reader, TABLE_RANGES, sizeof(struct ledger_range));
    for (uint32_t id = 1; id < ranges.count; id++)
        if (!add_entry(lister, &((const struct ledger_range *)table_at(&ranges, id))->entry))
            return false;
    return true;
}

static bool gather_shard(struct lister *lister, uint64_t shard)
{
    unsigned bits = shard & SHARD_BITS_MASK;
    uint64_t length = bits < 40 ? UINT64_C(1) << bits : 0;
    uint64_t size = length * sizeof(struct ledger_entry);
    /* A table that has just doubled may be half untouched. */
    const struct ledger_entry *entries = shard && ledger_could_hold(lister->reader, size / 4)
                                             ? ledger_span(lister->reader, shard - bits, size)
                                             : NULL;
    for (uint64_t position = 0; entries && position < length; position++)
        if (!add_entry(lister, &entries[position]))
            return false;
    /* In the host, our second view of the pages would count in its resident size for good. */
    if (entries && lister->reader->map_own)
        madvise((void *)entries, size, MADV_DONTNEED);
    return true;
}

static bool gather_others(struct lister *lister, uint32_t heap)
{
    if (heap == HEAP_MMAP && !gather_ranges(lister))
        return false;
    for (unsigned shard = 0; shard < TABLE_SHARDS; shard++)
        if (!gather_shard(lister, lister->reader->header->heaps[heap].shards[shard]))
            return false;
    blocks_sort(lister->others.items, lister->others.count);

    /* A thread that was stopped while moving an entry leaves it in two places. */
    size_t kept = 0;
    VEC_EACH (block, &lister->others)
        if (!kept || block->address != lister->others.items[kept - 1].address)
            lister->others.items[kept++] = *block;
    lister->others.count = kept;
    return true;
}

static int flush(struct lister *lister)
{
    size_t count = lister->batch.count;
    lister->batch.count = 0;
    return count ? lister->visit(lister->context, lister->batch.items, count) : 0;
}

/* Finds the next written stretch at or after `offset`: reading a hole would allocate it. */
static void seek_data(struct lister *lister, uint64_t offset)
{
    int fd = lister->reader->fd;
    if (offset >= lister->data_start && offset < lister->data_end)
        return;
    off_t start = fd < 0 ? (off_t)offset : lseek(fd, (off_t)offset, SEEK_DATA);
    off_t end = fd < 0 || start < 0 ? -1 : lseek(fd, start, SEEK_HOLE);
    lister->data_start = (uint64_t)start;
    lister->data_end = (uint64_t)end;
}

/* Appends a leaf's blocks to the batch, which goes out whenever it is full if `in_order`. */
static int read_leaf(struct lister *lister, const struct ledger_leaf *leaf, bool in_order)
{
    const uint32_t *cells = ledger_span(lister->reader, leaf->offset, LEAF_BYTES);
    uint64_t leaf_end = leaf->offset + LEAF_CELL_BYTES;
    for (uint64_t offset = leaf->offset; cells && offset < leaf_end; offset += PAGE_BYTES) {
        seek_data(lister, offset);
        offset = MAX(offset, lister->data_start);
        if (offset >= leaf_end)
            break;
        size_t first = (offset - leaf->offset) / sizeof *cells;
        size_t last = MIN(first + PAGE_BYTES / sizeof *cells, LEAF_CELLS);
        if (!vec_reserve(&lister->batch, lister->batch.count + last - first))
            return error_no_memory(lister->error);
        struct ledger_block *block = lister->batch.items + lister->batch.count;
        for (size_t index = first; index < last; index++) {
            uint32_t cell = cells[index];
            if (cell & CELL_BLOCK) {
                block->address = leaf->address | index << GRANULE_BITS |
                                 (cell & CELL_UPPER_HALF ? HALF_GRANULE : 0);
                block->size = block->weighted_bytes = cell_size(&cells[index], cell);
                describe(lister, cell >> CELL_TALLY_SHIFT, block++);
            }
        }
        lister->batch.count = (size_t)(block - lister->batch.items);
        int result = in_order && lister->batch.count >= BATCH_BLOCKS ? flush(lister) : 0;
        if (result)
            return result;
    }
    return 0;
}

static bool has_other_below(const struct lister *lister, uint64_t end)
{
    return lister->others_done < lister->others.count &&
           lister->others.items[lister->others_done].address < end;
}

static int read_leaves(struct lister *lister, const struct ledger_leaf *leaves, size_t count)
{
    int result = 0;
    for (size_t index = 0; index < count && !result;) {
        uint64_t stretch = leaves[index].address >> LEAF_BITS, end = (stretch + 1) << LEAF_BITS;
        bool has_twin = index + 1 < count && leaves[index + 1].address >> LEAF_BITS == stretch;
        bool in_order = !has_twin && !has_other_below(lister, end);
        for (; index < count && leaves[index].address >> LEAF_BITS == stretch && !result; index++)
            result = read_leaf(lister, &leaves[index], in_order);
        for (; has_other_below(lister, end); lister->others_done++)
            if (!vec_push(&lister->batch, lister->others.items[lister->others_done]))
                return error_no_memory(lister->error);
        if (!in_order)
            blocks_sort(lister->batch.items, lister->batch.count);
        result = result ? result : flush(lister);
    }
    return result;
}

static int read_shadow(struct lister *lister)
{
    struct table_view table =
        ledger_table(lister->reader, TABLE_LEAVES, sizeof(struct ledger_leaf));
    VEC(struct ledger_leaf) leaves = {0};
    if (!vec_reserve(&leaves, table.count))
        return error_no_memory(lister->error);
    for (uint32_t id = 1; id < table.count; id++) {
        const struct ledger_leaf leaf = *(const struct ledger_leaf *)table_at(&table, id);
        if (!(leaf.address >> ADDRESS_BITS) && leaf.address % (1 << LEAF_BITS) < 1 << GRANULE_BITS)
            leaves.items[leaves.count++] = leaf;
    }
    vec_sort(&leaves, by_address);
    int result = read_leaves(lister, leaves.items, leaves.count);
    vec_free(&leaves);
    return result;
}

int ledger_each_block(struct ledger_reader *reader, uint32_t heap, ledger_block_visitor *visit,
                      void *context, struct error *error)
{
    if (heap >= MAX_HEAPS)
        return error_set(error, EINVAL, "there is no heap %u", heap + 1);
    struct lister lister = {
        .reader = reader,
        .visit = visit,
        .context = context,
        .error = error,
        .chunks = ledger_table(reader, TABLE_TALLY_CHUNKS, sizeof(struct ledger_tally_chunk)),
    };
    int result = gather_others(&lister, heap) ? 0 : error_no_memory(error);
    if (!result && heap == HEAP_MALLOC)
        result = read_shadow(&lister);
    if (!result && lister.others_done < lister.others.count)
        result = visit(context, lister.others.items + lister.others_done,
                       lister.others.count - lister.others_done);
    vec_free(&lister.others);
    vec_free(&lister.batch);
    return result;
}
