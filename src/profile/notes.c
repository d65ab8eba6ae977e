#include "profile/notes.h"

#include "base/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

const struct loss_wording loss_wordings[LOSS_COUNT] = {
    [LOSS_UNKNOWN_FREE] = {"unknown_frees", "Frees of blocks that were not live, ignored"},
    [LOSS_MISSED_FREE] = {"missed_frees", "Blocks that were freed without heapwire seeing it"},
    [LOSS_NESTED_CALL] = {"nested_calls", "Incomplete: allocations missed in signal handlers"},
    [LOSS_NO_ROOM] = {"no_room", "Incomplete: allocations that there was no room to record"},
    [LOSS_CUT_STACK] = {"cut_stacks",
                        "Allocations whose stacks were cut short because the stack tree was full"},
    [LOSS_UNTRACKED_CHILD] = {"untracked_children",
                              "Incomplete: forked children that could not reach heapwire"},
    [LOSS_BAD_RANGE] = {"bad_ranges", "Senseless blocks or ranges from the runtime, ignored"},
};

struct audience {
    void (*visit)(void *context, const char *note);
    void *context;
};

__attribute__((format(printf, 2, 3))) static void tell(struct audience audience, const char *format,
                                                       ...)
{
    char note[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(note, sizeof note, format, arguments);
    va_end(arguments);
    audience.visit(audience.context, note);
}

static void tell_of_heap(struct audience audience, const struct view *view)
{
    const struct profile_heap *heap = view->heap;
    if (heap->estimated && heap->sampling.interval)
        tell(audience, "Figures are estimates, from a sample about every %s allocated.",
             format_size(heap->sampling.interval).text);
    else if (heap->estimated)
        tell(audience, "Figures are estimates, from samples.");
    if (heap->sampling.mode == HEAP_OFF)
        tell(audience, "Tracking is switched off: new allocations are not counted.");
    else if (!heap_is_used(heap) && !view->process->problem)
        tell(audience, "No allocation has been %s in this heap.",
             heap->sampling.mode == HEAP_SAMPLED ? "sampled" : "seen");
}

void view_each_note(const struct view *view, void (*visit)(void *context, const char *note),
                    void *context)
{
    const struct profile_process *process = view->process;
    struct audience audience = {visit, context};
    if (process->problem)
        tell(audience, "Note: %s.", profile_text(view->profile, process->problem));
    if (view->heap)
        tell_of_heap(audience, view);
    if (process->lower_bound)
        tell(audience, "Figures are lower bounds: they came through DDM's narrow fields.");
    if (process->forked)
        tell(audience, "A forked child: figures cover only what it allocated after the fork.");
    if (process->merged)
        tell(audience,
             "%s processes of this name are merged: allocations and leaks are their sums, and "
             "the other figures are those of the one with the highest peak.",
             format_count((uint64_t)process->merged + 1).text);
    for (size_t loss = 0; loss < LOSS_COUNT; loss++)
        if (process->losses[loss])
            tell(audience, "%s: %s.", loss_wordings[loss].text,
                 format_count(process->losses[loss]).text);
}

struct state_text process_state_text(const struct profile_process *process)
{
    struct state_text state = {"running"};
    const char *signal = sigabbrev_np(process->status);
    if (process->state == PROCESS_EXITED && process->status < 0)
        state = (struct state_text){"exited"};
    else if (process->state == PROCESS_EXITED)
        snprintf(state.text, sizeof state.text, "exited with status %d", process->status);
    else if (process->state == PROCESS_KILLED && signal)
        snprintf(state.text, sizeof state.text, "killed by SIG%s", signal);
    else if (process->state == PROCESS_KILLED)
        snprintf(state.text, sizeof state.text, "killed by signal %d", process->status);
    else if (process->state == PROCESS_REPLACED)
        state = (struct state_text){"replaced by exec"};
    return state;
}
