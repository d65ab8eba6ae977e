/* The heap map: HPSG and NHSG, and the segments that follow each collection.
 *
 * Blocks and the gaps between them keep their real sizes and order. DDM has 32 bits for an address,
 * though, so each cluster of blocks is moved down to the page after the one before. */
#include "protocol/ddm_heap.h"
#include "server/chunks.h"

enum {
    UNIT = 8, /* bytes; the lengths below are in units */
    PAGE = 4096 / UNIT,
    LONGEST_GAP = (1 << 20) / UNIT,     /* a longer one ends the cluster */
    LONGEST_STRETCH = (1 << 30) / UNIT, /* a segment must stay under 2 GiB */
    ADDRESS_SPACE = UINT32_MAX / UNIT,
    MALLOC_OVERHEAD = 24 / UNIT, /* the most that lies between neighbours: a header and padding */
    SEGMENT_BYTES = 64 * 1024,
};

struct map_kind {
    const char *start, *segment, *end;
    bool shows_named_heaps;
    struct watcher watcher; /* its state is a bool: whether to merge neighbouring blocks */
};

struct stretch {
    uint64_t start, end;
};

struct map_writer {
    struct exchange *exchange;
    const char *type;
    uint64_t shown; /* where the next unit goes in the client's map */
    bool merged, clamped;

    /* Of the heap being written. */
    uint32_t heap_id;
    uint8_t used_state;
    uint64_t overhead, longest_gap;
    struct stretch pending; /* held back, in case the next block joins it */
    uint64_t written;       /* the real end of the last stretch */

    /* Of the segment being written; `out` is NULL if there is none. */
    struct buffer *out;
    size_t units_place;
    uint64_t segment_start;
};

static void end_segment(struct map_writer *writer)
{
    if (writer->out)
        ddm_set_segment_units(writer->out, writer->units_place,
                              writer->shown - writer->segment_start);
    writer->out = NULL;
}

static void begin_segment(struct map_writer *writer)
{
    const struct ddm_segment segment = {writer->heap_id, UNIT, .address = writer->shown * UNIT};
    writer->out = exchange_event(writer->exchange, writer->type);
    writer->units_place = ddm_put_segment(writer->out, &segment);
    writer->segment_start = writer->shown;
}

static void write_pending(struct map_writer *writer)
{
    struct stretch used = writer->pending;
    uint64_t gap = used.start - writer->written, length = used.end - used.start;
    if (!length)
        return;
    if (!writer->out || gap > writer->longest_gap) {
        end_segment(writer);
        writer->shown = roundup(writer->shown + 1, PAGE) + used.start % PAGE;
        gap = 0;
    } else if (writer->out->size - writer->units_place > SEGMENT_BYTES) {
        end_segment(writer);
    }

    uint64_t room = ADDRESS_SPACE - MIN(writer->shown + gap, ADDRESS_SPACE);
    length = ddm_clamp(length, MIN(room, LONGEST_STRETCH), &writer->clamped);
    if (!length)
        return;
    if (!writer->out)
        begin_segment(writer);
    ddm_put_stretch(writer->out, DDM_RUN_FREE, gap);
    ddm_put_stretch(writer->out, writer->used_state, length);
    writer->shown += gap + length;
    writer->written = used.end;
}

static int add_blocks(void *context, const struct ledger_block *blocks, size_t count)
{
    struct map_writer *writer = context;
    struct stretch *pending = &writer->pending;
    for (const struct ledger_block *block = blocks; block < blocks + count; block++) {
        /* Unaligned blocks can share a unit, which goes to the first. */
        uint64_t start = MAX(block->address / UNIT, pending->end);
        uint64_t end = howmany(block->address + MAX(block->size, 1), UNIT);
        if (end <= start)
            continue;
        if (writer->merged && pending->end && start - pending->end <= writer->overhead &&
            end - pending->start <= LONGEST_STRETCH) {
            pending->end = end;
        } else {
            write_pending(writer);
            *pending = (struct stretch){start, end};
        }
    }
    return 0;
}

static int write_heap(struct map_writer *writer, uint32_t index)
{
    struct ledger_reader *reader = writer->exchange->process->reader;
    struct ledger_heap_summary heap;
    if (!ledger_heap_summary(reader, index, &heap))
        return 0;
    writer->heap_id = index + 1;
    writer->used_state = index == HEAP_MALLOC ? DDM_RUN_NATIVE : DDM_RUN_OBJECT;
    writer->overhead = index == HEAP_MALLOC ? MALLOC_OVERHEAD : 0;
    /* What lies between samples is unknown, not free. */
    writer->longest_gap = heap.estimated ? 0 : LONGEST_GAP;
    writer->pending = (struct stretch){0};

    int result = ledger_each_block(reader, index, add_blocks, writer, &writer->exchange->error);
    write_pending(writer);
    end_segment(writer);
    return result;
}

static uint32_t first_named_heap(struct ledger_reader *reader)
{
    struct ledger_heap_summary heap;
    for (uint32_t index = HEAP_MMAP + 1; index < MAX_HEAPS; index++) {
        if (ledger_heap_summary(reader, index, &heap))
            return index;
    }
    return HEAP_MALLOC;
}

/* ddmlib keeps one map of each kind, whatever the heap id, so all heaps go between one start and
 * one end. */
static int send_map(struct exchange *exchange, const struct map_kind *kind)
{
    const bool *merged = exchange_watching(exchange, &kind->watcher);
    struct map_writer writer = {.exchange = exchange, .type = kind->segment, .merged = *merged};
    uint32_t first =
        kind->shows_named_heaps ? first_named_heap(exchange->process->reader) : HEAP_MALLOC;
    uint32_t last = first == HEAP_MALLOC ? HEAP_MALLOC : MAX_HEAPS - 1;

    int result = 0;
    buffer_u32(exchange_event(exchange, kind->start), first + 1);
    for (uint32_t index = first; index <= last && result == 0; index++)
        result = write_heap(&writer, index);
    buffer_u32(exchange_event(exchange, kind->end), first + 1);
    if (writer.clamped)
        exchange_note_clamp(exchange, "the heap map's extent");
    return result;
}

static exchange_handler send_managed_map, send_native_map;

static const struct map_kind managed_map = {
    "HPST", "HPSG", "HPEN", .shows_named_heaps = true,
    .watcher = {.state_size = sizeof(bool), .on_worker = true, .collected = send_managed_map}};

static const struct map_kind native_map = {
    "NHST", "NHSG", "NHEN",
    .watcher = {.state_size = sizeof(bool), .on_worker = true, .collected = send_native_map}};

static int send_managed_map(struct exchange *exchange)
{
    return send_map(exchange, &managed_map);
}

static int send_native_map(struct exchange *exchange)
{
    return send_map(exchange, &native_map);
}

static int subscribe(struct exchange *exchange, const struct map_kind *kind)
{
    uint8_t when = cursor_u8(&exchange->payload);
    uint8_t what = cursor_u8(&exchange->payload);
    if (when > 1 || what > 1)
        return error_set(&exchange->error, EINVAL, "%s takes two bytes of 0 or 1, not %u and %u",
                         kind->segment, when, what);
    if (!when) {
        exchange_unwatch(exchange, &kind->watcher);
        return 0;
    }
    bool *merged = exchange_watch(exchange, &kind->watcher);
    if (!merged)
        return error_no_memory(&exchange->error);
    *merged = what == 0;
    return 0;
}

int handle_managed_map(struct exchange *exchange)
{
    return subscribe(exchange, &managed_map);
}

int handle_native_map(struct exchange *exchange)
{
    return subscribe(exchange, &native_map);
}
