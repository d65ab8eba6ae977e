#include "web/page_process.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/notes.h"
#include "profile/retainers.h"

enum {
    MAX_TRACE_FRAMES = 48,
    POINTS_PER_ROW = 4,
};

static json_t *text_json(const struct page_writer *writer, string_id string)
{
    return page_text(profile_text(writer->profile, string));
}

static double seconds(uint64_t nanoseconds)
{
    return (double)nanoseconds / SECOND;
}

struct note_list {
    struct page_writer *writer;
    const char *prefix;
    json_t *notes;
};

static void append_note(void *context, const char *note)
{
    struct note_list *list = context;
    struct buffer text = {0};
    buffer_printf(&text, "%s%s", list->prefix, note);
    page_append(list->writer, list->notes, page_text(text_of(&text)));
    buffer_free(&text);
}

void page_append_notes(struct page_writer *writer, const struct view *view, const char *prefix,
                       json_t *notes)
{
    view_each_note(view, append_note, &(struct note_list){writer, prefix, notes});
    if (view->heap && view->heap->scan_problem)
        append_note(&(struct note_list){writer, "Not scanned for leaks: ", notes},
                    profile_text(view->profile, view->heap->scan_problem));
}

/* Returns a copy of the items in order, or NULL. */
static void *sorted_copy(struct page_writer *writer, const void *items, size_t count, size_t size,
                         int (*compare)(const void *, const void *))
{
    void *copy = count ? malloc(count * size) : NULL;
    writer->failed |= count && !copy;
    if (copy)
        qsort(memcpy(copy, items, count * size), count, size, compare);
    return copy;
}

static json_t *origin_json(struct page_writer *writer, stack_id stack, string_id type)
{
    const struct profile_node *nodes = writer->profile->nodes.items;
    struct stack_walk site = walk_from_site(writer->profile, stack, writer->site_memo);
    json_t *frames = json_array();
    stack = site.stack;
    for (size_t count = 1; stack; stack = nodes[stack].parent, count++) {
        bool last = count == MAX_TRACE_FRAMES && nodes[stack].parent;
        page_append(writer, frames,
                    json_integer(last ? 0 : page_frame(writer, nodes[stack].frame)));
        if (last)
            break;
    }
    return json_pack("{so si so}", "frames", frames, "wrappers", site.line, "type",
                     text_json(writer, type));
}

static void set_number(struct page_writer *writer, json_t *object, const char *key, uint64_t number)
{
    page_set(writer, object, key, json_integer((json_int_t)MIN(number, INT64_MAX)));
}

static uint64_t leak_bytes(const struct profile_leak *leak)
{
    return leak->direct_bytes + leak->indirect_bytes;
}

static int compare_leaks(const void *first, const void *second)
{
    return ORDER(leak_bytes(second), leak_bytes(first));
}

static json_t *leaks_json(struct page_writer *writer, const struct profile_heap *heap, size_t rows)
{
    json_t *list = json_array();
    struct profile_leak *leaks =
        sorted_copy(writer, heap->leaks.items, heap->leaks.count, sizeof *leaks, compare_leaks);
    for (size_t i = 0; leaks && i < MIN(heap->leaks.count, rows); i++) {
        json_t *row = origin_json(writer, leaks[i].stack, leaks[i].type);
        set_number(writer, row, "direct", leaks[i].direct_bytes);
        set_number(writer, row, "indirect", leaks[i].indirect_bytes);
        set_number(writer, row, "objects", leaks[i].direct_objects + leaks[i].indirect_objects);
        page_append(writer, list, row);
    }
    free(leaks);
    return list;
}

static json_t *retainers_json(struct page_writer *writer, const struct profile_heap *heap,
                              size_t rows)
{
    json_t *list = json_array();
    struct profile_heap largest = {0};
    VEC_EACH (retainer, &heap->retainers)
        writer->failed |= !vec_push(&largest.retainers, *retainer);
    writer->failed = writer->failed || !retainers_keep_largest(&largest, rows);
    VEC_EACH (retainer, &largest.retainers) {
        json_t *row = origin_json(writer, retainer->stack, retainer->type);
        page_set(writer, row, "label", text_json(writer, retainer->label));
        page_set(writer, row, "path", text_json(writer, retainer->path));
        set_number(writer, row, "parent", retainer->parent);
        set_number(writer, row, "objects", retainer->objects);
        set_number(writer, row, "bytes", retainer->bytes);
        set_number(writer, row, "retained", retainer->retained_bytes);
        set_number(writer, row, "chain", retainer->chain_length);
        page_append(writer, list, row);
    }
    vec_free(&largest.retainers);
    return list;
}

static json_t *heap_json(struct page_writer *writer, const struct view *view, size_t rows)
{
    const struct profile_heap *heap = view->heap;
    uint64_t totals[PAGE_MEASURES] = {0};
    memcpy(totals, heap->totals, sizeof heap->totals);
    totals[PAGE_LEAKED] = heap_leak_total(heap).bytes;
    const char *qualifier = heap->estimated ? "about " : "";
    json_t *notes = json_array();
    page_append_notes(writer, view, "", notes);

    json_t *object =
        json_pack("{so ss so so so sb so so}", "name", text_json(writer, heap->name), "qualifier",
                  view->process->lower_bound ? "at least " : qualifier, "notes", notes, "totals",
                  page_numbers(totals, PAGE_MEASURES), "sizes",
                  page_numbers(heap->size_counts, SIZE_CLASSES), "scanned", heap->scanned, "leaks",
                  leaks_json(writer, heap, rows), "retainers", retainers_json(writer, heap, rows));
    set_number(writer, object, "suppressed", heap->suppressed_bytes);
    set_number(writer, object, "leakCount", heap->leaks.count);
    set_number(writer, object, "retainerCount", heap->retainers.count);
    return object;
}

/* Where points are merged, the highest figures are kept. */
static json_t *timeline_json(struct page_writer *writer, const struct profile_process *process,
                             size_t limit)
{
    json_t *list = json_array();
    size_t count = process->timeline.count, stride = (count + limit - 1) / limit;
    uint64_t heap = 0, resident = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_point *point = &process->timeline.items[i];
        heap = MAX(heap, point->heap_bytes);
        resident = MAX(resident, point->rss_bytes);
        if ((i + 1) % stride && i + 1 < count)
            continue;
        page_append(
            writer, list,
            json_pack("[fII]", seconds(point->time), (json_int_t)heap, (json_int_t)resident));
        heap = resident = 0;
    }
    return list;
}

static int compare_threads(const void *first, const void *second)
{
    const struct profile_thread *a = first, *b = second;
    return ORDER(b->allocated_bytes, a->allocated_bytes);
}

static json_t *threads_json(struct page_writer *writer, const struct profile_process *process,
                            size_t rows)
{
    json_t *list = json_array();
    struct profile_thread *threads = sorted_copy(
        writer, process->threads.items, process->threads.count, sizeof *threads, compare_threads);
    for (size_t i = 0; threads && i < MIN(process->threads.count, rows); i++)
        page_append(writer, list,
                    json_pack("[oIII]", text_json(writer, threads[i].name),
                              (json_int_t)threads[i].tid, (json_int_t)threads[i].allocations,
                              (json_int_t)threads[i].allocated_bytes));
    free(threads);
    return list;
}

static json_t *spread_json(const struct profile_spread *spread)
{
    const uint64_t figures[] = {spread->count, spread->sum / MAX(spread->count, 1),
                                spread->maximum};
    return page_numbers(figures, COUNT_OF(figures));
}

static void put_lists(struct page_writer *writer, const struct profile_process *process,
                      size_t rows, json_t *object)
{
    json_t *heaps = json_array(), *residency = json_array(), *collectors = json_array();
    for (size_t i = 0; i < MIN(process->heaps.count, MAX_HEAPS); i++) {
        struct view view = {writer->profile, process, &process->heaps.items[i]};
        page_append(writer, heaps, heap_json(writer, &view, rows));
    }
    for (size_t i = 0; i < MIN(process->residency.count, MAX_HEAPS); i++) {
        const struct profile_share *share = &process->residency.items[i];
        page_append(writer, residency,
                    json_pack("[oI]", text_json(writer, share->name), (json_int_t)share->bytes));
    }
    for (size_t i = 0; i < MIN(process->collectors.count, MAX_HEAPS); i++) {
        const struct profile_collector *collector = &process->collectors.items[i];
        page_append(writer, collectors,
                    json_pack("[ooo]", text_json(writer, collector->name),
                              spread_json(&collector->pauses), spread_json(&collector->resident)));
    }
    page_set(writer, object, "heaps", heaps);
    page_set(writer, object, "residency", residency);
    page_set(writer, object, "collectors", collectors);
    page_set(writer, object, "timeline", timeline_json(writer, process, rows * POINTS_PER_ROW));
    page_set(writer, object, "threads", threads_json(writer, process, rows));
    set_number(writer, object, "threadCount", process->threads.count);
}

json_t *page_process(struct page_writer *writer, const struct profile_process *process, size_t rows)
{
    json_t *notes = json_array();
    if (!process->heaps.count)
        page_append_notes(writer, &(struct view){writer->profile, process, NULL}, "", notes);
    /* Another tool's profile does not say which process it is of, or what became of it. */
    json_t *object =
        json_pack("{so so ss sb sf sf so}", "name", text_json(writer, process->name), "command",
                  text_json(writer, process->command), "status",
                  process->pid ? process_state_text(process).text : "", "running",
                  process->state == PROCESS_RUNNING, "start", seconds(process->start_time),
                  "duration", seconds(process->duration), "notes", notes);
    page_set(writer, object, "foreign", json_boolean(!process->pid || process->lower_bound));
    set_number(writer, object, "pid", process->pid);
    set_number(writer, object, "rss", process->rss_bytes);
    set_number(writer, object, "peakRss", process->peak_rss_bytes);
    put_lists(writer, process, rows, object);
    return object;
}
