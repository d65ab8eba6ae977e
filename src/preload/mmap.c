/* The program's own mappings. glibc's malloc does not come through here, and another allocator is
 * known by its return address, so no memory is counted under both malloc and mmap. */
#include "preload/next.h"

#include "tracker/ranges.h"
#include "tracker/record.h"
#include "tracker/system.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

/* NULL if the call is to pass unseen. */
static struct thread *enter(struct caller caller)
{
    if (range_holds(&next.allocator, caller.pc))
        return NULL;
    struct thread *thread = thread_enter();
    if (!thread)
        record_missed();
    return thread;
}

static void note_mapped(uintptr_t start, size_t size, struct caller caller)
{
    struct thread *thread = enter(caller);
    if (thread) {
        ranges_add(thread, start, size, &caller);
        thread_leave(thread);
    }
}

static void note_unmapped(uintptr_t start, size_t size, struct caller caller, uint64_t clock)
{
    struct thread *thread = enter(caller);
    if (thread) {
        ranges_remove(thread, start, size, clock);
        thread_leave(thread);
    }
}

static size_t whole_pages(size_t size)
{
    return round_up(size, PAGE_BYTES);
}

/* For a call made while the real functions are still being looked up. */
static long with_errno(long result)
{
    if (!system_call_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!next_is_ready())
        return (void *)with_errno(
            system_call(SYS_mmap, address, size, protection, flags, fd, offset));
    void *mapping = next.mmap(address, size, protection, flags, fd, offset);
    if (mapping != MAP_FAILED)
        note_mapped((uintptr_t)mapping, whole_pages(size), THIS_CALLER());
    return mapping;
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    if (!next_is_ready())
        return (int)with_errno(system_call(SYS_munmap, address, size));
    uint64_t clock = ranges_clock();
    int result = next.munmap(address, size);
    if (result == 0)
        note_unmapped((uintptr_t)address, whole_pages(size), THIS_CALLER(), clock);
    return result;
}

EXPORTED void *mremap(void *address, size_t old_size, size_t new_size, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(arguments, void *) : NULL;
    va_end(arguments);
    if (!next_is_ready())
        return (void *)with_errno(
            system_call(SYS_mremap, address, old_size, new_size, flags, wanted));

    uint64_t clock = ranges_clock();
    void *mapping = next.mremap(address, old_size, new_size, flags, wanted);
    if (mapping == MAP_FAILED)
        return mapping;
    if (!(flags & MREMAP_DONTUNMAP))
        note_unmapped((uintptr_t)address, whole_pages(old_size), THIS_CALLER(), clock);
    note_mapped((uintptr_t)mapping, whole_pages(new_size), THIS_CALLER());
    return mapping;
}

void *__sbrk(intptr_t increment);

EXPORTED void *sbrk(intptr_t increment)
{
    if (!next_is_ready())
        return __sbrk(increment);
    uint64_t clock = ranges_clock();
    uintptr_t old_end = (uintptr_t)next.sbrk(increment);
    if (old_end != UINTPTR_MAX && increment > 0)
        note_mapped(old_end, (size_t)increment, THIS_CALLER());
    else if (old_end != UINTPTR_MAX && increment < 0)
        note_unmapped(old_end + (uintptr_t)increment, -(size_t)increment, THIS_CALLER(), clock);
    return (void *)old_end;
}

/* A locked ledger would use up the allowance that the host's own heap needs to grow. */
EXPORTED int mlockall(int flags)
{
    if (!next_is_ready())
        return (int)with_errno(system_call(SYS_mlockall, flags));
    struct thread *thread = thread_enter();
    int result = next.mlockall(flags);
    if (thread && result == 0)
        storage_unpin();
    if (thread)
        thread_leave(thread);
    return result;
}
