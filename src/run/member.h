/* One living descendant and the program image that it runs now. For family.c. */
#pragma once

#include "preload/attach.h"
#include "run/family.h"

#include <sys/queue.h>

struct member {
    const struct family_parts *parts;
    pid_t pid, parent_pid;
    bool is_program;

    /* The image: tracked, untracked if `untracked.name` is not empty, or neither yet. */
    struct process *process;
    bool served;
    struct untracked untracked;
    bool certain;         /* that it is untracked; otherwise it may yet attach */
    bool reported;        /* to the user */
    uint64_t image_start; /* monotonic */
    unsigned images;
    struct ending last_word; /* from its exit notice */

    /* family.c's. */
    struct family *family;
    int pidfd;
    struct event *gone, *tick;
    LIST_ENTRY(member) link;
};

/* Each of these ends the image before. */
void member_attach(struct member *member, int ledger_fd);
void member_expect(struct member *member, const char *name, enum obstacle obstacle);
/* The reason is the obstacle, or else the errno. */
void member_give_up(struct member *member, const char *name, enum obstacle obstacle, int failure);
void member_end(struct member *member, const struct ending *ending);

/* Gives a tracked image its socket, if it has none yet. */
void member_serve(struct member *member);
/* The work that is done every so often. */
void member_tick(struct member *member);
