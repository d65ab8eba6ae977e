/* Takes a descendant from one program image to the next. */
#include "run/member.h"

#include "base/clock.h"
#include "run/watched.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* After this long, an image with an obstacle is not going to attach after all. */
#define ATTACH_PATIENCE (250 * MILLISECOND)

enum {
    SPARE_DESCRIPTORS = 24 /* for clients, scans and the saved file */
};

static const char *const obstacle_texts[OBSTACLES] = {
    [OBSTACLE_NONE] = "it never loaded heapwire's library",
    [OBSTACLE_STATIC] = "it is statically linked, so no library can be preloaded into it",
    [OBSTACLE_SETUID] = "it is setuid or setgid, so the loader ignores preloaded libraries",
    [OBSTACLE_CAPABILITIES] = "it has file capabilities, so the loader ignores preloaded libraries",
    [OBSTACLE_OTHER_MACHINE] = "it is a 32-bit program, or one for another processor than x86-64",
    [OBSTACLE_OTHER_LIBC] = "it is linked with musl, and heapwire needs glibc",
    [OBSTACLE_ENVIRONMENT] =
        ("it was started without LD_PRELOAD or " ATTACH_VARIABLE " in its environment"),
    [OBSTACLE_PRELOAD_OUT_OF_REACH] =
        ("it cannot read " PRELOAD_FILE " as its user or from its root folder"),
    [OBSTACLE_SANITIZER] = "it is built with a sanitizer, which takes over its heap",
    [OBSTACLE_UNREADABLE] = "it never loaded heapwire's library, and its file cannot be read",
};

/* libtool runs an uninstalled program under the name lt-NAME. */
static bool is_selected(const struct run_options *options, const char *name)
{
    const char *installed_name = strncmp(name, "lt-", 3) == 0 ? name + 3 : name;
    for (size_t i = 0; i < options->only_count; i++) {
        const char *slash = strrchr(options->only[i], '/');
        const char *pattern = slash ? slash + 1 : options->only[i];
        if (strcmp(pattern, name) == 0 || fnmatch(pattern, name, 0) == 0 ||
            fnmatch(pattern, installed_name, 0) == 0)
            return true;
    }
    return options->only_count == 0;
}

/* Under a limit, the verdict says it. */
static void report_untracked(struct member *member)
{
    const struct run_options *options = member->parts->options;
    if (member->is_program && !member->reported && !run_has_limits(options) &&
        is_selected(options, member->untracked.name))
        options->say("cannot track %s: %s", member->untracked.name, member->untracked.problem.text);
    member->reported = true;
}

static void end_untracked(struct member *member, const struct ending *ending)
{
    struct untracked *untracked = &member->untracked;
    report_untracked(member);
    untracked->pid = (uint32_t)member->pid;
    untracked->parent_pid = (uint32_t)member->parent_pid;
    untracked->state = ending->state;
    untracked->status = ending->status;
    untracked->duration = clock_now(CLOCK_MONOTONIC) - member->image_start;
    untracked->start_time = clock_now(CLOCK_REALTIME) - untracked->duration;
    if (is_selected(member->parts->options, untracked->name))
        archive_add_untracked(member->parts->archive, untracked);
}

static void end_tracked(struct member *member, const struct ending *ending)
{
    struct process *process = member->process;
    if (ending->state != PROCESS_RUNNING)
        process_end(process, ending->state, ending->status,
                    MAX(ending->peak_rss_bytes, member->last_word.peak_rss_bytes));
    if (member->served)
        server_remove_process(member->parts->server, process);
    if (process->selected && run_reads_ended(member->parts->options)) {
        watched_hold_modules(process);
        process_chart(process);
        archive_end(member->parts->archive, process);
    }
    process_release(process);
}

void member_end(struct member *member, const struct ending *ending)
{
    if (member->process)
        end_tracked(member, ending);
    else if (*member->untracked.name)
        end_untracked(member, ending);
    member->process = NULL;
    member->untracked.name[0] = '\0';
    member->served = member->certain = member->reported = false;
    member->last_word = (struct ending){.state = PROCESS_EXITED, .status = -1};
    member->image_start = clock_now(CLOCK_MONOTONIC);
}

static bool has_known_obstacle(const struct member *member)
{
    return member->untracked.obstacle && member->untracked.obstacle != OBSTACLE_UNREADABLE;
}

/* An image that was only expected to be untracked is the one that has now spoken, unless it had an
 * obstacle and another name. */
static void replace_image(struct member *member, const char *name)
{
    bool same = strncmp(member->untracked.name, name, sizeof member->untracked.name - 1) == 0;
    if (!member->certain && (same || !has_known_obstacle(member)))
        member->untracked.name[0] = '\0';
    member->images += member->process || *member->untracked.name;
    member_end(member, &(struct ending){.state = PROCESS_REPLACED});
}

static void begin_untracked(struct member *member, const char *name, enum obstacle obstacle)
{
    member->untracked.obstacle = obstacle;
    snprintf(member->untracked.name, sizeof member->untracked.name, "%s", *name ? name : "unnamed");
}

void member_expect(struct member *member, const char *name, enum obstacle obstacle)
{
    member->certain = true;
    replace_image(member, name);
    begin_untracked(member, name, obstacle);
    error_describe(&member->untracked.problem, "%s", obstacle_texts[obstacle]);
}

static void give_up(struct member *member, const char *name, const struct error *problem)
{
    struct untracked expected = member->untracked;
    name = *name ? name : expected.name;
    replace_image(member, name);
    begin_untracked(member, name, OBSTACLE_NONE);
    member->untracked.problem = *problem;
    member->certain = true;
}

void member_give_up(struct member *member, const char *name, enum obstacle obstacle, int failure)
{
    const char *advice = failure == EMFILE || failure == ETOOMANYREFS ? " (see ulimit -n)"
                         : failure == ENOMEM                          ? " (see ulimit -v)"
                         : failure == EFBIG                           ? " (see ulimit -f)"
                                                                      : "";
    struct error problem;
    if (obstacle)
        error_describe(&problem, "%s", obstacle_texts[obstacle]);
    else
        error_describe(&problem, "its ledger could not be set up: %s%s", strerror(failure), advice);
    give_up(member, name, &problem);
}

static bool add_to_server(const struct member *member, struct process *process)
{
    struct error error;
    if (server_add_process(member->parts->server, process, &error) == 0)
        return true;
    if (member->is_program)
        member->parts->options->say("cannot serve %s: %s", process->name, error.text);
    return false;
}

void member_serve(struct member *member)
{
    if (member->process && !member->served) {
        member->served = true;
        add_to_server(member, member->process);
    }
}

void member_attach(struct member *member, int ledger_fd)
{
    const struct family_parts *parts = member->parts;
    bool too_many = ledger_fd >= getdtablesize() - SPARE_DESCRIPTORS;
    struct process *process;
    struct error problem;
    if (watched_new(member->pid, ledger_fd, parts->symbols, &process, &problem) < 0) {
        give_up(member, "", &problem);
        return;
    }
    if (too_many) {
        member_give_up(member, process->name, OBSTACLE_NONE, EMFILE);
        process_release(process);
        return;
    }
    process->parent_pid = (uint32_t)member->parent_pid;
    process->selected = is_selected(parts->options, process->name);
    /* Added before the old image goes, it takes over that one's clients. */
    bool served = member->served && add_to_server(member, process);
    replace_image(member, process->name);
    member->process = process;
    member->served = served;

    if (process->selected && run_reads_ended(parts->options))
        archive_begin(parts->archive, process);
    if (process->selected && !ledger_identity(process->reader)->forked &&
        (member->is_program || run_reads_ended(parts->options)))
        symbols_hold_all(parts->symbols, member->pid);
}

void member_tick(struct member *member)
{
    uint64_t age = clock_now(CLOCK_MONOTONIC) - member->image_start;
    if (member->process) {
        member_serve(member);
        watched_hold_modules(member->process);
        process_chart(member->process);
        if (member->process->selected && run_keeps_profiles(member->parts->options))
            watched_survey(member->process, age, server_worker(member->parts->server));
    } else if (*member->untracked.name && (member->certain || has_known_obstacle(member)) &&
               age > ATTACH_PATIENCE) {
        report_untracked(member);
    }
}
