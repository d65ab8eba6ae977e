#include "profile/java_frame.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>

struct ddm_frame java_frame_of(const struct profile *profile, const struct place *place,
                               struct address_name *storage)
{
    const struct profile_frame *frame = &profile->frames.items[place->frame];
    const char *module = profile_text(profile, profile->modules.items[frame->module].path);
    const char *function = profile_text(profile, place->line.function);
    if (!*function)
        snprintf(storage->text, sizeof storage->text, "0x%" PRIx64, frame->address);
    return (struct ddm_frame){
        .class_name = *module ? path_last_part(module) : "runtime",
        .method = *function ? function : storage->text,
        .file = path_last_part(profile_text(profile, place->line.file)),
        .line = place->line.line ? (int32_t)MIN(place->line.line, INT32_MAX) : -1,
    };
}

uint32_t java_frame_add(struct profile *profile, const struct ddm_frame *frame)
{
    char *function;
    if (asprintf(&function, "%s.%s", frame->class_name, frame->method) < 0) {
        profile->failed = true;
        return 0;
    }
    const struct profile_line line = {
        .function = profile_string(profile, function),
        .file = profile_string(profile, frame->file),
        .line = MAX(frame->line, 0),
    };
    free(function);
    return profile_named_frame(profile, &line);
}

stack_id java_stack_add(struct profile *profile, const uint32_t *frames, size_t depth)
{
    stack_id stack = 0;
    while (depth)
        stack = profile_node(profile, stack, frames[--depth]);
    return stack;
}
