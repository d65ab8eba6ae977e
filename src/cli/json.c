#include "cli/json.h"

#include "base/text.h"
#include "cli/print.h"
#include "profile/notes.h"

#include <inttypes.h>

static void *allocate(size_t size)
{
    void *block = malloc(size);
    must(block);
    return block;
}

void json_start(void)
{
    json_set_alloc_funcs(allocate, free);
}

json_t *json_count(uint64_t count)
{
    return json_integer((json_int_t)MIN(count, INT64_MAX));
}

json_t *json_text(const char *text)
{
    struct buffer valid = {0};
    text_put_valid(&valid, text, strlen(text));
    must(!valid.failed);
    json_t *string = json_string_nocheck(text_of(&valid));
    buffer_free(&valid);
    return string;
}

void json_put(json_t *object, const char *key, json_t *value)
{
    json_object_set_new_nocheck(object, key, value);
}

void json_put_count(json_t *object, const char *key, uint64_t count)
{
    json_put(object, key, json_count(count));
}

void json_put_string(json_t *object, const char *key, const struct profile *profile,
                     string_id string)
{
    if (string)
        json_put(object, key, json_string_nocheck(profile_text(profile, string)));
}

void json_put_measures(json_t *object, const uint64_t values[MEASURES])
{
    for (size_t measure = 0; measure < MEASURES; measure++)
        json_put_count(object, measure_keys[measure], values[measure]);
}

/* {NAME_KEY, file, line} */
static json_t *json_named(const struct profile *profile, const struct place *place,
                          const char *name_key)
{
    json_t *object = json_object();
    struct buffer name = {0};
    place_put_name(&name, profile, place);
    must(!name.failed);
    json_put(object, name_key, json_string_nocheck(text_of(&name)));
    buffer_free(&name);
    json_put_string(object, "file", profile, place->line.file);
    if (place->line.line)
        json_put_count(object, "line", place->line.line);
    return object;
}

json_t *json_place(const struct profile *profile, const struct place *place)
{
    const struct profile_frame *frame = &profile->frames.items[place->frame];
    json_t *object = json_named(profile, place, "function");
    json_put_string(object, "module", profile, profile->modules.items[frame->module].path);
    if (frame->address)
        json_put(object, "address", json_sprintf("0x%" PRIx64, frame->address));
    if (place->inlined)
        json_put(object, "inlined", json_true());
    return object;
}

json_t *json_stack(const struct profile *profile, stack_id stack)
{
    json_t *places = json_array();
    struct stack_walk walk = {profile, stack, 0};
    for (struct place place; stack_next(&walk, &place);)
        json_array_append_new(places, json_place(profile, &place));
    return places;
}

json_t *json_site(const struct profile *profile, stack_id stack, string_id type)
{
    struct place place = stack_site(profile, stack);
    json_t *object = json_named(profile, &place, "site");
    json_put_string(object, "type", profile, type);
    json_put(object, "stack", json_stack(profile, stack));
    return object;
}

static void append_note(void *notes, const char *note)
{
    json_array_append_new(notes, json_text(note));
}

json_t *json_view(const struct view *view)
{
    json_t *object = json_object(), *notes = json_array();
    json_put_count(object, "pid", view->process->pid);
    json_put(object, "name", json_text(profile_text(view->profile, view->process->name)));
    if (view->heap) {
        json_put_string(object, "heap", view->profile, view->heap->name);
        json_put(object, "estimated", json_boolean(view->heap->estimated));
    }
    view_each_note(view, append_note, notes);
    json_put(object, "notes", notes);
    return object;
}

/* Jansson escapes only what JSON requires, which leaves some of a terminal's controls. */
static void print_value(json_t *value, size_t flags)
{
    json_dumpf(value, stdout,
               flags | (is_terminal(stdout) ? JSON_INDENT(2) | JSON_ENSURE_ASCII : 0));
    json_decref(value);
}

void json_print(json_t *value)
{
    print_value(value, 0);
    putchar('\n');
}

void json_print_rows(json_t *object, struct json_rows rows)
{
    putchar('{');
    print_value(object, JSON_EMBED);
    printf(", \"%s\": [", rows.key);
    for (size_t row = 0; row < rows.count; row++) {
        fputs(row ? ", " : "", stdout);
        print_value(rows.make(rows.context, row), 0);
    }
    puts("]}");
}
