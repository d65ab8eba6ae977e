#include "tracker/stack_tree.h"

#include "tracker/modules.h"
#include "tracker/names.h"

#include <sys/param.h>

enum {
    FRAME_BUCKETS = 1 << 15,
    MAX_NODES = 1 << 23,
    LEDGER_BYTES_PER_NODE = 1024, /* in a small ledger, leave most of the room for blocks */
    FRAMES_OF_CUT_STACK = 4,
    LAST_RESORT_NODES = 4096,
};

static _Atomic uint32_t *frame_buckets;
static uint32_t node_limit;

static struct ledger_node *node_entry(uint32_t id)
{
    return table_entry(TABLE_NODES, id, sizeof(struct ledger_node));
}

static struct ledger_frame *frame_entry(uint32_t id)
{
    return table_entry(TABLE_FRAMES, id, sizeof(struct ledger_frame));
}

bool stack_tree_start(void)
{
    node_limit = MIN(MAX_NODES, storage.capacity / LEDGER_BYTES_PER_NODE);
    frame_buckets = storage_allocate(FRAME_BUCKETS * sizeof *frame_buckets, NULL);
    return frame_buckets && table_prepare(TABLE_NODES, sizeof(struct ledger_node));
}

static bool is_native(uint64_t place)
{
    return place >> PLACE_KIND_SHIFT == PLACE_NATIVE;
}

/* One address can have several frames: one for each module that has been loaded there. */
static uint32_t find_frame(uint32_t id, uint64_t place)
{
    for (; id; id = frame_entry(id)->next) {
        const struct ledger_frame *frame = frame_entry(id);
        if (frame->place == place &&
            (frame->module ? module_entry(frame->module)->link_map != 0
                           : !is_native(place) || !module_at(place - 1, NULL)))
            break;
    }
    return id;
}

static uint32_t add_frame(_Atomic uint32_t *bucket, uint64_t place, uint32_t module)
{
    for (uint32_t id = *bucket; id; id = frame_entry(id)->next)
        if (frame_entry(id)->place == place && frame_entry(id)->module == module)
            return id;

    const struct name *name = is_native(place) ? NULL : name_entry((uint32_t)place);
    uint64_t text = name ? storage_take_text(name->text, name->file, name->line) : 0;
    struct ledger_frame *frame = table_prepare(TABLE_FRAMES, sizeof *frame);
    if (!frame || (name && !text))
        return 0;
    *frame = (struct ledger_frame){place, text, module, *bucket};
    uint32_t id = table_publish(TABLE_FRAMES);
    store_release(bucket, id);
    return id;
}

static uint32_t frame_for(uint64_t place, bool may_add)
{
    _Atomic uint32_t *bucket = &frame_buckets[hash_in(0, place) % FRAME_BUCKETS];
    uint32_t id = find_frame(*bucket, place);
    if (id || !may_add)
        return id;
    uint32_t module = is_native(place) ? module_at(place - 1, NULL) : 0;
    if (!storage_lock())
        return 0;
    id = add_frame(bucket, place, module);
    storage_unlock();
    return id;
}

/* Returns the child, or else 0 and the link where it belongs. */
static uint32_t find_child(uint32_t parent, uint32_t frame, _Atomic uint32_t **link)
{
    uint32_t id;
    *link = &node_entry(parent)->first_child;
    for (uint32_t bits = frame; (id = **link) && node_entry(id)->frame != frame; bits >>= 1)
        *link = &node_entry(id)->siblings[bits & 1];
    return id;
}

/* Finds the child, or adds it if the tree has fewer than `limit` nodes. */
static uint32_t descend(uint32_t parent, uint64_t place, uint32_t limit)
{
    bool may_add = table_count(TABLE_NODES) < limit;
    uint32_t frame = parent == NO_NODE ? 0 : frame_for(place, may_add);
    _Atomic uint32_t *link;
    uint32_t id = frame ? find_child(parent, frame, &link) : 0;
    if (frame && !id && may_add && storage_lock()) {
        id = *link ? find_child(parent, frame, &link) : 0;
        struct ledger_node *node = id ? NULL : table_prepare(TABLE_NODES, sizeof *node);
        if (node) {
            node->parent = parent;
            node->frame = frame;
            id = table_publish(TABLE_NODES);
            store_release(link, id);
        }
        storage_unlock();
    }
    return id ? id : NO_NODE;
}

/* A fiber's stack ends in a zero or in junk, which is no frame. */
static uint32_t descend_word(uint32_t node, const struct trail_word *word, uint32_t limit)
{
    bool is_code = word->value >= PAGE_BYTES && !(word->value >> ADDRESS_BITS);
    return trail_word_is_frame(word) && is_code ? descend(node, word->value, limit) : node;
}

static uint32_t resolve_whole(struct unwinder *unwinder)
{
    struct trail_word *word = unwinder->resolved;
    uint32_t *node = &unwinder->nodes[word - unwinder->trail];
    for (; word <= unwinder->top; word++, node++) {
        if (word > unwinder->trail)
            *node = descend_word(node[-1], word, node_limit);
        else
            *node = unwinder->ending ? descend(0, unwinder->ending, node_limit) : 0;
    }
    unwinder->resolved = word;
    return node[-1];
}

static uint32_t resolve_innermost(const struct unwinder *unwinder, uint32_t depth, uint32_t limit)
{
    uint32_t node = descend(0, place_of(PLACE_TRUNCATED, 0), limit);
    if (unwinder && depth)
        for (const struct trail_word *word = unwind_innermost(unwinder, depth);
             word <= unwinder->top; word++)
            node = descend_word(node, word, limit);
    return node;
}

static uint32_t add_label(uint32_t node, const struct stack_label *label, size_t depth,
                          uint32_t limit)
{
    for (size_t index = MIN(depth, label->frame_count); index--;)
        node = descend(node, place_of(PLACE_NAMED, label->frames[index]), limit);
    if (label_is_needed(label))
        node = descend(node, label_place(label), limit);
    return node;
}

static uint32_t resolve_cut(const struct unwinder *unwinder, const struct stack_label *label,
                            uint32_t depth, uint32_t limit)
{
    uint32_t native_depth = depth - MIN(depth, label->frame_count);
    return add_label(resolve_innermost(unwinder, native_depth, limit), label, depth, limit);
}

uint32_t stack_tree_resolve(struct unwinder *unwinder, const struct stack_label *label, bool *cut)
{
    uint32_t node = 0;
    if (unwinder && unwinder->top->depth > unwinder->depth_limit)
        node = resolve_innermost(unwinder, unwinder->depth_limit, node_limit);
    else if (unwinder)
        node = resolve_whole(unwinder);
    node = add_label(node, label, label->frame_count, node_limit);

    *cut = node == NO_NODE;
    uint32_t with_reserve = node_limit + node_limit / 8;
    if (node == NO_NODE)
        node = resolve_cut(unwinder, label, FRAMES_OF_CUT_STACK, with_reserve);
    if (node == NO_NODE)
        node = resolve_cut(unwinder, label, 0, with_reserve + LAST_RESORT_NODES);
    return node;
}
