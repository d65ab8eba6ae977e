/* The program's own mappings. glibc's malloc does not come through here, and another allocator is
 * known by its return address, so no memory is counted under both malloc and mmap. */
#include "preload/next.h"

#include "tracker/ranges.h"
#include "tracker/system.h"

#include <errno.h>
#include <stdarg.h>
#include <unistd.h>

/* Returns the thread, in the tracker and holding the lock, unless the call is to pass unseen. */
static struct thread *begin(const struct caller *caller)
{
    struct thread *thread = range_holds(&next.allocator, caller->pc) ? NULL : thread_enter();
    if (thread)
        ranges_lock();
    return thread;
}

static void end(struct thread *thread)
{
    if (thread) {
        ranges_unlock();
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
    /* No lock is needed across this one, which can be slow: nobody else has the range yet. */
    void *mapping = next.mmap(address, size, protection, flags, fd, offset);
    const struct caller caller = THIS_CALLER();
    struct thread *thread = mapping == MAP_FAILED ? NULL : begin(&caller);
    if (thread)
        ranges_add(thread, (uintptr_t)mapping, whole_pages(size), &caller);
    end(thread);
    return mapping;
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

EXPORTED int munmap(void *address, size_t size)
{
    if (!next_is_ready())
        return (int)with_errno(system_call(SYS_munmap, address, size));
    const struct caller caller = THIS_CALLER();
    struct thread *thread = begin(&caller);
    int result = next.munmap(address, size);
    if (thread && result == 0)
        ranges_remove(thread, (uintptr_t)address, whole_pages(size));
    end(thread);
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

    const struct caller caller = THIS_CALLER();
    struct thread *thread = begin(&caller);
    void *mapping = next.mremap(address, old_size, new_size, flags, wanted);
    if (thread && mapping != MAP_FAILED) {
        if (!(flags & MREMAP_DONTUNMAP))
            ranges_remove(thread, (uintptr_t)address, whole_pages(old_size));
        ranges_add(thread, (uintptr_t)mapping, whole_pages(new_size), &caller);
    }
    end(thread);
    return mapping;
}

void *__sbrk(intptr_t increment);

EXPORTED void *sbrk(intptr_t increment)
{
    if (!next_is_ready())
        return __sbrk(increment);
    const struct caller caller = THIS_CALLER();
    struct thread *thread = increment ? begin(&caller) : NULL;
    uintptr_t old_end = (uintptr_t)next.sbrk(increment);
    if (thread && old_end != UINTPTR_MAX) {
        if (increment > 0)
            ranges_add(thread, old_end, (size_t)increment, &caller);
        else
            ranges_remove(thread, old_end + (uintptr_t)increment, -(size_t)increment);
    }
    end(thread);
    return (void *)old_end;
}
