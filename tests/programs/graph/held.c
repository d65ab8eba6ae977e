/* Blocks whose only pointer is somewhere unusual. None is a leak, except for one of 77 bytes that
 * shows the scan to have happened. */
#include "scenario.h"

#include <dlfcn.h>
#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>

// NOLINTBEGIN(clang-analyzer-unix.Malloc): the pointers are kept where it cannot see them

enum {
    PAGE = 4096,
    STACK_BYTES = 256 << 10,
};

static void *volatile kept;
static __thread void *volatile thread_local_pointer;
static atomic_int ready;
static uintptr_t disguised;
static ucontext_t main_context, fiber_context;

APART static void *new_block(void)
{
    return use(calloc(1, 1000));
}

static void disguise_new_block(void)
{
    disguised = ~(uintptr_t)new_block();
}

static void start_thread(void *(*work)(void *), const pthread_attr_t *attributes)
{
    pthread_t thread;
    ready = 0;
    check(pthread_create(&thread, attributes, work, NULL) == 0);
    while (!ready)
        sched_yield();
}

static void *rest(void)
{
    ready = 1;
    pause();
    return NULL;
}

static void keep_in_thread_storage(void)
{
    pthread_key_t key;
    for (int i = 0; i < 40; i++) /* the later keys' values are in blocks of libc's own */
        check(pthread_key_create(&key, NULL) == 0 && pthread_setspecific(key, new_block()) == 0);
    thread_local_pointer = new_block();
    void (*plugin_keep)(void *) = dlsym(dlopen(getenv("PLUGIN"), RTLD_NOW), "plugin_keep");
    plugin_keep(new_block());
}

static void *work_with_thread_storage(void *unused)
{
    call_deep(keep_in_thread_storage);
    return unused ? NULL : rest();
}

static void thread_storage(void)
{
    keep_in_thread_storage();
    start_thread(work_with_thread_storage, NULL);
}

#define SPIN_HOLDING(name, place)                                                                  \
    static void *name(void *unused)                                                                \
    {                                                                                              \
        call_deep(disguise_new_block);                                                             \
        __asm__ volatile("mov %1, %%rax; not %%rax; movq %%rax, " place "; xor %%eax, %%eax;"      \
                         "movl $1, %0; 0: mov $24, %%eax; syscall; jmp 0b" /* sched_yield */       \
                         : "=m"(ready)                                                             \
                         : "m"(disguised)                                                          \
                         : "rax", "r12", "xmm9");                                                  \
        return unused;                                                                             \
    }
SPIN_HOLDING(hold_in_register, "%%r12")
SPIN_HOLDING(hold_in_vector, "%%xmm9")
SPIN_HOLDING(hold_in_red_zone, "-120(%%rsp)")

static void registers(void)
{
    start_thread(hold_in_register, NULL);
    start_thread(hold_in_vector, NULL);
    start_thread(hold_in_red_zone, NULL);
}

static void **map_holding(size_t size, int flags, int fd, int protection)
{
    void **memory = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    check(memory != MAP_FAILED);
    memory[size / sizeof *memory / 2] = new_block();
    check(mprotect(memory, size, protection) == 0);
    return memory;
}

static void mappings(void)
{
    int fd = memfd_create("held", 0), both = PROT_READ | PROT_WRITE;
    check(ftruncate(fd, 4 * PAGE) == 0);
    map_holding(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1, both);
    map_holding(8 << 20, MAP_PRIVATE | MAP_ANONYMOUS, -1, both);
    map_holding(PAGE, MAP_SHARED | MAP_ANONYMOUS, -1, both);
    map_holding(PAGE, MAP_SHARED, fd, both);
    map_holding(2 * PAGE, MAP_PRIVATE, fd, both);
    map_holding(6 * PAGE, MAP_SHARED, fd, both); /* touching its last pages would raise SIGBUS */
}

static void unreadable(void)
{
    map_holding(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_READ);
    map_holding(PAGE, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_NONE);
    map_holding(PAGE, MAP_SHARED | MAP_ANONYMOUS, -1, PROT_NONE);
    void **block = kept = aligned_alloc(PAGE, 3 * PAGE);
    for (size_t page = 0; page < 3; page++)
        block[page * PAGE / sizeof *block] = new_block();
    check(mprotect((char *)block + PAGE, PAGE, PROT_NONE) == 0);
}

static void untouched(void)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    check(mmap(NULL, (size_t)16 << 40, PROT_NONE, flags, -1, 0) != MAP_FAILED);
    map_holding((size_t)16 << 30, flags, -1, PROT_READ | PROT_WRITE);
    void **block = kept = malloc((size_t)3 << 30);
    block[300 << 20] = new_block();
}

static void program_break(void)
{
    void **memory = sbrk(PAGE);
    memory[100] = new_block();
}

static void beyond_requested_size(void)
{
    void **block = kept = calloc(1, 9);
    block[malloc_usable_size(block) / sizeof *block - 1] = new_block();
}

/* Many pieces' worth of blocks, in which every word is the only pointer to another. */
static void dense(void)
{
    for (size_t i = 0; i < 20000; i++) {
        size_t words = 1 + i % 23;
        void **block = calloc(1, words * sizeof *block + i % 7);
        for (size_t word = 1; word < words; word++)
            block[word] = calloc(1, 1 + (i + word) % 5);
        block[0] = kept;
        kept = block;
    }
}

static void park(void)
{
    void *volatile held = new_block();
    swapcontext(&fiber_context, &main_context);
    use(held);
}

static void run_fiber(void (*body)(void), void *stack)
{
    getcontext(&fiber_context);
    fiber_context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&fiber_context, body, 0);
    swapcontext(&main_context, &fiber_context);
}

static void stay_on_fiber(void)
{
    void *volatile held = new_block();
    rest();
    use(held);
}

APART static void hold_and_switch(void *stack)
{
    void *volatile held = new_block();
    run_fiber(stay_on_fiber, stack);
    use(held);
}

static void *work_on_block_fiber(void *unused)
{
    hold_and_switch(malloc(STACK_BYTES));
    return unused;
}

/* The parked frames lie below the stack pointer, in the same stack. */
static void *work_on_nested_fiber(void *unused)
{
    char stack[STACK_BYTES];
    hold_and_switch(use(stack));
    use(stack);
    return unused;
}

static void fibers(void)
{
    run_fiber(park, kept = malloc(STACK_BYTES));
    run_fiber(park, map_holding(STACK_BYTES, MAP_PRIVATE | MAP_ANONYMOUS, -1, PROT_WRITE));
    start_thread(work_on_block_fiber, NULL);
    start_thread(work_on_nested_fiber, NULL);
}

static void hold_in_handler(int signal_number)
{
    (void)signal_number;
    stay_on_fiber();
}

APART static void hold_and_raise(void)
{
    void *volatile held = new_block();
    raise(SIGUSR1);
    use(held);
}

static void *work_on_nested_signal_stack(void *unused)
{
    char stack[STACK_BYTES];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = hold_in_handler, .sa_flags = SA_ONSTACK},
              NULL);
    call_deep(hold_and_raise);
    return unused;
}

static void signal_stack(void)
{
    start_thread(work_on_nested_signal_stack, NULL);
}

static void *work_and_stay(void *unused)
{
    stay_on_fiber();
    return unused;
}

static void *return_block(void *unused)
{
    void *block = new_block();
    ready = 1;
    return unused ?: block;
}

static void threads(void)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setguardsize(&attributes, 0);
    start_thread(work_and_stay, &attributes);
    start_thread(work_and_stay, &attributes);
    pthread_attr_setstack(&attributes, malloc(STACK_BYTES), STACK_BYTES);
    start_thread(work_and_stay, &attributes);
    start_thread(return_block, NULL); /* never joined */
}

static void *free_argument(void *block)
{
    free(block);
    return NULL;
}

static void *keep_starting_threads(void *unused)
{
    for (ready = 1; !unused;) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, free_argument, new_block()) == 0)
            pthread_join(thread, NULL);
    }
    return NULL;
}

static void *keep_reallocating(void *unused)
{
    enum {
        COUNT = 2000
    };
    void **table = calloc(COUNT, sizeof *table), *obstacle = NULL;
    for (size_t i = 0; i < COUNT; i++)
        table[i] = calloc(1, 16);
    ready = 1;
    for (size_t round = 0; !unused; round++) {
        table = use(realloc(table, (COUNT << round % 6) * sizeof *table));
        free(obstacle);
        obstacle = use(malloc(20000));
    }
    return NULL;
}

static void churn(void)
{
    start_thread(keep_starting_threads, NULL);
    start_thread(keep_reallocating, NULL);
}

static void *extend_list(void *unused)
{
    void **last = kept;
    while (*last)
        last = *last;
    for (int i = 0; i < 100; i++)
        last = *last = calloc(1, i % 10 ? 40 : 200000);
    return unused;
}

/* The child goes on with the scenario. */
static void forked(void)
{
    kept = calloc(1, 40);
    run_thread(extend_list);
    extend_list(NULL);
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
    extend_list(NULL);
    run_thread(extend_list);
}

static void leak_one(void)
{
    use(calloc(1, 77));
}

static void *finish_without_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    call_deep(leak_one);
    wait_for_scan();
    exit(0);
}

static void by_the_kernel(void)
{
    struct epoll_event event = {EPOLLIN, {.ptr = calloc(1, 80)}};
    check(epoll_ctl(epoll_create1(0), EPOLL_CTL_ADD, eventfd(0, 0), &event) == 0);
    struct sigevent expiry = {.sigev_signo = SIGALRM, .sigev_value.sival_ptr = calloc(1, 90)};
    timer_t timer;
    check(timer_create(CLOCK_MONOTONIC, &expiry, &timer) == 0);
}

// NOLINTEND(clang-analyzer-unix.Malloc)

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"thread_storage", thread_storage},
        {"registers", registers},
        {"mappings", mappings},
        {"unreadable", unreadable},
        {"untouched", untouched},
        {"program_break", program_break},
        {"beyond_requested_size", beyond_requested_size},
        {"dense", dense},
        {"fibers", fibers},
        {"signal_stack", signal_stack},
        {"threads", threads},
        {"by_the_kernel", by_the_kernel},
        {"churn", churn},
        {"forked", forked},
    };
    if (strcmp(argv[1], "without_main") == 0) {
        pthread_t thread;
        check(pthread_create(&thread, NULL, finish_without_main, (void *)pthread_self()) == 0);
        pthread_exit(NULL);
    }
    play_scenario(scenarios, 2, argv);
    call_deep(leak_one);
    if (argc > 2)
        wait_for_scan();
    return 0;
}
