/* What the files of libheapwire share: the tracker in use, and this process's view of its ledger.
 */
#pragma once

#include "api/heapwire.h"
#include "inspect/process.h"
#include "inspect/runtime_area.h"
#include "tracker/tracker.h"

/* The preload's table under `heapwire run`, else our own. It is set once library_start has run,
 * and so wherever a handle exists. */
extern const struct tracker_api *tracker;

void library_start(void);
bool library_under_run(void);

/* Guards the making of heaps, collectors and servers. A forked child finds it unlocked. */
void library_lock(void);
void library_unlock(void);

/* This thread's words for heapwire_error. */
struct error *library_error(void);

#define library_fail(code, ...) error_set(library_error(), code, __VA_ARGS__)
#define library_missing(what) library_fail(EINVAL, "%s: %s is NULL", __func__, what)

int check_name(const char *name);
/* Refuses options that a later version of the header defines. */
int check_reserved(const uint64_t *reserved, size_t count);

/* Lends this process as the server and the readers see it. It lasts until a fork. */
int library_process(struct process **out);
