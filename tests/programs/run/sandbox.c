/* Confines itself by the steps that its arguments name, then forks and allocates. */
#include "scenario.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static void write_file(const char *path, const char *format, unsigned value)
{
    char text[64];
    int fd = open(path, O_WRONLY), size = snprintf(text, sizeof text, format, value);
    CHECK(write(fd, text, size) == size);
    close(fd);
}

/* The kernel refuses this to a process with more than one thread. */
static void enter_user_namespace(void)
{
    unsigned uid = geteuid(), gid = getegid();
    CHECK(unshare(CLONE_NEWUSER) == 0);
    write_file("/proc/self/uid_map", "7 %u 1", uid);
    write_file("/proc/self/setgroups", "deny", 0);
    write_file("/proc/self/gid_map", "7 %u 1", gid);
}

/* From here on, any call but exit_group kills the process. */
static void forbid_everything(int by_prctl)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK((by_prctl ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter)
                    : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter)) == 0);
    exit(0);
}

/* As libseccomp and systemd do. */
static void probe_for_seccomp(void)
{
    unsigned action = SECCOMP_RET_ALLOW;
    CHECK(syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0 && errno == EINVAL);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0 && errno == EFAULT);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) < 0 && errno == EFAULT);
}

static void take_step(const char *step)
{
    if (strcmp(step, "user") == 0)
        enter_user_namespace();
    else if (strcmp(step, "unmapped-user") == 0)
        CHECK(unshare(CLONE_NEWUSER) == 0);
    else if (strcmp(step, "network") == 0)
        CHECK(unshare(CLONE_NEWNET) == 0);
    else if (strcmp(step, "pid") == 0)
        CHECK(unshare(CLONE_NEWPID) == 0);
    else if (strcmp(step, "mount") == 0)
        CHECK(unshare(CLONE_NEWNS) == 0);
    else if (strcmp(step, "chroot") == 0)
        CHECK(chroot("jail") == 0 && chdir("/") == 0);
    else if (strcmp(step, "nobody") == 0)
        CHECK(setgid(65534) == 0 && setuid(65534) == 0);
    else if (strcmp(step, "probe") == 0)
        probe_for_seccomp();
    else
        forbid_everything(strcmp(step, "seccomp-by-prctl") == 0);
}

int main(int count, char **arguments)
{
    keep(1000);
    int step = 1;
    if (count > 1 && strcmp(arguments[step], "fork") == 0) {
        pid_t child = fork();
        if (child) {
            await_success(child);
            return 0;
        }
        keep(1000);
        step++;
    }
    for (; step < count; step++)
        take_step(arguments[step]);
    keep(2000);
    keep_in_child(4000);
    return 0;
}
