#include "inspect/graph/scan.h"

#include "inspect/graph/leaks.h"
#include "inspect/graph/retainer_rows.h"
#include "inspect/graph/runtime_graph.h"
#include "inspect/runtime.h"

#include <stdio.h>

static bool has_name(struct ledger_reader *reader, uint32_t heap, const char *name)
{
    struct ledger_heap_summary summary;
    char id[16];
    snprintf(id, sizeof id, "%u", heap + 1);
    return ledger_heap_summary(reader, heap, &summary) &&
           (strcasecmp(name, summary.name) == 0 || strcmp(name, id) == 0);
}

static bool can_capture(const struct process *process, uint32_t heap)
{
    return heap == HEAP_MALLOC ? process->operations->capture_malloc != NULL
                               : runtime_can_visit(process->reader, heap);
}

/* Returns the heap's index, or a negative errno. */
static int choose_heap(const struct process *process, const char *name, struct error *error)
{
    for (uint32_t heap = 0; heap < MAX_HEAPS; heap++) {
        if (name ? !has_name(process->reader, heap, name) : !can_capture(process, heap))
            continue;
        if (can_capture(process, heap))
            return (int)heap;
        if (heap == HEAP_MMAP)
            return error_set(error, ENOTSUP,
                             "the mmap heap cannot be scanned: its blocks are roots");
        return error_set(error, ENOTSUP,
                         "heap %s cannot be scanned: its owner gave no visitor for its references",
                         name);
    }
    if (name && strcasecmp(name, "malloc") != 0)
        return error_set(error, ENOENT, "process %u has no heap called %s", process->pid, name);
    return error_set(error, ENOTSUP,
                     "only a heap with a visitor can be scanned in a program that serves itself; "
                     "start it with heapwire run to scan malloc");
}

int scan_capture(struct process *process, const char *heap, const struct capture_request *request,
                 struct heap_graph **out, struct error *error)
{
    if (process->state != PROCESS_RUNNING)
        return error_set(error, ESRCH, "process %u has ended", process->pid);
    int index = choose_heap(process, heap, error);
    if (index < 0)
        return index;
    if (index == HEAP_MALLOC)
        return process->operations->capture_malloc(process, request, out, error);
    return runtime_graph_capture((pid_t)process->pid, process->reader, index, request, out, error);
}

int scan_report(struct process *process, const struct heap_graph *graph,
                const struct profile_request *request, struct profile *profile,
                struct profile_process *entry, struct error *error)
{
    struct block_sites sites;
    int result =
        block_sites_read(process->reader, graph, request->parts, profile, entry, &sites, error);
    if (result == 0) {
        sites.heap->scan_pause = graph->pause;
        bool done = leaks_report(&sites);
        if (done && request->parts & PART_RETAINERS) {
            process_name_frames(process, profile);
            done = block_sites_group(&sites) && retainers_report(&sites, request->site);
        }
        if (!done || profile->failed)
            result = error_no_memory(error);
    }
    block_sites_free(&sites);
    return result;
}

int scan_process(struct process *process, const struct profile_request *request,
                 struct profile *profile, struct profile_process *entry, struct error *error)
{
    struct capture_request capture = {.names = request->parts & PART_RETAINERS};
    struct heap_graph *graph = NULL;
    int result = scan_capture(process, request->heap, &capture, &graph, error);
    if (result == 0)
        result = scan_report(process, graph, request, profile, entry, error);
    heap_graph_free(graph);
    return result;
}
