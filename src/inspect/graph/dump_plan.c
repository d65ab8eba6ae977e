#include "inspect/graph/dump_plan.h"

#include "base/clock.h"
#include "base/text.h"
#include "inspect/graph/leaks.h"
#include "inspect/graph/scan.h"

#include <stdio.h>

enum {
    LONG_BYTES = 8,
    MAX_BUILTIN_FIELDS = 4,
};

static const struct builtin {
    const char *name;
    enum builtin_class superclass;
    struct {
        const char *name;
        enum hprof_type type;
    } fields[MAX_BUILTIN_FIELDS];
} builtins[BUILTIN_CLASSES] = {
    [CLASS_OBJECT] = {.name = "java.lang.Object"},
    [CLASS_CLASS] = {.name = "java.lang.Class"},
    [CLASS_LOADER] = {.name = "java.lang.ClassLoader"},
    [CLASS_THREAD] = {"java.lang.Thread", .fields = {{"tid", HPROF_INT},
                                                     {"name", HPROF_OBJECT},
                                                     {"priority", HPROF_INT},
                                                     {"daemon", HPROF_BOOLEAN}}},
    [CLASS_REFERENCE] = {"java.lang.ref.Reference", .fields = {{"referent", HPROF_OBJECT}}},
    [CLASS_SOFT_REFERENCE] = {"java.lang.ref.SoftReference", .superclass = CLASS_REFERENCE},
    [CLASS_WEAK_REFERENCE] = {"java.lang.ref.WeakReference", .superclass = CLASS_REFERENCE},
    [CLASS_FINAL_REFERENCE] = {"java.lang.ref.FinalReference", .superclass = CLASS_REFERENCE},
    [CLASS_PHANTOM_REFERENCE] = {"java.lang.ref.PhantomReference", .superclass = CLASS_REFERENCE},
    [CLASS_BYTE_ARRAY] = {.name = "byte[]"},
    [CLASS_OF_FRAMES] = {.name = "native"},
};

/* What the blocks of one site have in common. */
struct shape {
    uint64_t least_size, greatest_size;
    size_t most_references;
    bool used;
    uint32_t class;
};

static bool add_class(struct dump_plan *plan, const char *name, struct dump_class class)
{
    class.name = profile_string(plan->profile, name);
    class.first_field = plan->fields.count;
    return vec_push(&plan->classes, class);
}

static bool add_field(struct dump_plan *plan, const char *name, enum hprof_type type)
{
    static const uint8_t sizes[] = {
        [HPROF_BOOLEAN] = 1, [HPROF_BYTE] = 1, [HPROF_INT] = 4, [HPROF_LONG] = LONG_BYTES};
    struct dump_class *class = vec_last(&plan->classes);
    class->field_count++;
    class->field_bytes += type == HPROF_OBJECT ? plan->id_size : sizes[type];
    return vec_push(&plan->fields, (struct dump_field){profile_string(plan->profile, name), type});
}

static bool add_builtin_classes(struct dump_plan *plan)
{
    for (const struct builtin *builtin = builtins; builtin < builtins + BUILTIN_CLASSES;
         builtin++) {
        /* VisualVM takes the size of Object, less one id, for the size of an array's element. */
        struct dump_class class = {.superclass = builtin->superclass,
                                   .instance_size = 2 * plan->id_size};
        if (!add_class(plan, builtin->name, class))
            return false;
        for (size_t i = 0; i < MAX_BUILTIN_FIELDS && builtin->fields[i].name; i++) {
            if (!add_field(plan, builtin->fields[i].name, builtin->fields[i].type))
                return false;
        }
    }
    return true;
}

/* Eclipse MAT works an instance's size out from its fields, so they must fill it. */
static bool add_site_fields(struct dump_plan *plan, const struct shape *shape)
{
    const struct dump_class *class = vec_last(&plan->classes);
    bool added = true;
    while (added && (class->field_count < shape->most_references ||
                     class->field_bytes < shape->greatest_size)) {
        bool is_reference = class->field_count < shape->most_references;
        bool is_long = class->field_bytes + LONG_BYTES <= shape->greatest_size;
        char name[32];
        snprintf(name, sizeof name, "%s%zu", is_reference ? "reference" : "data",
                 class->field_count);
        added = add_field(plan, name,
                          is_reference ? HPROF_OBJECT
                          : is_long    ? HPROF_LONG
                                       : HPROF_BYTE);
    }
    return added;
}

static void put_site_name(struct buffer *name, const struct profile *profile,
                          const struct site_group *group)
{
    if (group->type) {
        buffer_printf(name, "%s", profile_text(profile, group->type));
        return;
    }
    place_put_name(name, profile, &group->place);
    if (group->place.line.line)
        buffer_printf(name, ":%u", group->place.line.line);
    for (size_t i = 0; i < name->size; i++) {
        if (strchr("./[];", name->data[i])) /* viewers would read a package or an array into it */
            name->data[i] = '_';
    }
}

static bool add_site_class(struct dump_plan *plan, const struct site_group *group,
                           struct shape *shape)
{
    bool is_array = plan->contents || shape->least_size != shape->greatest_size ||
                    shape->greatest_size > MAX_INSTANCE_BYTES ||
                    shape->most_references > MAX_INSTANCE_BYTES / plan->id_size;
    struct buffer name = {0};
    put_site_name(&name, plan->profile, group);
    if (text_ends_with(text_of(&name), "[]") || *text_of(&name) == '[')
        is_array = true;
    else if (is_array)
        buffer_printf(&name, "[]");

    shape->class = plan->classes.count;
    struct dump_class class = {.is_array = is_array,
                               .instance_size = is_array ? 0 : shape->greatest_size};
    bool added = add_class(plan, text_of(&name), class) && !name.failed &&
                 (is_array || add_site_fields(plan, shape));
    buffer_free(&name);
    return added;
}

/* Marks the sites that have blocks in class_of_site. */
static void measure_shapes(struct dump_plan *plan, struct shape *shapes)
{
    const struct heap_graph *graph = plan->graph;
    for (size_t block = 0; block < graph->blocks.count; block++) {
        uint32_t site = block_site(&plan->sites, block);
        struct shape *shape = &shapes[plan->sites.group_of_site[site]];
        uint64_t size = block_size(&graph->blocks, block);
        shape->least_size = shape->used ? MIN(shape->least_size, size) : size;
        shape->greatest_size = MAX(shape->greatest_size, size);
        shape->most_references = MAX(shape->most_references, block_targets(graph, block).count);
        shape->used = true;
        plan->class_of_site[site] = 1;
    }
}

static int add_site_classes(struct dump_plan *plan, struct shape *shapes)
{
    const struct block_sites *sites = &plan->sites;
    measure_shapes(plan, shapes);
    for (size_t group = 0; group < sites->groups.count; group++) {
        if (shapes[group].most_references > MAX_ARRAY_BYTES / plan->id_size)
            return -EFBIG;
        if (shapes[group].used &&
            !add_site_class(plan, &sites->groups.items[group], &shapes[group]))
            return -ENOMEM;
    }
    for (size_t site = 0; site <= sites->heap->sites.count; site++) {
        if (plan->class_of_site[site])
            plan->class_of_site[site] = shapes[sites->group_of_site[site]].class;
    }
    return 0;
}

static bool number_frames(struct dump_plan *plan)
{
    struct profile *profile = plan->profile;
    plan->frame_names = calloc(profile->frames.count, sizeof *plan->frame_names);
    plan->first_place = calloc(profile->frames.count, sizeof *plan->first_place);
    if (!plan->frame_names || !plan->first_place)
        return false;

    struct buffer name = {0};
    for (uint32_t frame = 0, place = 1; frame < profile->frames.count; frame++) {
        const struct profile_frame *code = &profile->frames.items[frame];
        plan->first_place[frame] = place;
        place += MAX(code->line_count, 1);
        if (code->line_count && profile->lines.items[code->first_line].function)
            continue;
        name.size = 0;
        place_put_name(&name, profile, &(struct place){.frame = frame});
        plan->frame_names[frame] = profile_string(profile, text_of(&name));
    }
    bool named = !name.failed;
    buffer_free(&name);
    return named;
}

static int compare_tids(const void *left, const void *right)
{
    return ORDER(*(const uint32_t *)left, *(const uint32_t *)right);
}

static bool list_threads(struct dump_plan *plan)
{
    VEC_EACH (root, &plan->graph->roots) {
        if (root_is_of_thread(root) && !vec_push(&plan->tids, root->tid))
            return false;
    }
    vec_sort(&plan->tids, compare_tids);
    size_t kept = 0;
    VEC_EACH (tid, &plan->tids) {
        if (!kept || *tid != plan->tids.items[kept - 1])
            plan->tids.items[kept++] = *tid;
    }
    plan->tids.count = kept;
    return true;
}

uint32_t dump_plan_thread_serial(const struct dump_plan *plan, uint32_t tid)
{
    const uint32_t *found =
        bsearch(&tid, plan->tids.items, plan->tids.count, sizeof tid, compare_tids);
    return found - plan->tids.items + 1;
}

static bool note_direct_leak(void *context, uint32_t block, uint32_t owner)
{
    block_list *leaks = context;
    return block != owner || vec_push(leaks, block);
}

static int lay_out(struct dump_plan *plan)
{
    if (!block_sites_group(&plan->sites) || !add_builtin_classes(plan) || !number_frames(plan) ||
        !list_threads(plan) || !leaks_visit(plan->graph, note_direct_leak, &plan->direct_leaks))
        return -ENOMEM;
    plan->class_of_site = calloc(plan->sites.heap->sites.count + 1, sizeof *plan->class_of_site);
    struct shape *shapes = calloc(plan->sites.groups.count, sizeof *shapes);
    int result = shapes && plan->class_of_site ? add_site_classes(plan, shapes) : -ENOMEM;
    free(shapes);
    return plan->profile->failed ? -ENOMEM : result;
}

int dump_plan_make(struct process *process, const struct dump_request *request,
                   struct dump_plan *plan, struct error *error)
{
    *plan = (struct dump_plan){.profile = profile_new(),
                               .id_size = request->android ? sizeof(uint32_t) : sizeof(uint64_t),
                               .contents = request->contents,
                               .time = clock_now(CLOCK_REALTIME)};
    struct profile_process *entry = plan->profile ? profile_add_process(plan->profile) : NULL;
    if (!entry)
        return error_no_memory(error);
    struct capture_request capture = {.contents = request->contents};
    int result = scan_capture(process, request->heap, &capture, &plan->graph, error);
    if (result == 0)
        result = block_sites_read(process->reader, plan->graph, 0, plan->profile, entry,
                                  &plan->sites, error);
    if (result < 0)
        return result;

    process_name_frames(process, plan->profile);
    result = lay_out(plan);
    if (result == -EFBIG)
        return error_set(error, EFBIG, "a block has more references than an HPROF array can hold");
    return result < 0 ? error_no_memory(error) : 0;
}

void dump_plan_free(struct dump_plan *plan)
{
    block_sites_free(&plan->sites);
    heap_graph_free(plan->graph);
    profile_free(plan->profile);
    vec_free(&plan->classes);
    vec_free(&plan->fields);
    free(plan->class_of_site);
    free(plan->frame_names);
    free(plan->first_place);
    vec_free(&plan->tids);
    vec_free(&plan->direct_leaks);
}
