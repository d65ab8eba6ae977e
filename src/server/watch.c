#include "server/watch.h"

static struct watch *find(struct watch_list *watches, const struct watcher *watcher)
{
    VEC_EACH (watch, &watches->all) {
        if (watch->watcher == watcher)
            return watch;
    }
    return NULL;
}

static void release(struct watch *watch)
{
    if (watch->watcher->release)
        watch->watcher->release(watch->state);
    free(watch->state);
}

void *exchange_watching(struct exchange *exchange, const struct watcher *watcher)
{
    struct watch *watch = find(exchange->watches, watcher);
    return watch ? watch->state : NULL;
}

void *exchange_watch(struct exchange *exchange, const struct watcher *watcher)
{
    void *state = exchange_watching(exchange, watcher);
    if (state)
        return state;
    state = calloc(1, MAX(watcher->state_size, 1));
    if (state &&
        vec_push(&exchange->watches->all, (struct watch){.watcher = watcher, .state = state}))
        return state;
    free(state);
    return NULL;
}

void exchange_unwatch(struct exchange *exchange, const struct watcher *watcher)
{
    struct watch_list *watches = exchange->watches;
    struct watch *watch = find(watches, watcher);
    if (!watch)
        return;
    release(watch);
    *watch = watches->all.items[--watches->all.count];
}

void watches_tick(struct watch_list *watches)
{
    VEC_EACH (watch, &watches->all)
        watch->tick_due = watch->watcher->tick;
}

void watches_collected(struct watch_list *watches)
{
    VEC_EACH (watch, &watches->all)
        watch->collection_due = watch->watcher->collected;
}

exchange_handler *watches_take_due(struct watch_list *watches, bool *on_worker)
{
    VEC_EACH (watch, &watches->all) {
        *on_worker = watch->watcher->on_worker;
        if (watch->collection_due) {
            watch->collection_due = false;
            return watch->watcher->collected;
        }
        if (watch->tick_due) {
            watch->tick_due = false;
            return watch->watcher->tick;
        }
    }
    return NULL;
}

void watches_free(struct watch_list *watches)
{
    VEC_EACH (watch, &watches->all)
        release(watch);
    vec_free(&watches->all);
}
