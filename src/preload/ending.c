/* Tells the launcher that the process is exiting, with the figures that die with it, and waits
 * for a leak scan if one was asked for. */
#include "preload/ending.h"

#include "preload/confinement.h"
#include "preload/parent.h"
#include "tracker/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ANSWER_PATIENCE_MS = 10 * 1000, /* for the launcher to say that it will scan */
    SCAN_PATIENCE_MS = 10 * 60 * 1000,
    SAVED_REGISTERS = 6,
    EXIT_FRAME_WORDS = 24,
    EXIT_CODE_BYTES = 48,
};

static void (*next_exit)(int status);

uint64_t own_peak_rss(void)
{
    static const char label[] = "\nVmHWM:";
    long fd = system_call(SYS_openat, AT_FDCWD, "/proc/thread-self/status", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    char text[512] = {0};
    size_t matched = 0;
    uint64_t kibibytes = 0;
    bool found = false;
    for (long size; !found && (size = system_call(SYS_read, fd, text, sizeof text)) > 0;) {
        for (long i = 0; i < size && !found; i++) {
            if (label[matched])
                matched = text[i] == label[matched] ? matched + 1 : text[i] == '\n';
            else if (text[i] >= '0' && text[i] <= '9')
                kibibytes = kibibytes * 10 + (uint64_t)(text[i] - '0');
            else
                found = text[i] == '\n';
        }
    }
    system_call(SYS_close, fd);
    return kibibytes * 1024;
}

/* The program's handlers must not run after its last exit handler has. */
static void wait_for_scan(int connection)
{
    uint64_t all = UINT64_MAX, before = 0;
    system_call(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    if (parent_await(connection, ANSWER_PATIENCE_MS))
        parent_await(connection, SCAN_PATIENCE_MS);
    system_call(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
}

__attribute__((noinline)) static void send_exit_notice(int status, const void *live_stack)
{
    if (!parent_wants(ATTACH_REPORT_END) || process_is_confined() || !parent_has_our_ledger())
        return;
    struct notice notice = {
        .kind = NOTICE_EXIT,
        .value = status,
        .peak_rss_bytes = own_peak_rss(),
        .thread_pointer = (uintptr_t)__builtin_thread_pointer(),
        .stack_pointer = (uintptr_t)(live_stack ?: __builtin_frame_address(0)),
    };
    int connection = parent_notify(&notice);
    if (connection < 0)
        return;
    if (parent_wants(ATTACH_HOLD_AT_EXIT))
        wait_for_scan(connection);
    system_call(SYS_close, connection);
}

/* A scan reads the stack from `live_stack` up, or else from this frame. It holds the program's
 * registers and nothing else: stale words in a larger frame would hide leaks. */
__attribute__((noinline)) static void report_exit(int status, const void *live_stack)
{
    __builtin_unwind_init();
    send_exit_notice(status, live_stack);
    __asm__ volatile(""); /* prevents a tail call */
}

/* exit calls a function that saves all of its caller's registers and then runs the handlers. The
 * rest of that frame is mostly litter from the program's last calls. */
static const void *registers_saved_by_exit(const uintptr_t *frame, const void *libc_exit)
{
    for (const uintptr_t *slot = frame + SAVED_REGISTERS; slot < frame + EXIT_FRAME_WORDS; slot++) {
        if (*slot - (uintptr_t)libc_exit - 1 < EXIT_CODE_BYTES)
            return slot - SAVED_REGISTERS;
    }
    return NULL;
}

static void handle_exit(int status, void *libc_exit)
{
    report_exit(status & 0xff, registers_saved_by_exit(__builtin_frame_address(0), libc_exit));
}

static void handle_quick_exit(void)
{
    report_exit(-1, NULL);
}

/* Handlers run newest first, and ours is older than the one that runs the destructors. */
__attribute__((constructor)) static void watch_for_exit(void)
{
    next_exit = dlsym(RTLD_NEXT, "_exit");
    on_exit(handle_exit, dlsym(RTLD_NEXT, "exit"));
    at_quick_exit(handle_quick_exit);
}

EXPORTED void _exit(int status)
{
    report_exit(status & 0xff, NULL);
    if (next_exit)
        next_exit(status);
    for (;;)
        system_call(SYS_exit_group, status);
}

EXPORTED void _Exit(int status)
{
    _exit(status);
}
