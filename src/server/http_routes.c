#include "server/http_routes.h"

#include "profile/encoding.h"
#include "profile/metrics.h"
#include "web/page.h"

static uint64_t live_bytes(const struct profile_process *process)
{
    const struct profile_heap *heap = process_default_heap(process);
    return heap ? heap->totals[MEASURE_LIVE] : 0;
}

/* The process asked for; failing that, the running one with the largest heap; or else any. */
static const struct profile_process *choose_process(const struct profile *profile, uint32_t pid)
{
    const struct profile_process *best = NULL;
    if (pid && !profile_default_process(profile, pid))
        pid = 0;
    VEC_EACH (process, &profile->processes)
        if (process->state == PROCESS_RUNNING && (!pid || process->pid == pid) &&
            (!best || live_bytes(process) > live_bytes(best)))
            best = process;
    return best ? best : profile_default_process(profile, pid);
}

static int write_live(const struct profile *profile, struct selection selection,
                      enum page_form form, struct buffer *out, struct error *error)
{
    const struct profile_process *process = choose_process(profile, selection.pid);
    if (!process)
        return error_set(error, EAGAIN, "the program has not started yet");
    const struct profile_heap *heap = process_find_heap(profile, process, selection.heap);
    struct page_subject subject = {
        .title = "live",
        .view = {profile, process, heap ? heap : process_default_heap(process)},
    };
    return page_write(&subject, MEASURE_LIVE, form, out, error);
}

static int write_page(const struct profile *profile, struct selection selection, struct buffer *out,
                      struct error *error)
{
    return write_live(profile, selection, PAGE_LIVE, out, error);
}

static int write_data(const struct profile *profile, struct selection selection, struct buffer *out,
                      struct error *error)
{
    return write_live(profile, selection, PAGE_LIVE_DATA, out, error);
}

static int write_heap(const struct profile *profile, struct selection selection, struct buffer *out,
                      struct error *error)
{
    struct pprof_options options = {selection, &(enum measure){MEASURE_LIVE}, true};
    return profile_to_pprof(profile, &options, out, error);
}

static int write_allocs(const struct profile *profile, struct selection selection,
                        struct buffer *out, struct error *error)
{
    struct pprof_options options = {selection, &(enum measure){MEASURE_TOTAL}, true};
    return profile_to_pprof(profile, &options, out, error);
}

static int write_metrics(const struct profile *profile, struct selection selection,
                         struct buffer *out, struct error *error)
{
    (void)selection;
    profile_to_metrics(profile, out);
    return out->failed ? error_no_memory(error) : 0;
}

static const struct http_route routes[] = {
    {"/", "text/html; charset=utf-8", PAGE_PARTS, false, write_page},
    {"/data.json", "application/json", PAGE_PARTS, false, write_data},
    {"/debug/pprof/heap", "application/octet-stream", PART_SITES, true, write_heap},
    {"/debug/pprof/allocs", "application/octet-stream", PART_SITES, true, write_allocs},
    {"/metrics", "text/plain; version=0.0.4; charset=utf-8", 0, false, write_metrics},
};

const struct http_route *http_find_route(const char *path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        size_t length = strlen(routes[i].path);
        if (strncmp(path, routes[i].path, length) == 0 &&
            (!path[length] || !strcmp(path + length, "/")))
            return &routes[i];
    }
    return NULL;
}
