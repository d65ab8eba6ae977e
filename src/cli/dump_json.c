/* The JSON export: what `info` says, and the tables of the heap's stacks. Each stack is one row of
 * `nodes`, since spelling them all out would multiply the size by their depth. */
#include "cli/dump_json.h"

#include "cli/info.h"
#include "cli/print.h"

#include <inttypes.h>

struct json_writer {
    const struct view *view;
    struct buffer text;
    struct output *output;
    struct error *error;
    int result;
};

static int append(const char *bytes, size_t size, void *text)
{
    buffer_put(text, bytes, size);
    return 0;
}

static void put_value(struct json_writer *writer, json_t *value, size_t flags)
{
    json_dump_callback(value, append, &writer->text, flags | JSON_COMPACT | JSON_ENCODE_ANY);
    json_decref(value);
}

static void put_frame(struct json_writer *writer, size_t frame)
{
    const struct profile *profile = writer->view->profile;
    json_t *places = json_array();
    for (uint32_t line = 0; frame && line < MAX(profile->frames.items[frame].line_count, 1);
         line++) {
        struct place place = frame_place(profile, (uint32_t)frame, line);
        json_array_append_new(places, json_place(profile, &place));
    }
    put_value(writer, places, 0);
}

static void put_node(struct json_writer *writer, size_t index)
{
    const struct profile_node *node = &writer->view->profile->nodes.items[index];
    buffer_printf(&writer->text, "[%u,%u]", node->parent, node->frame);
}

static void put_site(struct json_writer *writer, size_t index)
{
    const struct profile_site *site = &writer->view->heap->sites.items[index];
    buffer_printf(&writer->text, "{\"node\":%u", site->stack);
    if (site->type) {
        buffer_printf(&writer->text, ",\"type\":");
        put_value(writer, json_text(profile_text(writer->view->profile, site->type)), 0);
    }
    for (size_t measure = 0; measure < MEASURES; measure++)
        buffer_printf(&writer->text, ",\"%s\":%" PRIu64, measure_keys[measure],
                      site->values[measure]);
    buffer_u8(&writer->text, '}');
}

static void put_point(struct json_writer *writer, size_t index)
{
    const struct profile_point *point = &writer->view->process->timeline.items[index];
    buffer_printf(&writer->text,
                  "{\"time_ns\":%" PRIu64 ",\"heap_bytes\":%" PRIu64 ",\"rss_bytes\":%" PRIu64 "}",
                  point->time, point->heap_bytes, point->rss_bytes);
}

static void put_table(struct json_writer *writer, const char *key, size_t count,
                      void (*put_row)(struct json_writer *writer, size_t index))
{
    buffer_printf(&writer->text, ",\n\"%s\":[", key);
    for (size_t index = 0; writer->result == 0 && index < count; index++) {
        buffer_put(&writer->text, ",\n", index ? 2 : 0);
        put_row(writer, index);
        writer->result = output_drain(writer->output, &writer->text, OUTPUT_BATCH, writer->error);
    }
    buffer_u8(&writer->text, ']');
}

int export_json(const struct view *view, struct output *output, struct error *error)
{
    struct json_writer writer = {.view = view, .output = output, .error = error};
    buffer_u8(&writer.text, '{');
    put_value(&writer, json_info(view), JSON_EMBED);
    put_table(&writer, "timeline", view->process->timeline.count, put_point);
    put_table(&writer, "frames", view->profile->frames.count, put_frame);
    put_table(&writer, "nodes", view->profile->nodes.count, put_node);
    put_table(&writer, "sites", view->heap->sites.count, put_site);
    buffer_printf(&writer.text, "}\n");
    int result = writer.result < 0 ? writer.result : output_drain(output, &writer.text, 0, error);
    buffer_free(&writer.text);
    return result;
}
