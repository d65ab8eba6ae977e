/* Matches notices to descendants, and notices when those end. */
#include "run/family.h"

#include "base/clock.h"
#include "base/text.h"
#include "run/ancestry.h"
#include "run/member.h"
#include "run/reception.h"
#include "run/watched.h"

#include <poll.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BUCKETS = 1024,
    /* Most of the processes in a burst are gone before anybody could ask for them, so past this
     * many in a BURST_SPAN, each gets its socket only at its first tick. */
    BURST_SIZE = 8,
};

#define BURST_SPAN (100 * MILLISECOND)
#define SHORTEST_TICK (20 * MILLISECOND)
#define LONGEST_TICK (500 * MILLISECOND)
#define TICK_PER_MEMBER (4 * MILLISECOND) /* keeps the cost of ticks near 1% of a processor */

/* Time for the first client to subscribe, and to be answered even if the program is a brief one. */
static const struct timeval head_start = {.tv_usec = 100 * 1000};

struct family {
    struct family_parts parts;
    struct reception *reception;
    LIST_HEAD(, member) buckets[BUCKETS];
    size_t count, ever;
    uint64_t burst_start;
    unsigned burst_count;
    bool holding; /* --wait, until the first client */
    struct event *release;
    int hold_fd;
};

static struct member *find(const struct family *family, pid_t pid)
{
    struct member *member = LIST_FIRST(&family->buckets[pid % BUCKETS]);
    while (member && member->pid != pid)
        member = LIST_NEXT(member, link);
    return member;
}

static void part_with(struct member *member, const struct ending *ending)
{
    member_end(member, ending);
    LIST_REMOVE(member, link);
    member->family->count--;
    if (member->gone)
        event_free(member->gone);
    if (member->tick)
        event_free(member->tick);
    if (member->pidfd >= 0)
        close(member->pidfd);
    free(member);
}

void family_reaped(struct family *family, pid_t pid, const struct ending *ending)
{
    reception_drain(family->reception);
    struct member *member = find(family, pid);
    if (!member)
        return;
    struct ending known = ending ? *ending : member->last_word;
    /* The kernel's figure is this image's only if there was no other, here or in a child. */
    if (family->ever > 1 || member->images || member->last_word.peak_rss_bytes)
        known.peak_rss_bytes = 0;
    part_with(member, &known);
}

static bool has_gone(const struct member *member)
{
    if (member->pidfd < 0)
        return kill(member->pid, 0) < 0 && errno == ESRCH;
    return poll(&(struct pollfd){.fd = member->pidfd, .events = POLLIN}, 1, 0) > 0;
}

static void on_gone(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct member *member = context;
    struct ending ending;
    family_reaped(member->family, member->pid,
                  supervisor_peek(member->pid, &ending) ? &ending : NULL);
}

static void schedule_tick(struct member *member)
{
    uint64_t age = clock_now(CLOCK_MONOTONIC) - member->image_start;
    uint64_t delay = MIN(MAX(age / 16, SHORTEST_TICK), LONGEST_TICK);
    if (member->served)
        delay = MAX(delay, member->family->count * TICK_PER_MEMBER);
    struct timeval time = clock_timeval(delay);
    evtimer_add(member->tick, &time);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct member *member = context;
    if (member->pidfd < 0 && has_gone(member)) {
        on_gone(fd, what, member);
        return;
    }
    member_tick(member);
    schedule_tick(member);
}

static struct member *adopt(struct family *family, pid_t pid, pid_t parent_pid)
{
    struct member *member = malloc(sizeof *member);
    if (!member) {
        archive_note_gap(family->parts.archive, "heapwire ran out of memory");
        return NULL;
    }
    int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    bool gone = pidfd < 0 && errno == ESRCH;
    *member = (struct member){
        .parts = &family->parts,
        .pid = pid,
        .parent_pid = parent_pid,
        .image_start = clock_now(CLOCK_MONOTONIC),
        .family = family,
        .pidfd = pidfd,
        .gone = event_new(family->parts.base, pidfd, pidfd < 0 ? 0 : EV_READ, on_gone, member),
        .tick = evtimer_new(family->parts.base, on_tick, member),
    };
    LIST_INSERT_HEAD(&family->buckets[pid % BUCKETS], member, link);
    family->count++;
    family->ever++;
    if (!member->gone || !member->tick || event_add(member->gone, NULL) < 0) {
        archive_note_gap(family->parts.archive, "heapwire ran out of memory");
        part_with(member, &member->last_word);
        return NULL;
    }
    if (gone) /* It is let go once the rest of its notices have been heard. */
        event_active(member->gone, EV_READ, 0);
    schedule_tick(member);
    return member;
}

void family_add_program(struct family *family, pid_t pid, enum obstacle obstacle)
{
    struct member *member = adopt(family, pid, getpid());
    if (!member)
        return;
    member->is_program = true;
    member_expect(member, path_last_part(family->parts.options->command[0]), obstacle);
}

/* The numbers in a notice mean nothing to us if they come from another pid namespace. */
static bool shares_our_pids(const struct delivery *delivery)
{
    return delivery->notice.own_pid == (uint32_t)delivery->pid;
}

static struct member *sender_of(struct family *family, const struct delivery *delivery)
{
    struct member *member = find(family, delivery->pid);
    if (member || ancestry_of(delivery->pid) == ANCESTRY_STRANGER)
        return member;
    return adopt(family, delivery->pid,
                 shares_our_pids(delivery) ? (pid_t)delivery->notice.own_parent_pid : 0);
}

static bool is_in_burst(struct family *family)
{
    uint64_t now = clock_now(CLOCK_MONOTONIC);
    if (now - family->burst_start > BURST_SPAN) {
        family->burst_start = now;
        family->burst_count = 0;
    }
    return ++family->burst_count > BURST_SIZE;
}

static int take(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

static void hear_ledger(struct family *family, struct delivery *delivery)
{
    struct member *member = sender_of(family, delivery);
    if (!member)
        return;
    if (delivery->ledger_fd < 0) {
        member_give_up(member, delivery->notice.name, delivery->notice.obstacle,
                       delivery->notice.value);
        return;
    }
    member_attach(member, take(&delivery->ledger_fd));
    if (!member->served && (member->is_program || !is_in_burst(family)))
        member_serve(member);
    schedule_tick(member);
    if (member->is_program && member->process && family->holding && family->hold_fd < 0)
        family->hold_fd = take(&delivery->connection);
}

static void hear_exec(struct family *family, struct delivery *delivery)
{
    const struct notice *notice = &delivery->notice;
    struct member *member =
        notice->obstacle ? sender_of(family, delivery) : find(family, delivery->pid);
    if (!member)
        return;
    member->last_word.peak_rss_bytes = notice->peak_rss_bytes;
    if (notice->obstacle)
        member_expect(member, notice->name, notice->obstacle);
}

static void hear_spawn(struct family *family, struct delivery *delivery)
{
    const struct notice *notice = &delivery->notice;
    /* Without its pid, all that we can do is list it. */
    if (notice->value <= 0 || !shares_our_pids(delivery)) {
        struct member unseen = {.parts = &family->parts, .parent_pid = delivery->pid};
        member_expect(&unseen, notice->name, notice->obstacle);
        member_end(&unseen, &unseen.last_word);
        return;
    }
    if (find(family, notice->value) || ancestry_of(notice->value) == ANCESTRY_STRANGER)
        return;
    struct member *member = adopt(family, notice->value, delivery->pid);
    if (member)
        member_expect(member, notice->name, notice->obstacle);
}

static void hear_exit(struct family *family, struct delivery *delivery)
{
    const struct notice *notice = &delivery->notice;
    struct member *member = find(family, delivery->pid);
    if (!member || !member->process)
        return;
    member->last_word = (struct ending){PROCESS_EXITED, notice->value, notice->peak_rss_bytes};
    if (family->parts.options->leaks && member->process->selected)
        watched_scan_at_exit(member->process,
                             &(struct exiting_thread){.thread_pointer = notice->thread_pointer,
                                                      .stack_pointer = notice->stack_pointer},
                             take(&delivery->connection), server_worker(family->parts.server));
}

static void deliver(void *context, struct delivery *delivery)
{
    static void (*const hearers[NOTICE_KINDS])(struct family *, struct delivery *) = {
        [NOTICE_LEDGER] = hear_ledger,
        [NOTICE_EXEC] = hear_exec,
        [NOTICE_SPAWN] = hear_spawn,
        [NOTICE_EXIT] = hear_exit,
    };
    if (hearers[delivery->notice.kind])
        hearers[delivery->notice.kind](context, delivery);
}

static void end_hold(struct family *family)
{
    family->holding = false;
    if (family->hold_fd >= 0)
        close(take(&family->hold_fd));
}

static void on_release(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    end_hold(context);
}

int family_new(const struct family_parts *parts, uint64_t descriptor_limit, struct family **out,
               struct error *error)
{
    struct family *family = calloc(1, sizeof *family);
    if (!family)
        return error_no_memory(error);
    family->parts = *parts;
    family->holding = parts->options->wait;
    family->hold_fd = -1;
    int result = reception_new(parts->base, parts->options, descriptor_limit, deliver, family,
                               &family->reception, error);
    if (result < 0)
        free(family);
    else
        *out = family;
    return result;
}

void family_release_program(struct family *family)
{
    if (!family->holding)
        return;
    family->release = evtimer_new(family->parts.base, on_release, family);
    if (!family->release || evtimer_add(family->release, &head_start) < 0)
        end_hold(family);
}

void family_free(struct family *family)
{
    if (!family)
        return;
    reception_drain(family->reception);
    for (size_t i = 0; i < BUCKETS; i++) {
        for (struct member *member = LIST_FIRST(&family->buckets[i]), *next; member;
             member = next) {
            next = LIST_NEXT(member, link);
            part_with(member, has_gone(member) ? &member->last_word
                                               : &(struct ending){.state = PROCESS_RUNNING});
        }
    }
    if (reception_overflowed(family->reception))
        archive_note_gap(family->parts.archive,
                         "heapwire fell behind, and may have missed some processes");
    end_hold(family);
    if (family->release)
        event_free(family->release);
    reception_free(family->reception);
    free(family);
}

const char *family_address(const struct family *family)
{
    return reception_address(family->reception);
}
