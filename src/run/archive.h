/* The profile of a whole run. The worker reads each image that has ended into it and judges it;
 * frames are named once, at the end. */
#pragma once

#include "inspect/process.h"
#include "inspect/symbols.h"
#include "preload/attach.h"
#include "run/verdict.h"
#include "server/worker.h"

struct archive;

/* An image of which there is no ledger. */
struct untracked {
    char name[sizeof((struct notice){0}.name)];
    enum obstacle obstacle;
    struct error problem;
    uint32_t pid, parent_pid;
    enum process_state state;
    int status;
    uint64_t start_time, duration;
};

/* NULL if memory ran out. Free the worker first. */
struct archive *archive_new(const struct run_options *options, struct symbols *symbols,
                            struct worker *worker);
void archive_free(struct archive *archive);

/* On the loop's thread. Only images that --only selects belong here. */
void archive_begin(struct archive *archive, struct process *process);
void archive_end(struct archive *archive, struct process *process);
void archive_add_untracked(struct archive *archive, const struct untracked *untracked);
/* Says why some process may be missing altogether. `reason` must last. */
void archive_note_gap(struct archive *archive, const char *reason);

/* On the worker: a new profile of the run so far, named. It fits struct http_source. */
int archive_snapshot(void *archive, unsigned parts, struct profile **out, struct error *error);

/* These two are for when the worker has ended. The archive owns the results. */
struct profile *archive_profile(struct archive *archive);
const struct verdict *archive_verdict(struct archive *archive);
