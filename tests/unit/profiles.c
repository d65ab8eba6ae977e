#include "profiles.h"

#include "base/text.h"
#include "profile/schema.h"
#include "profile/stack.h"

#include <inttypes.h>

#define PUSH(vec, ...) (vec_push(vec, __VA_ARGS__) ? (void)0 : abort())

static uint32_t add_module(struct profile *profile, const char *path, uint64_t bias)
{
    struct profile_module module = {profile_string(profile, path),
                                    profile_string(profile, "0123abcd"), bias, 0x1000, 0x9000};
    return profile_module(profile, &module);
}

static struct profile_line line_of(struct profile *profile, const char *function, uint32_t number)
{
    return (struct profile_line){profile_string(profile, function),
                                 profile_string(profile, "shop.c"), number};
}

stack_id stack_from(struct profile *profile, const char *names)
{
    stack_id stack = 0;
    uint32_t module = add_module(profile, "/opt/shop", 0x400000);
    for (size_t length; (length = strcspn(names, "/")); names += length + !!names[length]) {
        char *name = strndup(names, length), *colon = name ? strrchr(name, ':') : NULL;
        if (!name)
            abort();
        uint32_t number = colon ? (uint32_t)strtoul(colon + 1, NULL, 10) : 0;
        if (number)
            *colon = '\0';
        uint64_t address = 0x1000 + 64 * profile_string(profile, name) + number;
        uint32_t frame = profile_native_frame(profile, module, address);
        if (*name != '?' && !profile->frames.items[frame].line_count) {
            profile->frames.items[frame].first_line = (uint32_t)profile->lines.count;
            profile->frames.items[frame].line_count = 1;
            PUSH(&profile->lines, line_of(profile, name, number));
        }
        stack = profile_node(profile, stack, frame);
        free(name);
    }
    return stack;
}

/* A runtime's frame, under a native one with an inlined call, under one with no name. */
static stack_id mixed_stack(struct profile *profile)
{
    uint32_t library = add_module(profile, "/opt/libstock.so", 0x7f0000000000);
    uint32_t inlining = profile_native_frame(profile, library, 0x2345);
    profile->frames.items[inlining].first_line = (uint32_t)profile->lines.count;
    profile->frames.items[inlining].line_count = 2;
    PUSH(&profile->lines, line_of(profile, "inner", 7));
    PUSH(&profile->lines, line_of(profile, "outer", 8));
    struct profile_line script = line_of(profile, "caf\xc3\xa9", 9);
    stack_id stack = profile_node(profile, 0, profile_native_frame(profile, library, 0x1234));
    stack = profile_node(profile, stack, inlining);
    return profile_node(profile, stack, profile_named_frame(profile, &script));
}

static void pin_heap(struct profile *profile, struct profile_heap *heap, stack_id a, stack_id b)
{
    string_id type = profile_string(profile, "Order");
    *heap = (struct profile_heap){
        .id = 1,
        .name = profile_string(profile, "malloc"),
        .backing = BACKED_BY_MMAP,
        .estimated = 1,
        .totals = {1100, 2200, (1ULL << 40) + 300, 44, 5, 6},
        .peak_error = 101,
        .size_counts = {[0] = 102, [5] = 103, [64] = 104},
        .sampling = {HEAP_SAMPLED, 105, 106, 107, 108, 109},
        .scanned = 1,
        .scan_problem = profile_string(profile, "one thread was missed"),
        .scan_pause = 110,
        .suppressed_objects = 111,
        .suppressed_bytes = 112,
    };
    PUSH(&heap->sites, (struct profile_site){b, type, {100, 200, 300, 4, 0, 2}});
    PUSH(&heap->sites, (struct profile_site){a, 0, {1000, 2000, 1ULL << 40, 40, 5, 4}});
    PUSH(&heap->leaks, (struct profile_leak){.stack = a,
                                             .type = type,
                                             .owner = b,
                                             .direct_objects = 113,
                                             .direct_bytes = 114,
                                             .indirect_objects = 115,
                                             .indirect_bytes = 116});
    PUSH(&heap->retainers,
         (struct profile_retainer){.label = profile_string(profile, "global stock")});
    PUSH(&heap->retainers,
         (struct profile_retainer){.parent = 1,
                                   .path = profile_string(profile, "stock > Order"),
                                   .stack = b,
                                   .type = type,
                                   .objects = 117,
                                   .bytes = 118,
                                   .retained_objects = 119,
                                   .retained_bytes = 120,
                                   .chain_length = 121});
}

static void pin_process(struct profile *profile, struct profile_process *process, stack_id stack)
{
    *process = (struct profile_process){
        .pid = 4242,
        .parent_pid = 4241,
        .name = profile_string(profile, "shop"),
        .command = profile_string(profile, "shop --open"),
        .state = PROCESS_EXITED,
        .status = -1,
        .forked = 1,
        .merged = 2,
        .lower_bound = 3,
        .problem = profile_string(profile, "this profile is made up"),
        .start_time = 1700000000000000000,
        .duration = 201,
        .rss_bytes = 202,
        .peak_rss_bytes = 203,
        .losses = {204, 205, 206, 207, 208, 209, 210},
    };
    for (uint32_t list = LIST_RECENT; list <= LIST_FREQUENT_GARBAGE; list++) {
        process->lists[list].capacity = 211 + list;
        PUSH(&process->lists[list].records,
             (struct profile_record){214 + list, stack, process->name, 1, 217 + list});
    }
    PUSH(&process->threads, (struct profile_thread){.id = 220,
                                                    .tid = 221,
                                                    .name = profile_string(profile, "clerk"),
                                                    .state = 'S',
                                                    .user_ticks = 222,
                                                    .system_ticks = 223,
                                                    .allocations = 224,
                                                    .allocated_bytes = 225,
                                                    .stack = stack});
    PUSH(&process->timeline, (struct profile_point){226, 9000, 228});
    PUSH(&process->timeline, (struct profile_point){229, 230, UINT64_MAX});
    PUSH(&process->residency, (struct profile_share){profile_string(profile, "stacks"), 232});
    PUSH(&process->collectors, (struct profile_collector){profile_string(profile, "young"),
                                                          {233, 234, 235, 236, {[3] = 237}},
                                                          {238, 239, 240, 241, {[4] = 242}}});
}

struct profile *pinned_profile(void)
{
    struct profile *profile = profile_new();
    stack_id plain = stack_from(profile, "main:3/stock_up:14"), mixed = mixed_stack(profile);
    struct profile_process *process = profile_add_process(profile);
    pin_process(profile, process, mixed);
    pin_heap(profile, profile_add_heap(profile, process), plain, mixed);
    profile_add_heap(profile, process)->name = profile_string(profile, "pool");
    profile_add_process(profile)->problem = profile_string(profile, "it is linked statically");
    return profile;
}

static void add_random_site(struct profile *profile, struct profile_heap *heap, unsigned *seed)
{
    static const char *const names[] = {"main", "load:1", "load:2", "save", "xmalloc", "?", "?:9"};
    struct buffer path = {0};
    for (int depth = rand_r(seed) % 7; depth > 0; depth--)
        buffer_printf(&path, "%s/", names[rand_r(seed) % COUNT_OF(names)]);
    struct profile_site site = {stack_from(profile, text_of(&path)),
                                profile_string(profile, rand_r(seed) % 4 ? "" : "Order"),
                                {0}};
    buffer_free(&path);
    VEC_EACH (known, &heap->sites)
        if (known->stack == site.stack && known->type == site.type)
            return;
    for (size_t measure = 0; measure < MEASURES; measure++) {
        uint64_t value = (uint64_t)rand_r(seed) << 20;
        site.values[measure] = value >> rand_r(seed) % 64;
    }
    add_measures(heap->totals, site.values);
    PUSH(&heap->sites, site);
}

struct profile *random_profile(unsigned seed)
{
    struct profile *profile = profile_new();
    for (uint32_t pid = 1 + (uint32_t)rand_r(&seed) % 12; pid > 0; pid--) {
        struct profile_process *process = profile_add_process(profile);
        process->pid = pid;
        process->name = profile_string(profile, rand_r(&seed) % 2 ? "cc" : "ld");
        process->state = (uint32_t)rand_r(&seed) % 4;
        struct profile_heap *heap = profile_add_heap(profile, process);
        heap->id = 1;
        heap->name = profile_string(profile, "malloc");
        for (int sites = 1 + rand_r(&seed) % 80; sites > 0; sites--)
            add_random_site(profile, heap, &seed);
        PUSH(&heap->leaks, (struct profile_leak){.stack = heap->sites.items[0].stack,
                                                 .direct_objects = 1,
                                                 .direct_bytes = pid});
    }
    return profile;
}

static void spell_stack(struct buffer *out, const struct profile *profile, stack_id stack)
{
    struct stack_walk walk = {profile, stack, 0};
    for (struct place place; stack_next(&walk, &place);) {
        const struct profile_frame *frame = &profile->frames.items[place.frame];
        const struct profile_module *module = &profile->modules.items[frame->module];
        place_put_label(out, profile, &place);
        buffer_printf(out, "@%" PRIx64 " in %s %s %" PRIx64 " %" PRIx64 " %" PRIx64 ";",
                      frame->address, profile_text(profile, module->path),
                      profile_text(profile, module->build_id), module->bias, module->start,
                      module->end);
    }
}

static void spell_column(struct buffer *out, const struct profile *profile, struct column column)
{
    for (size_t row = 0; row < column.count; row++) {
        uint64_t value = column_get(&column, row);
        if (column.field->kind == FIELD_STRING)
            buffer_printf(out, "'%s' ", profile_text(profile, (string_id)value));
        else if (column.field->kind == FIELD_STACK)
            spell_stack(out, profile, (stack_id)value);
        else
            buffer_printf(out, "%" PRIu64 " ", value);
    }
}

static void spell_object(struct buffer *out, const struct profile *profile,
                         const struct schema *schema, const void *object)
{
    for (const struct field *field = schema->fields; field->number; field++) {
        const void *member = (const char *)object + field->offset;
        const struct rows *rows = member;
        buffer_printf(out, "%u(", field->number);
        if (field->kind < FIELD_PART)
            spell_column(out, profile, column_of_struct(field, object));
        else if (field->kind == FIELD_PART)
            spell_object(out, profile, field->schema, member);
        for (size_t i = 0; field->kind > FIELD_PART && i < rows->count; i++)
            spell_object(out, profile, field->schema, rows->items + i * field->schema->size);
        buffer_u8(out, ')');
    }
}

char *spell_out(const struct profile *profile)
{
    struct buffer out = {0};
    VEC_EACH (process, &profile->processes)
        spell_object(&out, profile, &process_schema, process);
    text_of(&out);
    return (char *)out.data;
}
