/* The watchers that one session has taken on, with their state. */
#pragma once

#include "server/exchange.h"

struct watch {
    const struct watcher *watcher;
    void *state;
    bool tick_due, collection_due;
};

struct watch_list {
    VEC(struct watch) all;
};

/* These make the handlers due. However often that happens, each then runs once. */
void watches_tick(struct watch_list *watches);
void watches_collected(struct watch_list *watches);
/* Returns a handler that is due, or NULL. */
exchange_handler *watches_take_due(struct watch_list *watches, bool *on_worker);
void watches_free(struct watch_list *watches);
