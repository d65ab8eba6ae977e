/* Forks and execs the program. */
#include "run/launch.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FEWEST_DESCRIPTORS = 48 /* with less, libevent may end the process, or nothing be tracked */
};

/* Otherwise a socket of ours could take the place of standard error. Returns the first free
 * descriptor, or -1. */
static int fill_standard_descriptors(void)
{
    int fd;
    while ((fd = open("/", O_PATH | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
    return fd;
}

int launch_prepare(struct inheritance *inheritance, struct error *error)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inheritance->blocked);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance->child_action);

    getrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    rlim_t most = inheritance->descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});

    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int first_free = fill_standard_descriptors();
    if (first_free < 0 || (rlim_t)first_free + FEWEST_DESCRIPTORS > most)
        return error_set(error, EMFILE, "too few file descriptors are free (see ulimit -n)");
    return 0;
}

static _Noreturn void become_program(char **command, struct environment *environment,
                                     const struct inheritance *inheritance, int report_fd)
{
    /* The launcher shuts its side once the witness stands by. */
    recv(report_fd, &(char){0}, 1, 0);
    environment_pass_on_pid(environment, getppid(), getpid());
    setrlimit(RLIMIT_NOFILE, &inheritance->descriptors);
    sigaction(SIGCHLD, &inheritance->child_action, NULL);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
    execvpe(command[0], command, environment->entries.items);
    int failure = errno;
    _exit(write(report_fd, &failure, sizeof failure) < 0);
}

static int explain_exec_failure(const char *name, int failure, struct error *error)
{
    if (failure != ENOENT)
        return error_set(error, ENOEXEC, "cannot run %s: %s", name, strerror(failure));
    bool searched = !strchr(name, '/');
    if (searched && access(name, X_OK) == 0)
        return error_set(error, ENOENT, "cannot run %s: it is not on PATH; try ./%s", name, name);
    if (!searched && access(name, F_OK) == 0)
        return error_set(error, ENOENT, "cannot run %s: its interpreter does not exist", name);
    return error_set(error, ENOENT, "cannot run %s: %s", name,
                     searched ? "command not found" : strerror(failure));
}

pid_t launch_program(char **command, struct environment *environment,
                     const struct inheritance *inheritance, struct witness *witness,
                     struct error *error)
{
    int report[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, report) < 0)
        return error_set(error, errno, "cannot start %s: %m", command[0]);
    pid_t pid = fork();
    if (pid == 0) {
        close(report[0]);
        become_program(command, environment, inheritance, report[1]);
    }
    if (pid < 0)
        pid = error_set(error, errno, "cannot start %s: %m", command[0]);
    close(report[1]);
    if (pid > 0)
        *witness = witness_start(command);
    shutdown(report[0], SHUT_WR);

    int failure;
    if (pid > 0 && read(report[0], &failure, sizeof failure) == sizeof failure) {
        waitpid(pid, NULL, 0);
        witness_stop(witness);
        pid = explain_exec_failure(command[0], failure, error);
    }
    close(report[0]);
    return pid;
}

static bool is_same_file(int fd, const struct stat *file)
{
    struct stat own;
    return fstat(fd, &own) == 0 && own.st_dev == file->st_dev && own.st_ino == file->st_ino;
}

void launch_let_go(const char *needed)
{
    struct stat needed_file = {0};
    if (needed)
        stat(strcmp(needed, "-") == 0 ? "/proc/self/fd/1" : needed, &needed_file);
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    /* All of our own are close-on-exec, and none that we inherited can be. */
    for (struct dirent *entry; (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && fd != STDERR_FILENO && fcntl(fd, F_GETFD) == 0 &&
            !is_same_file(fd, &needed_file))
            close(fd);
    }
    closedir(descriptors);
    fill_standard_descriptors();
}

void launch_die_of(int signal_number)
{
    prctl(PR_SET_DUMPABLE, 0);
    signal(signal_number, SIG_DFL);
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, signal_number);
    sigprocmask(SIG_UNBLOCK, &one, NULL);
    kill(getpid(), signal_number);
}
