/* Runs a runtime's callbacks, at the moments and on the threads that it picks. */
#include "api/area.h"
#include "api/heap.h"
#include "api/visitor.h"

static void tell_of_switch(const struct heap_control *control, struct heap_state *state)
{
    uint32_t changes = control->changes;
    if (changes != state->changes_told && atomic_exchange(&state->changes_told, changes) != changes)
        state->options.switched(state->options.context, control->mode, control->interval);
}

static void serve_request(uint32_t index, const struct heapwire_heap_options *options)
{
    const struct area *area = area_current();
    if (!area)
        return;
    _Atomic uint32_t *word = &area->shared->heaps[index].request;
    uint32_t request = *word;
    enum request_state asked = request_state(request);
    if (asked != REQUEST_COLLECT && asked != REQUEST_VISIT)
        return;
    if (!atomic_compare_exchange_strong(word, &request, request_in_state(request, REQUEST_RUNNING)))
        return;
    shared_word_wake(word);
    uint32_t ledger_number = tracker->ledger_number();
    if (asked == REQUEST_COLLECT && options->collect)
        options->collect(options->context);
    if (asked == REQUEST_VISIT && area->streams[index])
        visitor_run(area->streams[index], options->visit, options->context);
    /* A finaliser may have forked, and the child no longer has the word. */
    if (tracker->ledger_number() == ledger_number)
        shared_word_set(word, request_in_state(request, REQUEST_IDLE));
}

void heapwire_safe_point(struct heapwire_heap *heap)
{
    if (!heap)
        return;
    struct heap_state *state = &heap_states[heap_index(heap)];
    if (state->options.switched)
        tell_of_switch(heap_control(heap), state);
    if (state->options.collect || state->options.visit)
        serve_request(heap_index(heap), &state->options);
}
