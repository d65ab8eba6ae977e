/* A preload, built with the tracker's sources, that records the stack of every allocation and
 * compares what the ledger then holds with libunwind's answer. It aborts at a difference. */
#include "tracker/exact.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Debian cannot install libunwind's header beside LLVM's. */
int unw_backtrace(void **frames, int room);

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

enum {
    DEPTH = 200,
    OWN_FRAMES = 2
};

static _Atomic long compared;

bool tracker_configure(struct tracker_settings *settings)
{
    settings->depth = DEPTH;
    return true;
}

bool tracker_publish(int ledger_fd)
{
    return ledger_fd >= 0 && close(ledger_fd) == 0;
}

static uint64_t pop_place(uint32_t *id)
{
    const struct ledger_node *node = table_entry(TABLE_NODES, *id, sizeof *node);
    const struct ledger_frame *frame = table_entry(TABLE_FRAMES, node->frame, sizeof *frame);
    uint64_t place = *id ? frame->place : 0;
    *id = node->parent;
    return place;
}

static NOINLINE void compare(struct caller caller)
{
    struct thread *thread = thread_enter();
    if (!thread)
        return;
    const struct guess *guess = guesses_find(&thread->guesses, caller);
    uint32_t tally = guess ? guess->tally_id : exact_walk(thread, caller.pc, caller.sp, caller.bp);
    uint32_t node = tally_entry(tally)->node;

    void *frames[OWN_FRAMES + DEPTH + 1];
    int count = unw_backtrace(frames, OWN_FRAMES + DEPTH + 1);
    for (int index = OWN_FRAMES; index <= count; index++) {
        uint64_t expected = index < count ? (uintptr_t)frames[index] : 0;
        if (index == OWN_FRAMES + DEPTH && expected)
            expected = place_of(PLACE_TRUNCATED, 0);
        uint64_t recorded = pop_place(&node);
        if (recorded != expected) {
            fprintf(stderr, "frame %d of %d is %#lx, not %#lx\n", index, count, recorded, expected);
            abort();
        }
    }
    compared++;
    thread_leave(thread);
}

void *malloc(size_t size)
{
    compare(THIS_CALLER());
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    compare(THIS_CALLER());
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    compare(THIS_CALLER());
    return __libc_realloc(block, size);
}

__attribute__((destructor)) static void report(void)
{
    FILE *file = fopen("compared", "a");
    fprintf(file, "%ld\n", compared);
    fclose(file);
}
