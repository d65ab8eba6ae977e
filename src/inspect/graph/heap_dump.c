/* One walker goes through the dump twice: to count its bytes, then to write them. It can pause
 * between any two records, and inside the body of a large block. */
#include "inspect/graph/heap_dump.h"

#include "base/clock.h"
#include "inspect/graph/dump_plan.h"

#include <unistd.h>

enum {
    PIECE_BYTES = 256 << 10,
    ID_STEP = 16, /* viewers take ids for addresses */
    FETCH_AHEAD = 16,
};

/* What is still to be written of the latest record, in this order. */
struct body {
    struct targets targets;
    uint64_t part_ids;
    uint64_t zeroes;
    uint64_t contents;
};

struct walk {
    struct hprof_writer writer;
    size_t stage, item;
    size_t root; /* that the latest root target belongs to */
    struct body body;
    /* A block's bytes go in arrays of their own, its parts, if they are shown or too many. */
    uint64_t next_part, bytes_for_parts;
    uint32_t part_trace;
    uint64_t contents_offset;
    int failure;
};

struct heap_dump {
    struct dump_plan plan;
    struct walk walk;
    uint64_t size;
    uint8_t contents[PIECE_BYTES]; /* a window on the graph's copy of them */
    uint64_t contents_start, contents_end;
};

static uint64_t block_id(const struct dump_plan *plan, uint32_t block)
{
    return plan->id_size == sizeof(uint64_t) ? plan->graph->blocks.items[block].address : block + 1;
}

/* After the blocks' ids come those of the classes, the threads and the parts. */
static uint64_t other_id(const struct dump_plan *plan, uint64_t number)
{
    const struct block_table *blocks = &plan->graph->blocks;
    if (plan->id_size == sizeof(uint32_t))
        return blocks->count + 1 + number;
    return ((blocks->lowest + blocks->span) / ID_STEP + 1 + number) * ID_STEP;
}

static uint64_t part_id(const struct dump_plan *plan, uint64_t part)
{
    return other_id(plan, plan->classes.count + plan->tids.count + part);
}

static uint64_t text_id(string_id string)
{
    return string + UINT64_C(1);
}

static uint32_t trace_serial(uint32_t site)
{
    return HPROF_NO_TRACE + 1 + site;
}

static void write_header(struct heap_dump *dump, size_t index)
{
    (void)index;
    hprof_header(&dump->walk.writer, dump->plan.time / MILLISECOND);
}

static void write_string(struct heap_dump *dump, size_t string)
{
    hprof_string(&dump->walk.writer, text_id(string), profile_text(dump->plan.profile, string));
}

static void write_class_name(struct heap_dump *dump, size_t class)
{
    hprof_load_class(&dump->walk.writer, class + 1, other_id(&dump->plan, class),
                     text_id(dump->plan.classes.items[class].name));
}

static void write_frame(struct heap_dump *dump, size_t index)
{
    const struct profile *profile = dump->plan.profile;
    const struct profile_frame *frame = &profile->frames.items[index];
    for (uint32_t i = 0; i < MAX(frame->line_count, 1); i++) {
        struct profile_line line = {0};
        if (frame->line_count)
            line = profile->lines.items[frame->first_line + i];
        struct hprof_frame record = {
            .id = dump->plan.first_place[index] + i,
            .method = text_id(line.function ?: dump->plan.frame_names[index]),
            .signature = text_id(0),
            .file = text_id(line.file ?: profile->modules.items[frame->module].path),
            .class_serial = CLASS_OF_FRAMES + 1,
            .line = line.line ? (int32_t)line.line : HPROF_NATIVE_LINE,
        };
        hprof_frame(&dump->walk.writer, &record);
    }
}

static void write_trace(struct heap_dump *dump, size_t site)
{
    const struct dump_plan *plan = &dump->plan;
    if (!plan->class_of_site[site])
        return;
    struct stack_walk start = {plan->profile, site_numbered(&plan->sites, site).stack, 0};
    struct place place;
    uint32_t count = 0;
    for (struct stack_walk walk = start; stack_next(&walk, &place);)
        count++;
    hprof_trace_start(&dump->walk.writer, trace_serial(site), count);
    for (uint32_t line = 0; stack_next(&start, &place); line = start.line)
        hprof_id(&dump->walk.writer, plan->first_place[place.frame] + line);
}

static void write_class(struct heap_dump *dump, size_t index)
{
    const struct dump_plan *plan = &dump->plan;
    struct hprof_writer *writer = &dump->walk.writer;
    const struct dump_class *class = &plan->classes.items[index];
    uint64_t superclass = index == CLASS_OBJECT ? 0 : other_id(plan, class->superclass);
    hprof_class_start(writer, other_id(plan, index), superclass, class->instance_size,
                      class->field_count);
    for (size_t i = class->first_field; i < class->first_field + class->field_count; i++)
        hprof_field(writer, text_id(plan->fields.items[i].name), plan->fields.items[i].type);
    hprof_root(writer, HPROF_ROOT_STICKY_CLASS, other_id(plan, index), 0);
}

static void write_thread(struct heap_dump *dump, size_t index)
{
    const struct dump_plan *plan = &dump->plan;
    struct hprof_writer *writer = &dump->walk.writer;
    struct hprof_object thread = {other_id(plan, plan->classes.count + index),
                                  other_id(plan, CLASS_THREAD), HPROF_NO_TRACE,
                                  .body_size = plan->classes.items[CLASS_THREAD].field_bytes};
    hprof_root(writer, HPROF_ROOT_THREAD_OBJECT, thread.id, index + 1);
    hprof_object_start(writer, &thread);
    uint8_t *fields = hprof_room(writer, thread.body_size);
    if (fields)
        hprof_store_u32(memset(fields, 0, thread.body_size), plan->tids.items[index]);
}

static void write_root(struct heap_dump *dump, size_t target)
{
    const struct heap_graph *graph = dump->plan.graph;
    const struct root *root = &graph->roots.items[dump->walk.root];
    if (target == root->first_target + root->target_count)
        root = &graph->roots.items[++dump->walk.root];

    enum hprof_root kind = HPROF_ROOT_JNI_GLOBAL;
    uint32_t thread = 0;
    if (root_is_of_thread(root)) {
        kind = root->kind == ROOT_THREAD_LOCAL ? HPROF_ROOT_THREAD_BLOCK : HPROF_ROOT_NATIVE_STACK;
        thread = dump_plan_thread_serial(&dump->plan, root->tid);
    }
    hprof_root(&dump->walk.writer, kind, block_id(&dump->plan, graph->root_targets.items[target]),
               thread);
}

/* Viewers drop or hide what no root reaches. */
static void write_leak(struct heap_dump *dump, size_t index)
{
    uint64_t id = block_id(&dump->plan, dump->plan.direct_leaks.items[index]);
    hprof_root(&dump->walk.writer, HPROF_ROOT_UNKNOWN, id, 0);
}

static inline void write_targets(struct heap_dump *dump, const uint32_t *blocks, size_t count,
                                 size_t zeroes)
{
    unsigned id_size = dump->plan.id_size;
    uint8_t *at = hprof_room(&dump->walk.writer, count * id_size + zeroes);
    if (!at)
        return;
    const struct heap_graph *graph = dump->plan.graph;
    for (size_t i = 0; i < count; i++) {
        /* The next blocks' targets follow this one's, and may lie anywhere in the table. */
        if (graph->references.items + graph->references.count - &blocks[i] > FETCH_AHEAD)
            __builtin_prefetch(&graph->blocks.items[blocks[i + FETCH_AHEAD]]);
        at = hprof_store_id(at, block_id(&dump->plan, blocks[i]), id_size);
    }
    memset(at, 0, zeroes);
}

static void write_block(struct heap_dump *dump, size_t block)
{
    const struct dump_plan *plan = &dump->plan;
    struct walk *walk = &dump->walk;
    uint32_t site = block_site(&plan->sites, block), class_index = plan->class_of_site[site];
    const struct dump_class *class = &plan->classes.items[class_index];
    struct targets targets = block_targets(plan->graph, block);

    uint64_t size = block_size(&plan->graph->blocks, block), parts = 0;
    if (plan->contents || size > MAX_ARRAY_BYTES) {
        parts = howmany(size, MAX_ARRAY_BYTES);
        walk->bytes_for_parts = size;
        walk->part_trace = trace_serial(site);
        size = 0;
    }
    uint64_t id_bytes = (targets.count + parts) * plan->id_size;
    uint64_t rounded = (size + plan->id_size - 1) & -(uint64_t)plan->id_size;
    struct hprof_object object = {
        block_id(plan, block), other_id(plan, class_index), trace_serial(site),
        class->is_array ? MAX(rounded, id_bytes) : class->field_bytes, class->is_array};
    hprof_object_start(&walk->writer, &object);
    if (!parts && object.body_size <= PIECE_BYTES)
        write_targets(dump, targets.blocks, targets.count, object.body_size - id_bytes);
    else
        walk->body = (struct body){targets, parts, .zeroes = object.body_size - id_bytes};
}

static void write_part(struct heap_dump *dump)
{
    struct walk *walk = &dump->walk;
    uint64_t size = MIN(walk->bytes_for_parts, MAX_ARRAY_BYTES);
    walk->bytes_for_parts -= size;
    hprof_byte_array_start(&walk->writer, part_id(&dump->plan, walk->next_part++), walk->part_trace,
                           size);
    *(dump->plan.contents ? &walk->body.contents : &walk->body.zeroes) = size;
}

static void write_end(struct heap_dump *dump, size_t index)
{
    (void)index;
    hprof_end(&dump->walk.writer);
}

static void write_contents(struct heap_dump *dump, size_t size)
{
    struct walk *walk = &dump->walk;
    uint64_t offset = walk->contents_offset;
    walk->contents_offset += size;
    uint8_t *room = hprof_room(&walk->writer, size);
    if (!room || !size)
        return;
    if (offset + size > dump->contents_end) {
        ssize_t got =
            pread(dump->plan.graph->contents_fd, dump->contents, PIECE_BYTES, (off_t)offset);
        if (got < (ssize_t)size)
            walk->failure = -EIO;
        dump->contents_start = offset;
        dump->contents_end = offset + MAX(got, 0);
    }
    memcpy(room, dump->contents + (offset - dump->contents_start), size);
}

static uint64_t body_size(const struct walk *walk)
{
    const struct body *body = &walk->body;
    return (body->targets.count + body->part_ids) * walk->writer.id_size + body->zeroes +
           body->contents;
}

/* Writes about a piece's worth of it at most. */
static void continue_body(struct heap_dump *dump)
{
    struct walk *walk = &dump->walk;
    struct body *body = &walk->body;
    size_t count = MIN(body->targets.count, PIECE_BYTES / sizeof(uint64_t));
    write_targets(dump, body->targets.blocks, count, 0);
    body->targets.count -= count;
    if (body->targets.count) {
        body->targets.blocks += count;
        return;
    }
    for (uint64_t part = 0; part < body->part_ids; part++)
        hprof_id(&walk->writer, part_id(&dump->plan, walk->next_part + part));
    body->part_ids = 0;

    size_t zeroes = MIN(body->zeroes, PIECE_BYTES), contents = MIN(body->contents, PIECE_BYTES);
    hprof_zeroes(&walk->writer, zeroes);
    write_contents(dump, contents);
    body->zeroes -= zeroes;
    body->contents -= contents;
}

struct stage {
    void (*write)(struct heap_dump *dump, size_t item);
    size_t items;
    bool in_segment;
};

/* Past the last stage, `write` is NULL. */
static struct stage stage_numbered(const struct dump_plan *plan, size_t number)
{
    const struct stage stages[] = {
        {write_header, 1, false},
        {write_string, plan->profile->strings.count, false},
        {write_class_name, plan->classes.count, false},
        {write_frame, plan->profile->frames.count, false},
        {write_trace, plan->sites.heap->sites.count + 1, false},
        {write_class, plan->classes.count, true},
        {write_thread, plan->tids.count, true},
        {write_root, plan->graph->root_targets.count, true},
        {write_leak, plan->direct_leaks.count, true},
        {write_block, plan->graph->blocks.count, true},
        {write_end, 1, false},
        {NULL, 1, false},
    };
    return stages[number];
}

/* Writes records until a piece is full, the stage ends or a body is left unfinished. */
static void write_records(struct heap_dump *dump, const struct stage *stage)
{
    struct walk *walk = &dump->walk;
    uint64_t full = walk->writer.size + PIECE_BYTES;
    while (walk->writer.size < full && !body_size(walk)) {
        if (walk->bytes_for_parts)
            write_part(dump);
        else if (walk->item < stage->items)
            stage->write(dump, walk->item++);
        else
            break;
        if (body_size(walk))
            continue_body(dump);
    }
}

/* False at the end. */
static bool walk_on(struct heap_dump *dump)
{
    struct walk *walk = &dump->walk;
    if (body_size(walk)) {
        continue_body(dump);
        return true;
    }
    struct stage stage = stage_numbered(&dump->plan, walk->stage);
    while (walk->item == stage.items && !walk->bytes_for_parts) {
        stage = stage_numbered(&dump->plan, ++walk->stage);
        walk->item = 0;
    }
    if (!stage.write)
        return false;

    size_t segment = stage.in_segment ? hprof_segment_start(&walk->writer) : 0;
    write_records(dump, &stage);
    if (stage.in_segment)
        hprof_segment_finish(&walk->writer, segment, body_size(walk));
    return true;
}

int heap_dump_new(struct process *process, const struct dump_request *request,
                  struct heap_dump **out, struct error *error)
{
    struct heap_dump *dump = calloc(1, sizeof *dump);
    if (!dump)
        return error_no_memory(error);
    int result = dump_plan_make(process, request, &dump->plan, error);
    if (result < 0) {
        heap_dump_free(dump);
        return result;
    }

    const struct walk start = {.writer.id_size = dump->plan.id_size};
    for (dump->walk = start; walk_on(dump);)
        dump->size = dump->walk.writer.size;
    dump->walk = start;
    *out = dump;
    return 0;
}

void heap_dump_free(struct heap_dump *dump)
{
    if (dump)
        dump_plan_free(&dump->plan);
    free(dump);
}

uint64_t heap_dump_size(const struct heap_dump *dump)
{
    return dump->size;
}

int heap_dump_next(struct heap_dump *dump, struct buffer *out)
{
    struct hprof_writer *writer = &dump->walk.writer;
    writer->out = out;
    for (uint64_t before = writer->size; writer->size == before;) {
        if (!walk_on(dump))
            return -ENODATA;
    }
    return out->failed ? -ENOMEM : dump->walk.failure;
}
