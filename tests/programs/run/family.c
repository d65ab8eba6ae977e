/* Starts other processes and programs in every way there is. */
#include "scenario.h"

#include <fcntl.h>
#include <pthread.h>
#include <spawn.h>

static pid_t start_by_vfork(char **command)
{
    pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
    if (child == 0) {
        execv(command[0], command);
        _exit(0);
    }
    return child;
}

/* Runs `PROGRAM allocate SIZE` in five ways, three times over, among attempts that fail. */
static void spawn(char **arguments)
{
    char *missing[] = {"/no/such/program", NULL};
    char *command[] = {arguments[0], "allocate", "5000", NULL};
    char line[4200];
    snprintf(line, sizeof line, "'%s' allocate 5000", arguments[0]);
    keep(1000);
    for (int round = 0; round < 3; round++) {
        pid_t child;
        await_success(start_by_vfork(missing));
        await_success(start_by_vfork(command));
        CHECK(posix_spawn(&child, missing[0], NULL, NULL, missing, environ) == ENOENT);
        CHECK(posix_spawn(&child, command[0], NULL, NULL, command, environ) == 0);
        await_success(child);
        CHECK(posix_spawnp(NULL, command[0], NULL, NULL, command, environ) == 0 && wait(NULL) > 0);
        CHECK(system(line) == 0);
        FILE *pipe = popen(line, "r");
        CHECK(pipe && pclose(pipe) == 0);
    }
    keep(20000);
}

static void daemonise(char **arguments)
{
    (void)arguments;
    if (fork() != 0)
        exit(0);
    CHECK(setsid() > 0);
    if (fork() != 0)
        _exit(0);
    CHECK(chdir("/") == 0);
    keep(3000);
    say_pid();
    await_end_of_input();
    keep_in_child(4000);
    CHECK(system("echo still alive") == 0);
}

static void close_everything(char **arguments)
{
    keep(1000);
    close_range(0, ~0U, 0);
    for (int fd = 0; fd < 8; fd++)
        CHECK(open(arguments[0], O_WRONLY | O_CREAT | O_APPEND, 0600) == fd);
    keep(2000);
    pid_t child = fork();
    keep(4000);
    CHECK(open("/dev/null", O_RDONLY) == 8);
    for (int fd = 0; fd < 8; fd++)
        CHECK(write(fd, "x", 1) == 1);
    if (child)
        await_success(child);
}

/* Calls the function named by the first argument on `PROGRAM allocate 5000`. */
static void *exec_by(void *context)
{
    char **arguments = context;
    const char *way = arguments[0], *path = arguments[1];
    char *command[] = {arguments[1], "allocate", "5000", NULL};
    pid_t child;
    if (strcmp(way, "execv") == 0)
        execv(path, command);
    else if (strcmp(way, "execve") == 0)
        execve(path, command, environ);
    else if (strcmp(way, "execvp") == 0)
        execvp(path, command);
    else if (strcmp(way, "execvpe") == 0)
        execvpe(path, command, environ);
    else if (strcmp(way, "execl") == 0)
        execl(path, path, command[1], command[2], NULL);
    else if (strcmp(way, "execlp") == 0)
        execlp(path, path, command[1], command[2], NULL);
    else if (strcmp(way, "execle") == 0)
        execle(path, path, command[1], command[2], NULL, environ);
    else if (strcmp(way, "execveat") == 0)
        execveat(open("/", O_PATH | O_CLOEXEC), path + 1, command, environ, 0);
    else if (strcmp(way, "fexecve") == 0)
        fexecve(open(path, O_RDONLY | O_CLOEXEC), command, environ);
    else if (strcmp(way, "vfork") == 0)
        await_success(start_by_vfork(command));
    else if (posix_spawnp(&child, path, NULL, NULL, command, environ) == 0)
        await_success(child);
    return NULL;
}

static void exec_in_one_way(char **arguments)
{
    keep(1000);
    if (arguments[2])
        unsetenv("LD_PRELOAD");
    exec_by(arguments);
}

static void exec_from_thread(char **arguments)
{
    keep(1000);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, exec_by, arguments) == 0);
    pthread_join(thread, NULL);
    exit(1);
}

static void fail_to_exec(char **arguments)
{
    char *empty[] = {NULL};
    keep(1000);
    int free_fd = dup(STDIN_FILENO);
    close(free_fd);
    CHECK(execve("/no/such/program", arguments, environ) < 0 && errno == ENOENT);
    CHECK(execve("/no/such/program", arguments, empty) < 0 && errno == ENOENT);
    CHECK(execve("/etc/passwd", arguments, empty) < 0 && errno == EACCES);
    CHECK(execlp("no-such-program", "name", NULL) < 0 && errno == ENOENT);
    CHECK(dup(STDIN_FILENO) == free_fd);
    keep(2000);
}

/* One after another; the one in the middle has the largest heap. */
static void fork_many(char **arguments)
{
    long count = number(arguments[0]);
    for (long i = 0; i < count; i++)
        keep_in_child(i == count / 2 ? 900000 : 1000);
}

/* All alive at once, until the input ends. */
static void fork_crowd(char **arguments)
{
    for (long i = 0; i < number(arguments[0]); i++) {
        if (fork() == 0) {
            keep(1000);
            say(".");
            await_end_of_input();
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
}

/* Leaves the process with as many free descriptors as the argument says. */
static void fork_without_descriptors(char **arguments)
{
    keep(1000);
    int last = -1;
    for (int fd; (fd = dup(STDIN_FILENO)) >= 0;)
        last = fd;
    for (long i = 0; i < number(arguments[0]); i++)
        close(last--);
    keep_in_child(4000);
}

int main(int count, char **arguments)
{
    (void)count;
    static const struct scenario scenarios[] = {
        {"spawn", spawn},
        {"daemonise", daemonise},
        {"close-everything", close_everything},
        {"exec", exec_in_one_way},
        {"exec-from-thread", exec_from_thread},
        {"fail-to-exec", fail_to_exec},
        {"fork-many", fork_many},
        {"fork-crowd", fork_crowd},
        {"fork-without-descriptors", fork_without_descriptors},
        {0},
    };
    return act_out(scenarios, arguments);
}
