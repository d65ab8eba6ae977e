/* Programs that restrict themselves, and then allocate. */
#include "scenario.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static SITE void new_site(int blocks)
{
    while (blocks--)
        CHECK(keep(malloc(1000)));
}

#define ALLOW(name)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1),                                         \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static void confine(struct sock_filter *filter, size_t size)
{
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                &(struct sock_fprog){(unsigned short)(size / sizeof *filter), filter}) == 0);
}

#define CONFINE_TO(...)                                                                            \
    struct sock_filter filter[] = {                                                                \
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)), ALLOW(exit_group),  \
        ALLOW(getrandom), __VA_ARGS__, BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS)};       \
    confine(filter, sizeof filter)

static void only_brk(void)
{
    CONFINE_TO(ALLOW(brk));
    new_site(100);
}

static void only_malloc_calls(void)
{
    CONFINE_TO(ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), ALLOW(madvise));
    new_site(100000);
}

static void locked(void)
{
    /* Root is exempt from the limit. */
    CHECK(geteuid() != 0 || setuid(65534) == 0);
    CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
    new_site(100);
}

/* Fills more of an allowance of 8 MiB than the ledger would leave. */
static void locked_while_growing(void)
{
    locked();
    new_site(4000);
}

static void plenty(void)
{
    new_site((int)strtol(scenario_arguments[0], NULL, 10));
}

static SITE void tiny_blocks(void)
{
    for (long count = strtol(scenario_arguments[0], NULL, 10); count > 0; count--)
        CHECK(keep(malloc(8)));
}

SCENARIOS(NAMED(only_brk), NAMED(only_malloc_calls), NAMED(locked), NAMED(locked_while_growing),
          NAMED(plenty), NAMED(tiny_blocks))
