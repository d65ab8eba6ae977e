/* The thread view: THEN and the events that follow it, THST and STKL.
 * The program is never told to report its threads: they are listed anew at each tick. */
#include "profile/java_frame.h"
#include "protocol/ddm_threads.h"
#include "server/chunks.h"
#include "server/thread_list.h"

static exchange_handler announce_threads;

static void forget_threads(void *announced)
{
    thread_list_free(announced);
}

/* Its state is the list that the client has heard of. */
static const struct watcher thread_watcher = {
    .state_size = sizeof(struct thread_list),
    .on_worker = true,
    .tick = announce_threads,
    .release = forget_threads,
};

static const struct profile_thread *same_thread(const struct thread_list *list,
                                                const struct profile_thread *thread)
{
    const struct profile_thread *found = thread_list_find(list, thread->id);
    return found && found->tid == thread->tid ? found : NULL;
}

static void announce_changes(struct exchange *exchange, const struct thread_list *before,
                             const struct thread_list *now)
{
    for (size_t i = 0; i < before->count; i++) {
        if (!same_thread(now, &before->threads[i]))
            buffer_u32(exchange_event(exchange, "THDE"), before->threads[i].id);
    }
    for (size_t i = 0; i < now->count; i++) {
        const struct profile_thread *known = same_thread(before, &now->threads[i]);
        const char *name = thread_list_name(now, &now->threads[i]);
        if (!known || strcmp(name, thread_list_name(before, known)) != 0)
            ddm_put_thread_name(exchange_event(exchange, known ? "THNM" : "THCR"),
                                now->threads[i].id, name);
    }
}

/* Brings a watching client up to date, because it drops whatever concerns a thread that it has not
 * heard of. Then lets `reply` use the list, unless that is NULL. */
static int with_threads(struct exchange *exchange, uint32_t stack_of,
                        int (*reply)(struct exchange *, const struct thread_list *, uint32_t))
{
    struct thread_list now;
    int result = thread_list_read(exchange, stack_of, &now);
    if (result < 0)
        return result;
    struct thread_list *announced = exchange_watching(exchange, &thread_watcher);
    if (announced)
        announce_changes(exchange, announced, &now);
    if (reply)
        result = reply(exchange, &now, stack_of);
    thread_list_free(announced ? announced : &now);
    if (announced)
        *announced = now;
    return result;
}

static int announce_threads(struct exchange *exchange)
{
    return with_threads(exchange, 0, NULL);
}

int handle_thread_events(struct exchange *exchange)
{
    exchange_unwatch(exchange, &thread_watcher);
    if (!cursor_u8(&exchange->payload))
        return 0;
    if (!exchange_watch(exchange, &thread_watcher))
        return error_no_memory(&exchange->error);
    exchange_plain_reply(exchange, JDWP_OK);
    return announce_threads(exchange);
}

static int reply_with_states(struct exchange *exchange, const struct thread_list *list, uint32_t id)
{
    (void)id;
    bool clamped = false;
    struct buffer *out = exchange_reply(exchange, "THST");
    ddm_put_thread_list(out, list->count);
    for (size_t i = 0; i < list->count; i++) {
        const struct profile_thread *thread = &list->threads[i];
        const struct ddm_thread entry = {
            .id = thread->id,
            .status = ddm_thread_status((char)thread->state),
            .tid = thread->tid,
            .user_ticks = ddm_clamp(thread->user_ticks, INT32_MAX, &clamped),
            .system_ticks = ddm_clamp(thread->system_ticks, INT32_MAX, &clamped),
        };
        ddm_put_thread(out, &entry);
    }
    if (clamped)
        exchange_note_clamp(exchange, "a thread's processor time in THST");
    return 0;
}

int handle_thread_states(struct exchange *exchange)
{
    return with_threads(exchange, 0, reply_with_states);
}

static int reply_with_stack(struct exchange *exchange, const struct thread_list *list, uint32_t id)
{
    const struct profile_thread *thread = thread_list_find(list, id);
    if (!thread || !thread->stack)
        return error_set(&exchange->error, ESRCH, "there is no thread with id %u", id);

    struct place place;
    struct ddm_stack stack = {.thread = id};
    for (struct stack_walk walk = {list->profile, thread->stack, 0}; stack_next(&walk, &place);)
        stack.depth++;
    struct buffer *out = exchange_reply(exchange, "STKL");
    ddm_put_stack(out, stack);
    for (struct stack_walk walk = {list->profile, thread->stack, 0}; stack_next(&walk, &place);) {
        struct address_name storage;
        struct ddm_frame frame = java_frame_of(list->profile, &place, &storage);
        ddm_put_stack_frame(out, &frame);
    }
    return 0;
}

int handle_thread_stack(struct exchange *exchange)
{
    return with_threads(exchange, cursor_u32(&exchange->payload), reply_with_stack);
}
