/* Hooks on syscall and prctl, through which programs and libseccomp install filters. Asking the
 * kernel later is no alternative: the question could itself be fatal. */
#include "preload/confinement.h"

#include "preload/parent.h"
#include "tracker/system.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>
#include <stdatomic.h>

typedef long syscall_function(long number, long a, long b, long c, long d, long e, long f);
typedef int prctl_function(int option, long a, long b, long c, long d);

EXPORTED void hook_syscall(void) __asm__("syscall");
long watch_syscall(long number, long a, long b, long c, long d, long e);
EXPORTED prctl_function hook_prctl __asm__("prctl");

/* For calls that come before our constructor, such as an allocator's, where dlsym is not safe. */
static long early_syscall(long number, long a, long b, long c, long d, long e, long f)
{
    long result = system_call(number, a, b, c, d, e, f);
    if (!system_call_failed(result))
        return result;
    errno = (int)-result;
    return -1;
}

static int early_prctl(int option, long a, long b, long c, long d)
{
    return (int)early_syscall(SYS_prctl, option, a, b, c, d, 0);
}

__attribute__((used)) syscall_function *next_syscall = early_syscall;
static prctl_function *next_prctl = early_prctl;
static atomic_bool confined;

__attribute__((constructor)) static void find_next(void)
{
    next_syscall = dlsym(RTLD_NEXT, "syscall");
    next_prctl = dlsym(RTLD_NEXT, "prctl");
}

bool process_is_confined(void)
{
    return atomic_load_explicit(&confined, memory_order_relaxed);
}

/* Programs probe for seccomp with calls that are bound to fail, such as with a null filter. */
static bool prctl_confines(int option, long mode, long filter)
{
    return option == PR_SET_SECCOMP && ((unsigned)mode == SECCOMP_MODE_STRICT || filter);
}

static bool seccomp_confines(unsigned operation, unsigned flags, long filter)
{
    return (operation == SECCOMP_SET_MODE_STRICT && !flags) ||
           (operation == SECCOMP_SET_MODE_FILTER && filter);
}

__attribute__((used)) long watch_syscall(long number, long a, long b, long c, long d, long e)
{
    if ((int)number == SYS_prctl ? prctl_confines((int)a, b, c)
                                 : seccomp_confines((unsigned)a, (unsigned)b, c))
        confined = true;
    return next_syscall(number, a, b, c, d, e, 0);
}

/* Every other call goes on with the stack and the registers untouched, which C cannot promise.
 * Rust makes each futex call this way, and a clone returns on another stack. */
_Static_assert(SYS_prctl == 157 && SYS_seccomp == 317, "the numbers below");
__attribute__((naked)) void hook_syscall(void)
{
    __asm__("cmp $157, %edi\n"
            "je watch_syscall\n"
            "cmp $317, %edi\n"
            "je watch_syscall\n"
            "jmp *next_syscall(%rip)");
}

int hook_prctl(int option, long a, long b, long c, long d)
{
    if (prctl_confines(option, a, b))
        confined = true;
    return next_prctl(option, a, b, c, d);
}
