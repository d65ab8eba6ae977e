/* Stacks that differ only in their line numbers fold into one line, so they are first rebuilt as a
 * tree of names alone. */
#include "profile/export.h"

#include "base/text.h"
#include "profile/stack.h"
#include "profile/trail.h"

#include <inttypes.h>

struct folder {
    const struct profile *from;
    struct profile *names; /* a node's `frame` here is the string of its name */
    uint32_t *first_name;  /* for each frame: where its places' names start in `place_names` */
    VEC(string_id) place_names;
    struct buffer plain, safe;
};

/* A semicolon would split the name, and a last word of digits would be taken for a count. */
static string_id folded_name(struct folder *folder, const char *name)
{
    folder->safe.size = 0;
    text_put_safe(&folder->safe, name);
    folder->names->failed |= folder->safe.failed || folder->plain.failed;
    char *text = (char *)text_of(&folder->safe);
    for (char *at = text; (at = strchr(at, ';'));)
        *at = ',';
    char *space = strrchr(text, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    return profile_string(folder->names, text);
}

static stack_id add_frame(struct folder *folder, stack_id parent, uint32_t frame)
{
    uint32_t places = MAX(folder->from->frames.items[frame].line_count, 1);
    if (!folder->first_name[frame]) {
        folder->first_name[frame] = (uint32_t)folder->place_names.count;
        for (uint32_t line = places; line--;) {
            struct place place = frame_place(folder->from, frame, line);
            folder->plain.size = 0;
            place_put_name(&folder->plain, folder->from, &place);
            string_id name = folded_name(folder, text_of(&folder->plain));
            folder->names->failed |= !vec_push(&folder->place_names, name);
        }
    }
    for (uint32_t i = 0; i < places && !folder->names->failed; i++)
        parent = profile_node(folder->names, parent,
                              folder->place_names.items[folder->first_name[frame] + i]);
    return parent;
}

/* Returns the sum for each node of folder->names, or NULL. */
static uint64_t *fold(struct folder *folder, const struct profile_heap *heap, enum measure measure)
{
    const struct profile *from = folder->from;
    stack_id *folded = calloc(from->nodes.count + heap->sites.count, sizeof *folded);
    if (!folded)
        return NULL;
    for (size_t node = 1; node < from->nodes.count; node++)
        folded[node] = add_frame(folder, folded[from->nodes.items[node].parent],
                                 from->nodes.items[node].frame);

    stack_id *leaves = folded + from->nodes.count;
    for (size_t i = 0; i < heap->sites.count; i++) {
        const struct profile_site *site = &heap->sites.items[i];
        leaves[i] = site->stack ? folded[site->stack] : add_frame(folder, 0, 0);
        if (site->type)
            leaves[i] = profile_node(folder->names, leaves[i],
                                     folded_name(folder, profile_text(from, site->type)));
    }
    uint64_t *sums =
        folder->names->failed ? NULL : calloc(folder->names->nodes.count, sizeof *sums);
    for (size_t i = 0; sums && i < heap->sites.count; i++)
        sums[leaves[i]] += heap->sites.items[i].values[measure];
    free(folded);
    return sums;
}

static int write_lines(const struct profile *names, const uint64_t *sums, struct output *output,
                       struct error *error)
{
    struct trail trail;
    struct buffer line = {0}, lines = {0};
    int result = trail_start(&trail, names) ? 0 : error_no_memory(error);
    for (stack_id node = 1; result == 0 && node < names->nodes.count; node++) {
        if (!sums[node])
            continue;
        uint32_t depth = trail_move(&trail, node);
        for (line.size = trail.steps[depth].mark; depth++ < trail.depth;) {
            const char *name = profile_text(names, trail_frame(&trail, depth));
            buffer_put(&line, ";", depth > 1);
            buffer_put(&line, name, strlen(name));
            trail.steps[depth].mark = line.size;
        }
        buffer_put(&lines, line.data, line.size);
        buffer_printf(&lines, " %" PRIu64 "\n", sums[node]);
        lines.failed |= line.failed;
        result = output_drain(output, &lines, OUTPUT_BATCH, error);
    }
    if (result == 0)
        result = output_drain(output, &lines, 0, error);
    trail_free(&trail);
    buffer_free(&line);
    buffer_free(&lines);
    return result;
}

int export_folded(const struct view *view, enum measure measure, struct output *output,
                  struct error *error)
{
    struct folder folder = {.from = view->profile, .names = profile_new()};
    folder.first_name = calloc(view->profile->frames.count, sizeof *folder.first_name);
    bool ready = folder.names && folder.first_name && vec_push(&folder.place_names, 0);
    uint64_t *sums = ready ? fold(&folder, view->heap, measure) : NULL;
    int result = sums ? write_lines(folder.names, sums, output, error) : error_no_memory(error);
    free(sums);
    free(folder.first_name);
    vec_free(&folder.place_names);
    buffer_free(&folder.plain);
    buffer_free(&folder.safe);
    profile_free(folder.names);
    return result;
}
