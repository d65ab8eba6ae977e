/* C++'s operators new and delete.
 *
 * Those of jemalloc and tcmalloc never call malloc, and the C++ runtime's call it with a rounded
 * size and a frame of their own. Both kinds are served here, directly, by the allocator's C
 * functions; only a failure goes on to the real operator, which runs the new-handler and throws.
 * Once the host has an operator or a malloc of its own, or its allocator lacks one of those
 * functions, the runtime's are forwarded to instead, so that they reach what they always did. */
#include "preload/operators.h"

#include "preload/hooks.h"
#include "tracker/system.h"

#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Mangled names: "St11align_val_t" is an alignment, "RKSt9nothrow_t" nothrow, "m" a size. */
#define PLAIN_NEWS(X) X(_Znwm) X(_Znam) X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t)
#define ALIGNED_NEWS(X)                                                                            \
    X(_ZnwmSt11align_val_t)                                                                        \
    X(_ZnamSt11align_val_t)                                                                        \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t)                                                          \
    X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETES_OF(X, kind)                                                                        \
    X(kind)                                                                                        \
    X(kind##m)                                                                                     \
    X(kind##RKSt9nothrow_t)                                                                        \
    X(kind##St11align_val_t)                                                                       \
    X(kind##mSt11align_val_t)                                                                      \
    X(kind##St11align_val_tRKSt9nothrow_t)
#define DELETES(X) DELETES_OF(X, _ZdlPv) DELETES_OF(X, _ZdaPv)
#define OPERATORS(X) PLAIN_NEWS(X) ALIGNED_NEWS(X) DELETES(X)

#define AS_INDEX(name) INDEX##name,
enum {
    OPERATORS(AS_INDEX) OPERATOR_COUNT
};

/* Every operator takes up to three arguments in registers, so one signature forwards them all. */
typedef void *any_operator(uintptr_t first, uintptr_t second, uintptr_t third);

static struct operator_state {
    any_operator *next;
    bool direct;
} operators[OPERATOR_COUNT];

/* A nothrow argument is never looked at, so any address will do for it. */
#define NOTHROW ((uintptr_t)operators)

static NOINLINE void *new_failed(const struct operator_state *state, size_t size, uintptr_t second,
                                 struct caller caller)
{
    void *block = state->next(size, second, NOTHROW);
    /* Unless it went by way of malloc, nothing has recorded it. */
    bool bypassed = range_holds(&next.allocator, (uintptr_t)state->next) && thread_current() &&
                    thread_current()->heaps[HEAP_MALLOC].last_block != (uintptr_t)block;
    return bypassed ? hook_allocated(block, size, caller) : block;
}

static NOINLINE void *watched_new(size_t size, const struct operator_state *state)
{
    void *block = next.malloc(size);
    if (unlikely(!block))
        return new_failed(state, size, NOTHROW, THIS_CALLER());
    exact_allocated(block, size, THIS_CALLER());
    return block;
}

ALWAYS_INLINE void *hook_new(size_t size, uintptr_t unused, const struct operator_state *state)
{
    (void)unused;
    if (!passes_unsampled(size))
        return watched_new(size, state);
    void *block = next.malloc(size);
    return likely(block) ? block : state->next(size, NOTHROW, NOTHROW);
}

static NOINLINE void *hook_aligned_new(size_t size, uintptr_t alignment,
                                       const struct operator_state *state)
{
    void *block;
    if (next.posix_memalign(&block, MAX(alignment, sizeof block), MAX(size, 1)) != 0)
        return new_failed(state, size, alignment, THIS_CALLER());
    return passes_unsampled(size) ? block : hook_allocated(block, size, THIS_CALLER());
}

static COLD void *first_call(uintptr_t first, uintptr_t second, any_operator *again)
{
    return next_look_up() ? again(first, second, NOTHROW) : NULL;
}

/* With no C++ runtime in sight, there is no way to throw. */
static void *no_operator(uintptr_t first, uintptr_t second, uintptr_t third)
{
    (void)first, (void)second, (void)third;
    abort();
}

#define DEFINE_NEW(name, hook)                                                                     \
    static void *own##name(uintptr_t size, uintptr_t second, uintptr_t third)                      \
    {                                                                                              \
        const struct operator_state *state = &operators[INDEX##name];                              \
        if (likely(state->direct))                                                                 \
            return hook(size, second, state);                                                      \
        return state->next ? state->next(size, second, third)                                      \
                           : first_call(size, second, own##name);                                  \
    }                                                                                              \
    EXPORTED __typeof__(own##name)(name) __attribute__((alias("own" #name)));

#define DEFINE_DELETE(name)                                                                        \
    static void own##name(void *block, uintptr_t second, uintptr_t third)                          \
    {                                                                                              \
        const struct operator_state *state = &operators[INDEX##name];                              \
        if (likely(state->direct))                                                                 \
            release(block);                                                                        \
        else if (state->next)                                                                      \
            state->next((uintptr_t)block, second, third);                                          \
        else if (next_look_up())                                                                   \
            own##name(block, second, third);                                                       \
    }                                                                                              \
    EXPORTED __typeof__(own##name)(name) __attribute__((alias("own" #name)));

#define DEFINE_PLAIN_NEW(name) DEFINE_NEW(name, hook_new)
#define DEFINE_ALIGNED_NEW(name) DEFINE_NEW(name, hook_aligned_new)
PLAIN_NEWS(DEFINE_PLAIN_NEW)
ALIGNED_NEWS(DEFINE_ALIGNED_NEW)
DELETES(DEFINE_DELETE)

#define AS_ROW(name) {#name, own##name},
static const struct {
    const char *name;
    const void *own;
} rows[] = {OPERATORS(AS_ROW)};

static bool is_in_runtime(const void *address)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return false;
    const char *path = object.dlfo_link_map->l_name;
    return strstr(path, "libstdc++.so") || strstr(path, "libc++.so") ||
           strstr(path, "libc++abi.so");
}

/* A C program has no operators, and its C++ plugins each bind to their own or their runtime's.
 * To leave that as it was, ours leave the symbol table: the loader skips a symbol of value 0. */
static void withdraw_operators(void)
{
    ElfW(Sym) * symbols[OPERATOR_COUNT];
    uintptr_t low = UINTPTR_MAX, high = 0;
    for (size_t index = 0; index < OPERATOR_COUNT; index++) {
        Dl_info info;
        if (!dladdr1(rows[index].own, &info, (void **)&symbols[index], RTLD_DL_SYMENT) ||
            !symbols[index])
            return;
        low = MIN(low, (uintptr_t)symbols[index] / PAGE_BYTES * PAGE_BYTES);
        high = MAX(high, (uintptr_t)(symbols[index] + 1));
    }
    if (system_call(SYS_mprotect, low, high - low, PROT_READ | PROT_WRITE) != 0)
        return;
    for (size_t index = 0; index < OPERATOR_COUNT; index++)
        symbols[index]->st_value = 0;
    system_call(SYS_mprotect, low, high - low, PROT_READ);
}

void operators_look_up(const struct next *found)
{
    const struct code_range *allocator = &found->allocator;
    bool is_cxx = dlsym(RTLD_NEXT, rows[0].name);
    if (!is_cxx)
        withdraw_operators();

    bool host_has_own =
        hooked_malloc.hidden ||
        (allocator->size && !range_holds(allocator, (uintptr_t)found->posix_memalign));
    for (size_t index = 0; is_cxx && index < OPERATOR_COUNT; index++) {
        void *address = dlsym(RTLD_NEXT, rows[index].name);
        operators[index].next = (any_operator *)address;
        host_has_own |=
            dlsym(RTLD_DEFAULT, rows[index].name) != rows[index].own ||
            (address && !is_in_runtime(address) && !range_holds(allocator, (uintptr_t)address));
    }
    for (struct operator_state *state = operators; state < operators + OPERATOR_COUNT; state++) {
        state->direct =
            !host_has_own || !state->next || range_holds(allocator, (uintptr_t)state->next);
        state->next = state->next ? state->next : no_operator;
    }
}
