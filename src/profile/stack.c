#include "profile/stack.h"

#include "base/text.h"

#include <inttypes.h>

bool stack_next(struct stack_walk *walk, struct place *place)
{
    if (!walk->stack)
        return false;
    const struct profile_node *node = &walk->profile->nodes.items[walk->stack];
    *place = frame_place(walk->profile, node->frame, walk->line);
    walk->stack = place->inlined ? walk->stack : node->parent;
    walk->line = place->inlined ? walk->line + 1 : 0;
    return true;
}

bool *stacks_containing(const struct profile *profile, const char *text)
{
    bool *stacks = calloc(profile->nodes.count + profile->frames.count + profile->strings.count,
                          sizeof *stacks);
    if (!stacks)
        return NULL;
    bool *frames = stacks + profile->nodes.count, *strings = frames + profile->frames.count;

    for (size_t i = 0; i < profile->strings.count; i++)
        strings[i] = strcasestr(profile->strings.items[i], text);
    for (size_t i = 1; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        const struct profile_line *lines = &profile->lines.items[frame->first_line];
        frames[i] = strings[profile->modules.items[frame->module].path];
        for (uint32_t line = 0; line < frame->line_count; line++)
            frames[i] |= strings[lines[line].function] || strings[lines[line].file];
    }
    for (size_t i = 1; i < profile->nodes.count; i++)
        stacks[i] = stacks[profile->nodes.items[i].parent] || frames[profile->nodes.items[i].frame];
    return stacks;
}

const char *place_module_name(const struct profile *profile, const struct place *place)
{
    uint32_t module = profile->frames.items[place->frame].module;
    return path_last_part(profile_text(profile, profile->modules.items[module].path));
}

void place_put_name(struct buffer *out, const struct profile *profile, const struct place *place)
{
    const char *name = place->frame ? profile_text(profile, place->line.function) : "[no stack]";
    if (*name) {
        buffer_put(out, name, strlen(name));
        return;
    }
    const char *module = place_module_name(profile, place);
    buffer_printf(out, "%s%s0x%" PRIx64, module, *module ? "+" : "",
                  profile->frames.items[place->frame].address);
}

void place_put_source(struct buffer *out, const struct profile *profile, const struct place *place)
{
    const char *file = path_last_part(profile_text(profile, place->line.file));
    if (*file && place->line.line)
        buffer_printf(out, "%s:%u", file, place->line.line);
    else if (*file || place->line.function)
        buffer_printf(out, "%s", *file ? file : place_module_name(profile, place));
}

void place_put_label(struct buffer *out, const struct profile *profile, const struct place *place)
{
    place_put_name(out, profile, place);
    size_t bare = out->size;
    buffer_put(out, " (", 2);
    size_t opened = out->size;
    place_put_source(out, profile, place);
    if (out->size > opened)
        buffer_u8(out, ')');
    else
        out->size = bare;
}
