/* Copies a process into another profile, translating every index on first use. */
#include "profile/merge.h"
#include "profile/schema.h"

#include <string.h>

struct copier {
    struct profile *to;
    const struct profile *from;
    uint32_t *strings, *frames, *nodes; /* the new index of each; 0 until it is needed */
    VEC(stack_id) pending;
};

static string_id copy_string(struct copier *copier, string_id string)
{
    if (string && !copier->strings[string])
        copier->strings[string] = profile_string(copier->to, profile_text(copier->from, string));
    return copier->strings[string];
}

static struct profile_line copy_line(struct copier *copier, size_t index)
{
    struct profile_line line = copier->from->lines.items[index];
    line.function = copy_string(copier, line.function);
    line.file = copy_string(copier, line.file);
    return line;
}

static uint32_t copy_native_frame(struct copier *copier, const struct profile_frame *old)
{
    struct profile *to = copier->to;
    struct profile_module module = copier->from->modules.items[old->module];
    module.path = copy_string(copier, module.path);
    module.build_id = copy_string(copier, module.build_id);
    uint32_t index = profile_native_frame(to, profile_module(to, &module), old->address);

    struct profile_frame *frame = &to->frames.items[index];
    if (to->failed || frame->line_count)
        return index;
    frame->first_line = (uint32_t)to->lines.count;
    for (uint32_t i = 0; i < old->line_count && !to->failed; i++) {
        to->failed = !vec_push(&to->lines, copy_line(copier, old->first_line + i)) || to->failed;
        frame->line_count = (uint32_t)to->lines.count - frame->first_line;
    }
    return index;
}

static stack_id copy_call(struct copier *copier, stack_id parent, uint32_t index)
{
    const struct profile_frame *frame = &copier->from->frames.items[index];
    uint32_t *copied = &copier->frames[index];
    if (*copied || frame->address || frame->module || !frame->line_count) {
        *copied = *copied ? *copied : copy_native_frame(copier, frame);
        return profile_node(copier->to, parent, *copied);
    }
    /* Other tools put inlined calls in frames with no address; ours have one line each. */
    for (uint32_t i = frame->line_count; i--;) {
        struct profile_line line = copy_line(copier, frame->first_line + i);
        uint32_t named = profile_named_frame(copier->to, &line);
        *copied = frame->line_count == 1 ? named : 0;
        parent = profile_node(copier->to, parent, named);
    }
    return parent;
}

static stack_id copy_stack(struct copier *copier, stack_id stack)
{
    const struct profile_node *nodes = copier->from->nodes.items;
    for (; stack && !copier->nodes[stack] && !copier->to->failed; stack = nodes[stack].parent)
        copier->to->failed = !vec_push(&copier->pending, stack);
    stack_id copied = copier->nodes[stack];
    while (copier->pending.count) {
        stack = copier->pending.items[--copier->pending.count];
        copied = copier->nodes[stack] = copy_call(copier, copied, nodes[stack].frame);
    }
    return copied;
}

/* A process refers only to strings and stacks. */
static bool translate(void *context, const struct column *column)
{
    struct copier *copier = context;
    for (size_t row = 0; row < column->count; row++) {
        uint32_t index = (uint32_t)column_get(column, row);
        column_set(column, row,
                   column->field->kind == FIELD_STRING ? copy_string(copier, index)
                                                       : copy_stack(copier, index));
    }
    return !copier->to->failed;
}

/* Gives an object that was copied byte for byte VECs of its own; empty ones, if memory runs out. */
static bool detach(const struct schema *schema, void *object)
{
    bool fine = true;
    for (const struct field *field = schema->fields; field->number; field++) {
        void *member = (char *)object + field->offset;
        if (field->kind == FIELD_PART)
            fine &= detach(field->schema, member);
        if (field->kind != FIELD_LIST && field->kind != FIELD_TABLE)
            continue;
        struct rows *rows = member, shared = *rows;
        size_t size = shared.count * field->schema->size;
        *rows = (struct rows){.items = size ? malloc(size) : NULL};
        fine &= rows->items || !size;
        if (!rows->items)
            continue;
        memcpy(rows->items, shared.items, size);
        rows->count = rows->capacity = shared.count;
        for (size_t i = 0; field->kind == FIELD_LIST && i < rows->count; i++)
            fine &= detach(field->schema, rows->items + i * field->schema->size);
    }
    return fine;
}

struct profile_process *profile_copy_process(struct profile *to, const struct profile *from,
                                             const struct profile_process *process)
{
    struct copier copier = {.to = to, .from = from};
    copier.strings = calloc(from->strings.count + from->frames.count + from->nodes.count,
                            sizeof *copier.strings);
    if (!copier.strings)
        return NULL;
    copier.frames = copier.strings + from->strings.count;
    copier.nodes = copier.frames + from->frames.count;

    struct profile_process copy = *process;
    bool fine = detach(&process_schema, &copy) &&
                schema_each_reference(&process_schema, &copy, translate, &copier) &&
                vec_push(&to->processes, copy);
    if (!fine)
        profile_process_free(&copy);
    free(copier.strings);
    vec_free(&copier.pending);
    return fine ? vec_last(&to->processes) : NULL;
}
