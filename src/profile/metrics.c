#include "profile/metrics.h"

#include "base/clock.h"
#include "base/text.h"
#include "profile/notes.h"

#include <inttypes.h>

struct metric;

struct series {
    struct buffer *out;
    const struct profile *profile;
    const struct profile_process *process;
    const struct metric *metric;
};

struct metric {
    const char *name;
    const char *help;
    void (*put)(const struct series *series); /* the samples of one process */
    int which;                                /* tells `put` what to take */
};

/* Control characters become visible text first, which leaves two characters to escape. */
static void put_label(struct buffer *out, const char *name, const char *value)
{
    struct buffer safe = {0};
    text_put_safe(&safe, value);
    buffer_printf(out, ",%s=\"", name);
    for (const char *letter = text_of(&safe); *letter; letter++) {
        if (*letter == '"' || *letter == '\\')
            buffer_u8(out, '\\');
        buffer_u8(out, *letter);
    }
    buffer_u8(out, '"');
    out->failed |= safe.failed;
    buffer_free(&safe);
}

static void begin_sample(const struct series *series)
{
    buffer_printf(series->out, "heapwire_%s{pid=\"%u\"", series->metric->name,
                  series->process->pid);
    put_label(series->out, "process", profile_text(series->profile, series->process->name));
}

static void end_sample(const struct series *series, uint64_t value)
{
    buffer_printf(series->out, "} %" PRIu64 "\n", value);
}

enum {
    SAMPLE_INTERVAL = MEASURES
};

static void put_heaps(const struct series *series)
{
    static const char *const backings[] = {
        [BACKED_BY_SYSTEM] = "system", [BACKED_BY_MALLOC] = "malloc", [BACKED_BY_MMAP] = "mmap"};
    int which = series->metric->which;
    VEC_EACH (heap, &series->process->heaps) {
        uint64_t interval = heap->sampling.mode == HEAP_SAMPLED ? heap->sampling.interval : 0;
        begin_sample(series);
        put_label(series->out, "heap", profile_text(series->profile, heap->name));
        put_label(series->out, "backing", backings[heap->backing % COUNT_OF(backings)]);
        end_sample(series, which == SAMPLE_INTERVAL ? interval : heap->totals[which]);
    }
}

enum {
    RESIDENT,
    PEAK_RESIDENT,
    PROBLEM,
};

static void put_process(const struct series *series)
{
    const struct profile_process *process = series->process;
    const uint64_t values[] = {
        [RESIDENT] = process->rss_bytes,
        [PEAK_RESIDENT] = process->peak_rss_bytes,
        [PROBLEM] = process->problem != 0,
    };
    begin_sample(series);
    end_sample(series, values[series->metric->which]);
}

static void put_losses(const struct series *series)
{
    for (size_t loss = 0; loss < LOSS_COUNT; loss++) {
        begin_sample(series);
        put_label(series->out, "kind", loss_wordings[loss].key);
        end_sample(series, series->process->losses[loss]);
    }
}

enum {
    COLLECTIONS,
    PAUSES,
};

static void put_collectors(const struct series *series)
{
    VEC_EACH (collector, &series->process->collectors) {
        begin_sample(series);
        put_label(series->out, "collector", profile_text(series->profile, collector->name));
        if (series->metric->which == PAUSES)
            buffer_printf(series->out, "} %.9f\n", (double)collector->pauses.sum / SECOND);
        else
            end_sample(series, collector->pauses.count);
    }
}

/* A name that ends in _total is a counter; the others are gauges. */
static const struct metric metrics[] = {
    {"live_bytes", "Bytes allocated and not freed", put_heaps, MEASURE_LIVE},
    {"live_objects", "Blocks allocated and not freed", put_heaps, MEASURE_LIVE_OBJECTS},
    {"peak_bytes", "The most bytes that were live at once", put_heaps, MEASURE_PEAK},
    {"allocated_bytes_total", "Bytes ever allocated", put_heaps, MEASURE_TOTAL},
    {"allocations_total", "Allocations ever made", put_heaps, MEASURE_COUNT},
    {"sample_interval_bytes", "Mean bytes between samples, or 0 if not sampling", put_heaps,
     SAMPLE_INTERVAL},
    {"resident_bytes", "Resident size of the process", put_process, RESIDENT},
    {"peak_resident_bytes", "Highest resident size of the process", put_process, PEAK_RESIDENT},
    {"tracking_problem", "1 if the process is untracked or partly tracked", put_process, PROBLEM},
    {"losses_total", "Events that make the figures incomplete", put_losses, 0},
    {"collections_total", "Collections that a runtime has finished", put_collectors, COLLECTIONS},
    {"collection_pause_seconds_total", "Time that those took", put_collectors, PAUSES},
};

void profile_to_metrics(const struct profile *profile, struct buffer *out)
{
    for (const struct metric *metric = metrics; metric < metrics + COUNT_OF(metrics); metric++) {
        buffer_printf(out, "# HELP heapwire_%s %s.\n# TYPE heapwire_%s %s\n", metric->name,
                      metric->help, metric->name,
                      text_ends_with(metric->name, "_total") ? "counter" : "gauge");
        VEC_EACH (process, &profile->processes)
            if (process->state == PROCESS_RUNNING)
                metric->put(&(struct series){out, profile, process, metric});
    }
}
