/* A process's living threads at one moment, for the handlers that list them. */
#pragma once

#include "server/exchange.h"

struct thread_list {
    struct profile *profile;              /* holds the names and stacks */
    const struct profile_thread *threads; /* in order of id */
    size_t count;
};

/* Belongs on the worker thread. With a thread's id in `stack_of`, it reads that one's stack too. */
int thread_list_read(struct exchange *exchange, uint32_t stack_of, struct thread_list *out);
void thread_list_free(struct thread_list *list);

/* NULL if no living thread has this id. */
const struct profile_thread *thread_list_find(const struct thread_list *list, uint64_t id);

static inline const char *thread_list_name(const struct thread_list *list,
                                           const struct profile_thread *thread)
{
    return profile_text(list->profile, thread->name);
}
