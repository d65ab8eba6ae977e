#include "preload/next.h"

#include "preload/operators.h"
#include "tracker/filter.h"
#include "tracker/system.h"
#include "tracker/thread.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>

enum {
    ARENA_ALIGNMENT = 16
};

_Alignas(ARENA_ALIGNMENT) char arena[ARENA_BYTES];
static size_t arena_used;
static _Atomic pthread_t looking_thread;

void *arena_allocate(size_t alignment, size_t size)
{
    alignment = alignment > ARENA_ALIGNMENT ? alignment : ARENA_ALIGNMENT;
    uintptr_t block = round_up((uintptr_t)arena + arena_used + sizeof size, alignment);
    if (size >= ARENA_BYTES || !arena_holds((void *)block) || !arena_holds((char *)block + size)) {
        errno = ENOMEM;
        return NULL;
    }
    ((size_t *)block)[-1] = size;
    arena_used = block + size - (uintptr_t)arena;
    return (void *)block;
}

static void *first_malloc(size_t size)
{
    return next_look_up() ? next.malloc(size) : arena_allocate(0, size);
}

static void *first_calloc(size_t count, size_t size)
{
    if (next_look_up())
        return next.calloc(count, size);
    return arena_allocate(0, __builtin_mul_overflow(count, size, &size) ? SIZE_MAX : size);
}

static void first_free(void *block)
{
    if (next_look_up())
        next.free(block);
}

struct next next = {.malloc = first_malloc, .calloc = first_calloc, .free = first_free};

struct code_range module_range(const void *address)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return (struct code_range){0};
    uintptr_t start = (uintptr_t)object.dlfo_map_start;
    return (struct code_range){start, (uintptr_t)object.dlfo_map_end - start};
}

/* A program that takes malloc's address may export a stub for it, which still leads to us. */
static bool program_has_own_malloc(void)
{
    void *address = dlsym(RTLD_DEFAULT, "malloc");
    struct code_range own = module_range(program_has_own_malloc);
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    return !range_holds(&own, (uintptr_t)address) &&
           dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx != SHN_UNDEF;
}

static bool is_in_libc(const void *address)
{
    struct code_range libc = module_range(gnu_get_libc_version());
    return range_holds(&libc, (uintptr_t)address);
}

/* libc_malloc_debug answers only to the version that programs ask for, so dlsym passes it by. */
static void *find_next(const char *name, const char *version)
{
    void *address = dlsym(RTLD_NEXT, name);
    return is_in_libc(address) ? dlvsym(RTLD_NEXT, name, version) : address;
}

#define LOOK_UP_SINCE(name, version) found.name = (__typeof__(found.name))find_next(#name, version)
#define LOOK_UP(name) LOOK_UP_SINCE(name, "GLIBC_2.2.5")

static void look_up(void)
{
    struct next found = {0};
    LOOK_UP(malloc);
    LOOK_UP(calloc);
    LOOK_UP(free);
    LOOK_UP(realloc);
    LOOK_UP(posix_memalign);
    LOOK_UP_SINCE(aligned_alloc, "GLIBC_2.16");
    LOOK_UP(memalign);
    LOOK_UP(valloc);
    LOOK_UP(pvalloc);
    LOOK_UP(mmap);
    LOOK_UP(munmap);
    LOOK_UP(mremap);
    LOOK_UP(sbrk);
    LOOK_UP(mlockall);
    found.loader = module_range((const void *)_r_debug.r_brk);
    if (!is_in_libc(found.malloc))
        found.allocator = module_range(found.malloc);

    hooked_malloc = (struct hooked_malloc){.present = true,
                                           .hidden = program_has_own_malloc(),
                                           .foreign = found.allocator.size != 0,
                                           .allocator_address = (uintptr_t)found.malloc,
                                           .own_blocks = arena,
                                           .own_size = ARENA_BYTES};
    operators_look_up(&found);
    /* A lookup that succeeds keeps our failed ones out of the host's dlerror. Calling that
     * instead would take the locale's lock, which malloc's caller may be holding. */
    LOOK_UP(malloc);
    next = found;
}

bool next_look_up(void)
{
    pthread_t nobody = 0;
    if (atomic_compare_exchange_strong(&looking_thread, &nobody, pthread_self())) {
        int saved_errno = errno;
        thread_set_gate(GATE_BUSY);
        look_up();
        thread_set_gate(GATE_CLOSED);
        errno = saved_errno;
        next.ready = true;
    }
    while (!next.ready && looking_thread != pthread_self())
        system_call(SYS_sched_yield);
    return next.ready;
}

/* Even a program that never allocates is listed, and held for a client if that was asked. */
__attribute__((constructor(101))) static void start_tracking(void)
{
    if (next_is_ready())
        thread_attach();
}

EXPORTED const struct tracker_api *heapwire_tracker_1(void);

const struct tracker_api *heapwire_tracker_1(void)
{
    return next_is_ready() ? &tracker_api : NULL;
}
