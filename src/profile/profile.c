/* Builds a profile's tables, giving equal entries one index.
 * The indexes of frames and nodes catch up only when a builder needs them, so a decoder may
 * append to those tables directly, and a profile that is only read never pays for them. */
#include "profile/profile.h"

#include "base/map.h"
#include "base/text.h"

enum {
    TEXT_BLOCK_BYTES = 64 << 10
};

struct profile_index {
    VEC(char *) text_blocks;
    char *text_room;
    size_t text_room_size;
    struct map strings, modules, frames;
    size_t indexed_frames;

    /* Most nodes are only children, and their parent was used a moment ago. So a first child is
     * found in an array that is still in the cache, and only later ones through the hash map. */
    VEC(stack_id) first_child;
    struct map later_children;
};

/* An entry that is being looked for. */
struct wanted {
    const struct profile *profile;
    const void *entry;
    size_t size;
};

static uint32_t fail(struct profile *profile)
{
    profile->failed = true;
    return 0;
}

struct profile *profile_new(void)
{
    struct profile *profile = calloc(1, sizeof *profile);
    if (profile && (profile->index = calloc(1, sizeof *profile->index)) &&
        vec_push(&profile->strings, "") &&
        vec_push(&profile->modules, (struct profile_module){0}) &&
        vec_push(&profile->lines, (struct profile_line){0}) &&
        vec_push(&profile->frames, (struct profile_frame){0}) &&
        vec_push(&profile->nodes, (struct profile_node){0}))
        return profile;
    profile_free(profile);
    return NULL;
}

void profile_process_free(struct profile_process *process)
{
    VEC_EACH (heap, &process->heaps) {
        vec_free(&heap->sites);
        vec_free(&heap->leaks);
        vec_free(&heap->retainers);
    }
    for (size_t list = 0; list < LIST_COUNT; list++)
        vec_free(&process->lists[list].records);
    vec_free(&process->heaps);
    vec_free(&process->threads);
    vec_free(&process->timeline);
    vec_free(&process->residency);
    vec_free(&process->collectors);
}

static void index_free(struct profile_index *index)
{
    if (!index)
        return;
    VEC_EACH (block, &index->text_blocks)
        free(*block);
    vec_free(&index->text_blocks);
    map_free(&index->strings);
    map_free(&index->modules);
    map_free(&index->frames);
    vec_free(&index->first_child);
    map_free(&index->later_children);
    free(index);
}

void profile_free(struct profile *profile)
{
    if (!profile)
        return;
    VEC_EACH (process, &profile->processes)
        profile_process_free(process);
    vec_free(&profile->processes);
    vec_free(&profile->strings);
    vec_free(&profile->modules);
    vec_free(&profile->lines);
    vec_free(&profile->frames);
    vec_free(&profile->nodes);
    index_free(profile->index);
    free(profile);
}

/* The copy never moves, so a string may be used while others are added. */
static const char *keep_text(struct profile_index *index, const char *text, size_t size)
{
    if (size >= index->text_room_size) {
        size_t block_size = MAX(size + 1, TEXT_BLOCK_BYTES);
        char *block = malloc(block_size);
        if (!block || !vec_push(&index->text_blocks, block)) {
            free(block);
            return NULL;
        }
        index->text_room = block;
        index->text_room_size = block_size;
    }
    char *copy = memcpy(index->text_room, text, size);
    copy[size] = '\0';
    index->text_room += size + 1;
    index->text_room_size -= size + 1;
    return copy;
}

static bool string_matches(const void *context, uint32_t string)
{
    const struct wanted *wanted = context;
    const char *text = profile_text(wanted->profile, string);
    return strnlen(text, wanted->size + 1) == wanted->size &&
           memcmp(text, wanted->entry, wanted->size) == 0;
}

static string_id repaired_string(struct profile *profile, const char *text, size_t size)
{
    struct buffer valid = {0};
    text_put_valid(&valid, text, size);
    string_id string =
        valid.failed ? fail(profile) : profile_string_sized(profile, text_of(&valid), valid.size);
    buffer_free(&valid);
    return string;
}

string_id profile_string_sized(struct profile *profile, const char *text, size_t size)
{
    if (!size || profile->failed)
        return 0;
    uint32_t *slot = map_slot_matching(&profile->index->strings, hash_bytes(text, size, 0),
                                       string_matches, &(struct wanted){profile, text, size});
    if (!slot)
        return fail(profile);
    if (*slot)
        return *slot;
    if (!text_is_valid(text, size))
        return repaired_string(profile, text, size);
    const char *copy = keep_text(profile->index, text, size);
    if (!copy || !vec_push(&profile->strings, copy))
        return fail(profile);
    return *slot = (string_id)profile->strings.count - 1;
}

string_id profile_string(struct profile *profile, const char *text)
{
    return text ? profile_string_sized(profile, text, strlen(text)) : 0;
}

uint32_t profile_module(struct profile *profile, const struct profile_module *module)
{
    if (profile->failed || (!module->path && !module->build_id))
        return 0;
    uint32_t *slot = map_slot(&profile->index->modules, map_pair(module->path, module->build_id));
    if (!slot || (!*slot && !vec_push(&profile->modules, *module)))
        return fail(profile);
    return *slot ? *slot : (*slot = (uint32_t)profile->modules.count - 1);
}

/* What makes a frame the same as another: where it is or, if it is nowhere, what it is called. */
struct frame_key {
    uint64_t address;
    uint32_t module;
    struct profile_line line;
};

static struct frame_key key_of_frame(const struct profile *profile, uint32_t index)
{
    const struct profile_frame *frame = &profile->frames.items[index];
    struct frame_key key = {.address = frame->address, .module = frame->module};
    if (!frame->address && !frame->module && frame->line_count)
        key.line = profile->lines.items[frame->first_line];
    return key;
}

static bool frame_matches(const void *context, uint32_t frame)
{
    const struct wanted *wanted = context;
    struct frame_key key = key_of_frame(wanted->profile, frame);
    return memcmp(&key, wanted->entry, sizeof key) == 0;
}

static uint32_t *frame_slot(struct profile *profile, struct frame_key key)
{
    return map_slot_matching(&profile->index->frames, hash_bytes(&key, sizeof key, 0),
                             frame_matches, &(struct wanted){profile, &key, sizeof key});
}

static bool index_frames(struct profile *profile)
{
    for (size_t *last = &profile->index->indexed_frames; *last + 1 < profile->frames.count;) {
        uint32_t *slot = frame_slot(profile, key_of_frame(profile, (uint32_t)++ * last));
        if (!slot)
            return false;
        *slot = *slot ? *slot : (uint32_t)*last;
    }
    return true;
}

static uint32_t intern_frame(struct profile *profile, struct frame_key key, bool named)
{
    uint32_t *slot = profile->failed || !index_frames(profile) ? NULL : frame_slot(profile, key);
    if (!slot)
        return fail(profile);
    if (*slot)
        return *slot;
    struct profile_frame frame = {.module = key.module, .address = key.address};
    if (named) {
        frame.first_line = (uint32_t)profile->lines.count;
        frame.line_count = 1;
    }
    if ((named && !vec_push(&profile->lines, key.line)) || !vec_push(&profile->frames, frame))
        return fail(profile);
    return *slot = (uint32_t)++profile->index->indexed_frames;
}

uint32_t profile_native_frame(struct profile *profile, uint32_t module, uint64_t address)
{
    return intern_frame(profile, (struct frame_key){.address = address, .module = module}, false);
}

uint32_t profile_named_frame(struct profile *profile, const struct profile_line *line)
{
    return intern_frame(profile, (struct frame_key){.line = *line}, true);
}

static stack_id *child_slot(struct profile *profile, struct profile_node node)
{
    stack_id *first = &profile->index->first_child.items[node.parent];
    if (!*first || profile->nodes.items[*first].frame == node.frame)
        return first;
    return map_slot(&profile->index->later_children, map_pair(node.parent, node.frame));
}

/* Also leaves room for one more node. */
static bool index_nodes(struct profile *profile)
{
    struct profile_index *index = profile->index;
    if (!vec_reserve(&index->first_child, profile->nodes.count + 1) ||
        !vec_reserve(&profile->nodes, profile->nodes.count + 1))
        return false;
    while (index->first_child.count < profile->nodes.count) {
        stack_id node = (stack_id)index->first_child.count++;
        index->first_child.items[node] = 0;
        stack_id *slot = child_slot(profile, profile->nodes.items[node]);
        if (!slot)
            return false;
        *slot = *slot ? *slot : node;
    }
    return true;
}

stack_id profile_node(struct profile *profile, stack_id parent, uint32_t frame)
{
    struct profile_node node = {parent, frame};
    stack_id *slot = profile->failed || !index_nodes(profile) ? NULL : child_slot(profile, node);
    if (!slot)
        return fail(profile);
    if (!*slot) {
        *slot = (stack_id)profile->nodes.count;
        profile->nodes.items[profile->nodes.count++] = node;
        profile->index->first_child.items[profile->index->first_child.count++] = 0;
    }
    return *slot;
}

struct profile_process *profile_add_process(struct profile *profile)
{
    if (vec_push(&profile->processes, (struct profile_process){0}))
        return vec_last(&profile->processes);
    fail(profile);
    return NULL;
}

struct profile_heap *profile_add_heap(struct profile *profile, struct profile_process *process)
{
    if (vec_push(&process->heaps, (struct profile_heap){0}))
        return vec_last(&process->heaps);
    fail(profile);
    return NULL;
}
