#include "inspect/graph/malloc_graph.h"

#include "base/text.h"
#include "inspect/graph/block_contents.h"
#include "inspect/graph/malloc_references.h"
#include "inspect/graph/malloc_roots.h"
#include "inspect/symbols.h"

#include <stdio.h>

static int search_memory(const struct root_search *search, bool contents, struct error *error)
{
    bool foreign_allocator = ledger_identity(search->reader)->foreign_allocator;
    int result = malloc_references_find(search->graph, search->memory, foreign_allocator);
    if (result == -E2BIG)
        return error_set(error, E2BIG, "a scan takes at most %u references", MAX_REFERENCES);
    if (result == 0)
        result = malloc_roots_find(search);
    if (result == 0 && contents)
        return heap_graph_copy_contents(search->graph, search->memory, error);
    return remote_memory_explain(search->memory, result, error);
}

/* All that needs the process to hold still. */
static int read_stopped(struct root_search *search, bool contents, struct error *error)
{
    struct remote_memory memory;
    int result = remote_memory_open(search->stop->pid, &memory, error);
    if (result == 0)
        result = heap_graph_read_blocks(search->graph, search->reader, error);
    if (result == 0) {
        search->memory = &memory;
        result = search_memory(search, contents, error);
        search->memory = NULL;
    }
    if (!stop_holds(search->stop))
        result = remote_memory_explain(&memory, -ESRCH, error);
    remote_memory_close(&memory);
    return result;
}

static bool add_globals(struct heap_graph *graph, const global_slot_list *slots,
                        struct loaded_modules *modules)
{
    VEC_EACH (slot, slots) {
        struct global_symbol symbol = {0};
        if (loaded_modules_global(modules, slot->address, &symbol) && !symbol.name[0])
            snprintf(symbol.name, sizeof symbol.name, "in %s", path_last_part(symbol.module));
        if (!heap_graph_add_root(graph, ROOT_GLOBAL, 0, symbol.name, slot->block))
            return false;
    }
    return heap_graph_finish(graph);
}

static int read_process(pid_t pid, struct root_search *search, bool contents, struct error *error)
{
    struct stop *stop;
    int result = stop_process(pid, &stop, error);
    if (result != 0)
        return result;
    search->stop = stop;
    result = read_stopped(search, contents, error);
    search->graph->pause = stop_resume(stop);
    return result;
}

int malloc_graph_capture(pid_t pid, struct ledger_reader *reader, struct symbols *symbols,
                         const struct capture_request *request,
                         const struct exiting_thread *exiting, struct heap_graph **out,
                         struct error *error)
{
    global_slot_list globals = {0};
    struct root_search search = {.reader = reader, .exiting = exiting, .globals = &globals};
    int result = heap_graph_new(reader, HEAP_MALLOC, &search.graph, error);
    if (result == 0)
        result = read_process(pid, &search, request->contents, error);
    if (result == 0) {
        struct loaded_modules *modules = request->names ? loaded_modules_read(symbols, pid) : NULL;
        if (!add_globals(search.graph, &globals, modules))
            result = error_no_memory(error);
        loaded_modules_free(modules);
    }
    vec_free(&globals);
    if (result != 0) {
        heap_graph_free(search.graph);
        return result;
    }
    *out = search.graph;
    return 0;
}
