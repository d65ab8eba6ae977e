#include "inspect/graph/block_contents.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#define WORD sizeof(uint64_t)

enum {
    GAP_WORTH_READING = 16 << 10 /* about what the system calls for another piece would cost */
};

int read_block_pieces(struct piece_reader *reader, const struct block_table *blocks, uint32_t first,
                      uint32_t past, uint64_t margin)
{
    int result = 0;
    for (uint64_t end = 0; result == 0 && first < past;) {
        uint64_t start = MAX(end + margin, blocks->items[first].address & -WORD) - margin;
        do {
            end = MAX(end, (block_end(blocks, first) + margin + WORD - 1) & -WORD);
            first++;
        } while (first < past && blocks->items[first].address < end + GAP_WORTH_READING &&
                 block_end(blocks, first) + margin <= start + WINDOW_BYTES);
        result = read_pieces(reader, start, end);
    }
    return result;
}

struct contents_copy {
    const struct block_table *blocks;
    uint32_t block;        /* the first that is not yet copied whole */
    uint64_t block_offset; /* its place in the file */
    int fd;
    int write_failure;
    struct buffer pending;
    uint64_t pending_offset;
};

static int write_pending(struct contents_copy *copy)
{
    if (copy->pending.failed)
        return -ENOMEM;
    for (size_t done = 0; done < copy->pending.size;) {
        ssize_t written = pwrite(copy->fd, copy->pending.data + done, copy->pending.size - done,
                                 (off_t)(copy->pending_offset + done));
        if (written < 0)
            return copy->write_failure = -errno;
        done += written;
    }
    copy->pending.size = 0;
    return 0;
}

static int copy_bytes(struct contents_copy *copy, uint64_t offset, const void *bytes, size_t size)
{
    int result = 0;
    if (offset != copy->pending_offset + copy->pending.size || copy->pending.size >= WINDOW_BYTES) {
        result = write_pending(copy);
        copy->pending_offset = offset;
    }
    buffer_put(&copy->pending, bytes, size);
    return result;
}

static int copy_piece(void *context, const struct piece *piece)
{
    struct contents_copy *copy = context;
    for (; copy->block < copy->blocks->count; copy->block++) {
        uint64_t address = copy->blocks->items[copy->block].address;
        uint64_t size = block_size(copy->blocks, copy->block);
        uint64_t start = MAX(address, piece->start), end = MIN(address + size, piece->end);
        int result = 0;
        if (start < end)
            result = copy_bytes(copy, copy->block_offset + (start - address),
                                piece->bytes + (start - piece->start), end - start);
        if (result < 0 || address + size > piece->end)
            return result;
        copy->block_offset += size;
    }
    return 0;
}

/* Untouched pages stay holes in it, and read as zeroes. */
static int open_nameless_file(struct heap_graph *graph, const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/heapwire-XXXXXX", folder);
    graph->contents_fd = mkostemp(path, O_CLOEXEC);
    if (graph->contents_fd < 0 || unlink(path) < 0 ||
        ftruncate(graph->contents_fd, (off_t)graph->blocks.total_bytes) < 0)
        return -errno;
    return 0;
}

int heap_graph_copy_contents(struct heap_graph *graph, const struct remote_memory *memory,
                             struct error *error)
{
    const char *folder = secure_getenv("TMPDIR");
    folder = folder && *folder ? folder : "/var/tmp";
    int result = open_nameless_file(graph, folder);

    struct contents_copy copy = {&graph->blocks, .fd = graph->contents_fd, .write_failure = result};
    struct piece_reader reader = {.memory = memory, .visit = copy_piece, .context = &copy};
    if (result == 0)
        result = read_block_pieces(&reader, &graph->blocks, 0, graph->blocks.count, 0);
    if (result == 0)
        result = write_pending(&copy);
    free(reader.window);
    buffer_free(&copy.pending);

    if (copy.write_failure)
        return error_set(error, -result, "cannot keep a copy of the blocks in %s (TMPDIR): %s",
                         folder, strerror(-result));
    return remote_memory_explain(memory, result, error);
}
