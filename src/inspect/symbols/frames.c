/* Names the frames of a profile, one module at a time. */
#include "inspect/symbols/cache.h"
#include "inspect/symbols/guard.h"

/* The frames to name, chained by module. Frame 0 ends a chain. */
struct wanted_frames {
    uint32_t *first; /* for each module */
    uint32_t *next;  /* for each frame */
    bool *seen;
};

static void want_frame(struct wanted_frames *wanted, const struct profile *profile, uint32_t index)
{
    const struct profile_frame *frame = &profile->frames.items[index];
    if (wanted->seen[index] || !frame->module || frame->line_count)
        return;
    wanted->seen[index] = true;
    wanted->next[index] = wanted->first[frame->module];
    wanted->first[frame->module] = index;
}

static void name_frame(struct module *module, struct profile *profile, struct profile_frame *frame)
{
    struct source_line lines[MAX_SOURCE_LINES];
    size_t count = module_lines(module, frame->address, lines);
    if (!vec_reserve(&profile->lines, profile->lines.count + count))
        return;
    frame->first_line = count ? profile->lines.count : 0;
    frame->line_count = count;
    for (size_t i = 0; i < count; i++) {
        profile->lines.items[profile->lines.count++] = (struct profile_line){
            .function = profile_string(profile, lines[i].function),
            .file = profile_string(profile, lines[i].file),
            .line = lines[i].line,
        };
    }
}

struct chain {
    struct module *module;
    struct profile *profile;
    const uint32_t *next;
    uint32_t frame; /* the first that is still to be named */
};

static void name_chain(void *context)
{
    struct chain *chain = context;
    for (; chain->frame; chain->frame = chain->next[chain->frame])
        name_frame(chain->module, chain->profile, &chain->profile->frames.items[chain->frame]);
}

static void name_module(struct symbols *symbols, struct profile *profile,
                        const struct wanted_frames *wanted, uint32_t index)
{
    bool held;
    const struct profile_module *entry = &profile->modules.items[index];
    struct module *module = symbols_module(symbols, profile_text(profile, entry->path),
                                           profile_text(profile, entry->build_id), &held);
    pthread_mutex_lock(&symbols->naming_lock);
    struct chain chain = {module, profile, wanted->next, wanted->first[index]};
    if (module && module_intact(module) && !run_guarded(name_chain, &chain)) {
        module_abandon_debug_info(module);
        run_guarded(name_chain, &chain);
    }
    pthread_mutex_unlock(&symbols->naming_lock);
    if (!held)
        module_free(module);
}

/* With no `stacks`, names every frame. */
static void name_frames(struct symbols *symbols, struct profile *profile, const stack_id *stacks,
                        size_t count)
{
    struct wanted_frames wanted = {
        .first = calloc(profile->modules.count, sizeof *wanted.first),
        .next = calloc(profile->frames.count, sizeof *wanted.next),
        .seen = calloc(profile->frames.count, sizeof *wanted.seen),
    };
    if (wanted.first && wanted.next && wanted.seen) {
        for (uint32_t frame = 1; !stacks && frame < profile->frames.count; frame++)
            want_frame(&wanted, profile, frame);
        for (size_t i = 0; stacks && i < count; i++) {
            for (stack_id node = stacks[i]; node; node = profile->nodes.items[node].parent)
                want_frame(&wanted, profile, profile->nodes.items[node].frame);
        }
        for (uint32_t module = 1; module < profile->modules.count; module++) {
            if (wanted.first[module])
                name_module(symbols, profile, &wanted, module);
        }
    }
    free(wanted.first);
    free(wanted.next);
    free(wanted.seen);
}

void symbols_name_all(struct symbols *symbols, struct profile *profile)
{
    name_frames(symbols, profile, NULL, 0);
}

void symbols_name_stacks(struct symbols *symbols, struct profile *profile, const stack_id *stacks,
                         size_t count)
{
    if (count)
        name_frames(symbols, profile, stacks, count);
}
