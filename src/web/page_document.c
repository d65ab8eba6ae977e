#include "web/page_document.h"

#include "web/page_process.h"
#include "web/page_stacks.h"
#include "web/page_template.h"

enum {
    MAX_PROCESSES = 100,
    MAX_ROWS = 256, /* in each list of the process that the page opens on */
    OTHER_ROWS_DIVISOR = 8,
    /* Sizes are estimated, so a draft may be too large. Each further one has less of everything. */
    FIRST_DRAFT_PERCENT = 100,
    JSON_FLAGS = JSON_COMPACT | JSON_REAL_PRECISION(10),
};

struct draft {
    const struct page_plan *plan;
    struct page_writer writer;
    size_t percent;
    VEC(const struct profile_process *) processes;
};

static size_t scaled(const struct draft *draft, size_t limit)
{
    return MAX(limit * draft->percent / 100, 1);
}

static int compare_processes(const void *first, const void *second)
{
    const struct profile_process *const *a = first, *const *b = second;
    bool a_runs = (*a)->state == PROCESS_RUNNING, b_runs = (*b)->state == PROCESS_RUNNING;
    if (a_runs != b_runs)
        return ORDER(b_runs, a_runs);
    int order = ORDER(process_peak(*b), process_peak(*a));
    return order ? order : ORDER(*a, *b);
}

/* Returns the index of the process that the page opens on, which is always among them. */
static size_t choose_processes(struct draft *draft)
{
    const struct view *view = &draft->plan->subject->view;
    VEC_EACH (process, &view->profile->processes)
        draft->writer.failed |= !vec_push(&draft->processes, process);
    vec_sort(&draft->processes, compare_processes);
    draft->processes.count = MIN(draft->processes.count, scaled(draft, MAX_PROCESSES));
    size_t opened = 0;
    while (opened + 1 < draft->processes.count && draft->processes.items[opened] != view->process)
        opened++;
    if (draft->processes.count)
        draft->processes.items[opened] = view->process;
    return opened;
}

struct heap_entry {
    const struct profile_heap *heap;
    json_t *object;
    bool opened;
};

static int compare_entries(const void *first, const void *second)
{
    const struct heap_entry *a = first, *b = second;
    return a->opened != b->opened ? ORDER(a->opened, b->opened)
                                  : ORDER(a->heap->sites.count, b->heap->sites.count);
}

/* Half of the budget is kept for the heap that the page opens on. The others share the rest
 * equally, and since the smallest go first, what one does not need passes to the next. */
static void put_stacks(struct draft *draft, json_t *processes, size_t budget)
{
    VEC(struct heap_entry) entries = {0};
    for (size_t i = 0; i < draft->processes.count; i++) {
        json_t *heaps = json_object_get(json_array_get(processes, i), "heaps");
        for (size_t index = 0; index < json_array_size(heaps); index++) {
            const struct profile_heap *heap = &draft->processes.items[i]->heaps.items[index];
            struct heap_entry entry = {heap, json_array_get(heaps, index),
                                       heap == draft->plan->subject->view.heap};
            draft->writer.failed |= !vec_push(&entries, entry);
        }
    }
    vec_sort(&entries, compare_entries);
    size_t reserve = entries.count && vec_last(&entries)->opened ? budget / 2 : 0;
    size_t others = entries.count - (reserve > 0);
    VEC_EACH (entry, &entries) {
        size_t share = entry->opened ? budget : (budget - MIN(reserve, budget)) / MAX(others, 1);
        size_t spent = page_put_stacks(&draft->writer, entry->heap, share, entry->object);
        budget -= MIN(spent, budget);
        others--;
    }
    vec_free(&entries);
}

static json_t *report_json(struct draft *draft)
{
    const struct page_plan *plan = draft->plan;
    const struct view *view = &plan->subject->view;
    struct page_writer *writer = &draft->writer;
    size_t opened = choose_processes(draft), rows = scaled(draft, MAX_ROWS);
    json_t *processes = json_array();
    for (size_t i = 0; i < draft->processes.count; i++)
        page_append(writer, processes,
                    page_process(writer, draft->processes.items[i],
                                 i == opened ? rows : MAX(rows / OTHER_ROWS_DIVISOR, 1)));

    json_t *report = json_pack(
        "{so sb si sI so so sI}", "title", page_text(plan->subject->title), "live",
        plan->form != PAGE_FILE, "measure", plan->measure, "process", (json_int_t)opened, "heap",
        page_text(view->heap ? profile_text(view->profile, view->heap->name) : ""), "processes",
        processes, "omittedProcesses",
        (json_int_t)(view->profile->processes.count - draft->processes.count));
    if (!report)
        return NULL;
    if (plan->extend)
        plan->extend(plan, writer, rows, report);

    size_t room = scaled(draft, MAX_PAGE_BYTES - MAX_PAGE_BYTES / 10);
    size_t used =
        page_template_size + writer->table_bytes + json_dumpb(report, NULL, 0, JSON_FLAGS);
    put_stacks(draft, processes, room - MIN(used, room));
    page_put_tables(writer, report);
    return report;
}

/* Inside a script element, only "</" and "<!" mean anything to HTML. */
static void put_script_text(struct buffer *out, const char *json)
{
    for (const char *bracket; (bracket = strchr(json, '<')); json = bracket + 1) {
        bool markup = bracket[1] == '/' || bracket[1] == '!';
        buffer_put(out, json, bracket - json + !markup);
        if (markup)
            buffer_printf(out, "\\u003c");
    }
    buffer_put(out, json, strlen(json));
}

static bool write_draft(const struct page_plan *plan, size_t percent, struct buffer *out)
{
    struct draft draft = {.plan = plan, .percent = percent};
    bool opened = page_writer_open(&draft.writer, plan->subject->view.profile);
    json_t *report = opened ? report_json(&draft) : NULL;
    char *json = report && !draft.writer.failed ? json_dumps(report, JSON_FLAGS) : NULL;
    if (json) {
        bool wrapped = plan->form != PAGE_LIVE_DATA;
        buffer_put(out, page_template, wrapped ? page_template_size : 0);
        put_script_text(out, json);
        buffer_printf(out, "%s\n", wrapped ? "\n</script>\n</body>\n</html>" : "");
    }
    bool written = json && !out->failed;
    free(json);
    json_decref(report);
    vec_free(&draft.processes);
    page_writer_close(&draft.writer);
    return written;
}

int page_write_plan(const struct page_plan *plan, struct buffer *out, struct error *error)
{
    size_t start = out->size;
    for (size_t percent = FIRST_DRAFT_PERCENT; percent; percent = percent * 2 / 3) {
        if (!write_draft(plan, percent, out))
            return error_no_memory(error);
        if (out->size - start <= MAX_PAGE_BYTES)
            return 0;
        out->size = start;
    }
    return error_set(error, EFBIG, "even the outline of this profile is too large for a page");
}

int page_write(const struct page_subject *subject, enum measure measure, enum page_form form,
               struct buffer *out, struct error *error)
{
    return page_write_plan(&(struct page_plan){subject, measure, form, NULL}, out, error);
}
