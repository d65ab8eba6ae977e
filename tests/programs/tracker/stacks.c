/* Allocations from stacks that are hard to walk. Each is large enough to be sampled for certain. */
#include "scenario.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

enum {
    PAGE = 4096,
    FIBER_BYTES = 16 * PAGE,
    LARGE = 16 << 20
};

static SITE void leaf(void)
{
    free(keep(malloc(LARGE)));
}

static SITE int in_loader_callback(struct dl_phdr_info *info, size_t size, void *unused)
{
    (void)info, (void)size, (void)unused;
    leaf();
    return 1;
}

static SITE void *use_loader(void *role)
{
    for (int round = 0; round < 300; round++) {
        pthread_attr_t attributes;
        void *frames[8];
        dl_iterate_phdr(in_loader_callback, NULL);
        pthread_getattr_np(pthread_self(), &attributes);
        pthread_attr_destroy(&attributes);
        if (role)
            dlclose(dlopen("libm.so.6", RTLD_NOW));
        backtrace(frames, 8);
    }
    return NULL;
}

static void loader_locks(void)
{
    pthread_t threads[3];
    for (long index = 0; index < 3; index++)
        pthread_create(&threads[index], NULL, use_loader, (void *)index);
    for (int index = 0; index < 3; index++)
        pthread_join(threads[index], NULL);
}

static SITE void handler(int number)
{
    (void)number;
    leaf();
}

static SITE void interrupted_first(void)
{
    raise(SIGUSR1);
}

static SITE void interrupted_second(void)
{
    raise(SIGUSR1);
}

static SITE void signals(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_ONSTACK}, NULL);
    interrupted_first();
    interrupted_second();
}

/* Full of junk, between two pages that cannot be read. */
static char *guarded_stack(void)
{
    char *pages = mmap(NULL, FIBER_BYTES + 2 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(pages + PAGE, FIBER_BYTES, PROT_READ | PROT_WRITE);
    return memset(pages + PAGE, 0xa5, FIBER_BYTES);
}

static void alternate_stack(void)
{
    sigaltstack(&(stack_t){.ss_sp = guarded_stack(), .ss_size = FIBER_BYTES}, NULL);
    signals();
}

static SITE void wide_frame(void)
{
    char room[3 * PAGE];
    keep(room);
    leaf();
    keep(NULL);
}

static SITE void fiber_entry(void)
{
    wide_frame();
    wide_frame();
}

static void fibers(void)
{
    for (int round = 0; round < 3; round++) {
        ucontext_t fiber, home;
        char *stack = guarded_stack();
        getcontext(&fiber);
        fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = FIBER_BYTES};
        fiber.uc_link = &home;
        makecontext(&fiber, fiber_entry, 0);
        swapcontext(&home, &fiber);
        munmap(stack - PAGE, FIBER_BYTES + 2 * PAGE);
        leaf();
    }
}

/* Its unwind table describes the stack that it left, and so leads into the guard page. */
void switch_stack(char *top, void (*function)(void));
__asm__(".text\n"
        ".type switch_stack, @function\n"
        "switch_stack: .cfi_startproc\n"
        "push %rbx\n .cfi_def_cfa_offset 16\n"
        "mov %rsp, %rbx\n mov %rdi, %rsp\n"
        "call *%rsi\n"
        "mov %rbx, %rsp\n pop %rbx\n ret\n"
        ".cfi_endproc\n"
        ".size switch_stack, . - switch_stack");

static void hand_switched(void)
{
    for (int round = 0; round < 3; round++) {
        char *stack = guarded_stack();
        switch_stack(stack + FIBER_BYTES, fiber_entry);
        mprotect(stack, FIBER_BYTES, PROT_NONE);
        leaf();
    }
}

/* What lies beyond the stack's end can be read at first, and later cannot. */
static void vanishing_neighbour(void)
{
    char *end = guarded_stack() + FIBER_BYTES - PAGE;
    for (int round = 0; round < 200; round++) {
        switch_stack(end, fiber_entry);
        if (round == 100)
            mprotect(end, PAGE, PROT_NONE);
    }
}

static SITE void *on_thread(void *unused)
{
    wide_frame();
    return unused;
}

static void own_thread_stack(void)
{
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, guarded_stack(), FIBER_BYTES);
    CHECK(pthread_create(&thread, &attributes, on_thread, NULL) == 0);
    pthread_join(thread, NULL);
}

static SITE void sink(int megabytes)
{
    char room[1 << 20];
    keep(room);
    if (megabytes)
        sink(megabytes - 1);
    else
        leaf();
}

static void raised_limit(void)
{
    CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){64 << 20, 64 << 20}) == 0);
    sink(40);
}

static void generated_code(void)
{
    /* push %rbp; mov $0x10, %ebp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0xbd, 0x10, 0, 0, 0, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(page, code, sizeof code);
    mprotect(page, PAGE, PROT_READ | PROT_EXEC);
    ((void (*)(void (*)(void)))page)(leaf);
}

static jmp_buf way_out;

static SITE void recurse(int depth)
{
    keep(malloc(10));
    if (depth)
        recurse(depth - 1);
    leaf();
    if (depth == 5000)
        longjmp(way_out, 1);
}

static SITE void after_jump(void)
{
    leaf();
}

static void deep(void)
{
    if (!setjmp(way_out))
        recurse(10000);
    after_jump();
}

static SITE void with_alloca(size_t size, void (*inner)(void))
{
    keep(memset(alloca(size), 0, 1));
    inner();
}

static SITE void realigned(void)
{
    _Alignas(128) char room[128];
    keep(room);
    keep(alloca((size_t)keep((void *)64)));
    leaf();
    keep(NULL);
}

static SITE __attribute__((noreturn)) void never_returns(void)
{
    leaf();
    exit(0);
}

static SITE void ends_in_call(void)
{
    never_returns(); /* the last instruction */
}

static SITE void outer_first(size_t size)
{
    with_alloca(size, leaf);
}

static SITE void outer_second(size_t size)
{
    with_alloca(size, realigned);
}

/* Puts the same inner frames at the same addresses under different outer ones. */
static SITE void shifted(size_t padding, size_t size)
{
    keep(alloca(padding + 1));
    outer_first(size);
    outer_second(size);
}

static void odd_frames(void)
{
    for (size_t round = 0; round < 6400; round++) {
        size_t padding = round * 16 % 1024;
        shifted(padding, 1024 - padding);
        outer_first(1024 + padding);
    }
    ends_in_call();
}

static unsigned wander_state = 1;

/* Goes up and down through several call sites, far past any limit on depth. */
static SITE void wander(int depth, int *steps_left)
{
    while (--*steps_left > 0) {
        free(keep(malloc(10)));
        int choice = rand_r(&wander_state) % 100;
        if (choice < (*steps_left / 3000 % 2 ? 35 : 60) && depth)
            return;
        if (choice % 3 == 0)
            wander(depth + 1, steps_left);
        else if (choice % 3 == 1)
            wander(keep(alloca(choice)) && !keep(NULL) ? depth + 1 : 1, steps_left);
        else
            wander(depth + 2, steps_left);
    }
}

static void wandering(void)
{
    wander(0, &(int){30000});
}

#define BRANCH(name)                                                                               \
    static SITE void name(unsigned path, int depth)                                                \
    {                                                                                              \
        if (!depth)                                                                                \
            keep(malloc(8));                                                                       \
        else if (path & 1)                                                                         \
            go_left(path >> 1, depth - 1);                                                         \
        else                                                                                       \
            go_right(path >> 1, depth - 1);                                                        \
    }
static void go_right(unsigned path, int depth);
BRANCH(go_left)
BRANCH(go_right)

static void many_stacks(void)
{
    int depth = (int)strtol(scenario_arguments[0], NULL, 10);
    for (unsigned path = 0; path < 1U << depth; path++)
        go_left(path, depth);
}

SCENARIOS(NAMED(loader_locks), NAMED(signals), NAMED(alternate_stack), NAMED(fibers),
          NAMED(hand_switched), NAMED(generated_code), NAMED(deep), NAMED(odd_frames),
          NAMED(wandering), NAMED(many_stacks), NAMED(vanishing_neighbour), NAMED(own_thread_stack),
          NAMED(raised_limit))
