#include "server/thread_list.h"

int thread_list_read(struct exchange *exchange, uint32_t stack_of, struct thread_list *out)
{
    *out = (struct thread_list){.profile = profile_new()};
    if (!out->profile)
        return error_no_memory(&exchange->error);
    const struct profile_request request = {
        .parts = PART_THREADS | (stack_of ? PART_THREAD_STACKS : 0),
        .thread = stack_of,
    };
    int result =
        process_gather_unnamed(exchange->process, &request, out->profile, &exchange->error);
    if (result < 0) {
        thread_list_free(out);
        return result;
    }
    if (stack_of)
        process_name_frames(exchange->process, out->profile);

    struct profile_process *process = out->profile->processes.items;
    VEC_EACH (thread, &process->threads) {
        if (thread->state)
            process->threads.items[out->count++] = *thread;
    }
    out->threads = process->threads.items;
    return 0;
}

void thread_list_free(struct thread_list *list)
{
    profile_free(list->profile);
    *list = (struct thread_list){0};
}

static int compare_id(const void *id, const void *thread)
{
    return ORDER(*(const uint64_t *)id, ((const struct profile_thread *)thread)->id);
}

const struct profile_thread *thread_list_find(const struct thread_list *list, uint64_t id)
{
    return list->count ? bsearch(&id, list->threads, list->count, sizeof *list->threads, compare_id)
                       : NULL;
}
