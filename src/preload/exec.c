/* Hooks on exec, posix_spawn, system and popen. A new image normally attaches by itself. These
 * tell the launcher of one that will not, and keep the preload away from a loader that would
 * complain of it. They may run in a vfork child, so they allocate nothing and change no state. */
#include "preload/confinement.h"
#include "preload/ending.h"
#include "preload/image.h"
#include "preload/parent.h"
#include "tracker/system.h"

#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <paths.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PRELOAD_PREFIX "LD_PRELOAD="

enum route {
    EXECVE,
    EXECV,
    EXECVPE,
    EXECVP,
    EXECVEAT,
    FEXECVE,
    SPAWN,
    SPAWNP,
    SYSTEM,
    POPEN,
    ROUTES
};

static struct {
    const char *name;
    void *next;
} routes[ROUTES] = {
    [EXECVE] = {.name = "execve"},     [EXECV] = {.name = "execv"},
    [EXECVPE] = {.name = "execvpe"},   [EXECVP] = {.name = "execvp"},
    [EXECVEAT] = {.name = "execveat"}, [FEXECVE] = {.name = "fexecve"},
    [SPAWN] = {.name = "posix_spawn"}, [SPAWNP] = {.name = "posix_spawnp"},
    [SYSTEM] = {.name = "system"},     [POPEN] = {.name = "popen"},
};

struct call {
    enum route route;
    const char *path;
    char *const *arguments;
    char *const *environment;
    int fd, flags; /* EXECVEAT and FEXECVE */
    pid_t *child;  /* this and the rest: SPAWN and SPAWNP */
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

/* Early, because dlsym is not safe after fork or vfork. */
__attribute__((constructor)) static void find_routes(void)
{
    for (int route = 0; route < ROUTES; route++)
        routes[route].next = dlsym(RTLD_NEXT, routes[route].name);
}

#define NEXT(function, route) ((__typeof__(&(function)))routes[route].next)

static int forward(const struct call *call)
{
    bool own_environment = call->environment == environ;
    switch (call->route) {
    case EXECV:
        if (own_environment)
            return NEXT(execv, EXECV)(call->path, call->arguments);
        /* fall through */
    case EXECVE:
        return NEXT(execve, EXECVE)(call->path, call->arguments, call->environment);
    case EXECVP:
        if (own_environment)
            return NEXT(execvp, EXECVP)(call->path, call->arguments);
        /* fall through */
    case EXECVPE:
        return NEXT(execvpe, EXECVPE)(call->path, call->arguments, call->environment);
    case EXECVEAT:
        return NEXT(execveat, EXECVEAT)(call->fd, call->path, call->arguments, call->environment,
                                        call->flags);
    case FEXECVE:
        return NEXT(fexecve, FEXECVE)(call->fd, call->arguments, call->environment);
    default:
        return NEXT(posix_spawn, call->route)(call->child, call->path, call->actions,
                                              call->attributes, call->arguments, call->environment);
    }
}

/* Where the preload is named in an environment. */
struct mention {
    char *const *entry;
    const char *start, *end;
};

static bool find_preload(char *const *environment, struct mention *mention)
{
    mention->entry = environment_entry(environment, PRELOAD_PREFIX);
    const char *name = mention->entry ? strstr(*mention->entry, PRELOAD_FILE) : NULL;
    if (!name)
        return false;
    const char *list = *mention->entry + strlen(PRELOAD_PREFIX);
    mention->end = name + strlen(PRELOAD_FILE);
    for (mention->start = name; mention->start > list && !strchr(": ", mention->start[-1]);)
        mention->start--;
    return true;
}

static bool can_read(const struct mention *mention)
{
    size_t length = (size_t)(mention->end - mention->start);
    char *path = memcpy(alloca(length + 1), mention->start, length);
    path[length] = '\0';
    return system_call(SYS_faccessat, AT_FDCWD, path, R_OK) == 0;
}

static enum obstacle descriptor_obstacle(int fd)
{
    char path[] = "/proc/self/fd/0000000000";
    char *digits = strchr(path, '0');
    for (int rest = fd / 10; rest > 0; rest /= 10)
        digits++;
    digits[1] = '\0';
    for (; fd > 0; fd /= 10)
        *digits-- = (char)('0' + fd % 10);
    return image_obstacle(AT_FDCWD, path);
}

static enum obstacle program_obstacle(const struct call *call)
{
    if (call->route == EXECVP || call->route == EXECVPE || call->route == SPAWNP) {
        char *const *path = environment_entry(environ, "PATH=");
        return image_obstacle_on_path(call->path, path ? *path + strlen("PATH=") : NULL);
    }
    if (call->route != EXECVEAT && call->route != FEXECVE)
        return image_obstacle(AT_FDCWD, call->path);
    return *call->path ? image_obstacle(call->fd, call->path) : descriptor_obstacle(call->fd);
}

static struct notice notice_of(const struct call *call, enum notice_kind kind,
                               enum obstacle obstacle)
{
    struct notice notice = {.kind = kind, .obstacle = obstacle};
    bool unnamed = !*call->path && call->arguments && call->arguments[0];
    notice_set_name(&notice, unnamed ? call->arguments[0] : call->path);
    return notice;
}

static void tell_of_child(const struct call *call, enum obstacle obstacle, pid_t child)
{
    struct notice notice = notice_of(call, NOTICE_SPAWN, obstacle);
    notice.value = child;
    int connection = parent_notify(&notice);
    if (connection >= 0)
        system_call(SYS_close, connection);
}

static int spawn_and_tell(struct call call, enum obstacle obstacle)
{
    pid_t child = 0;
    call.child = call.child ? call.child : &child;
    int failure = forward(&call);
    /* A mere doubt will not do here: the child may have attached and ended before we speak. */
    if (!failure && obstacle && obstacle != OBSTACLE_UNREADABLE)
        tell_of_child(&call, obstacle, *call.child);
    return failure;
}

static int tell_and_exec(const struct call *call, enum obstacle obstacle)
{
    bool report_end =
        parent_wants(ATTACH_REPORT_END) && !parent_knows_us_as_forked() && parent_has_our_ledger();
    if (!obstacle && !report_end)
        return forward(call);
    struct notice notice = notice_of(call, NOTICE_EXEC, obstacle);
    notice.peak_rss_bytes = report_end ? own_peak_rss() : 0;
    int connection = parent_notify(&notice);
    int result = forward(call);
    if (connection >= 0) {
        notice.kind = NOTICE_EXEC_FAILED;
        parent_send(connection, &notice, -1);
        system_call(SYS_close, connection);
    }
    return result;
}

static int tell_and_forward(const struct call *call, enum obstacle obstacle)
{
    return call->route == SPAWN || call->route == SPAWNP ? spawn_and_tell(*call, obstacle)
                                                         : tell_and_exec(call, obstacle);
}

static int forward_without_preload(struct call call, const struct mention *mention,
                                   enum obstacle obstacle)
{
    size_t count = 0;
    while (call.environment[count++])
        continue;
    char **environment = alloca(count * sizeof *environment);
    memcpy(environment, call.environment, count * sizeof *environment);

    const char *entry = *mention->entry;
    char *shorter = alloca(strlen(entry) + 1);
    const char *rest = mention->end + (*mention->end != '\0');
    memcpy(mempcpy(shorter, entry, (size_t)(mention->start - entry)), rest, strlen(rest) + 1);
    environment[mention->entry - call.environment] = shorter;
    call.environment = environment;
    return tell_and_forward(&call, obstacle);
}

static bool should_tell(void)
{
    if (!routes[ROUTES - 1].next)
        find_routes();
    return parent_wants(0) && !process_is_confined();
}

static enum obstacle call_obstacle(const struct call *call, struct mention *mention)
{
    if (!find_preload(call->environment, mention))
        return OBSTACLE_ENVIRONMENT;
    enum obstacle obstacle =
        can_read(mention) ? program_obstacle(call) : OBSTACLE_PRELOAD_OUT_OF_REACH;
    if (obstacle_upsets_loader(obstacle))
        return obstacle;
    return environment_entry(call->environment, ATTACH_VARIABLE "=") ? obstacle
                                                                     : OBSTACLE_ENVIRONMENT;
}

static int perform(struct call call)
{
    if (!should_tell() || !call.path)
        return forward(&call);
    struct mention mention;
    enum obstacle obstacle = call_obstacle(&call, &mention);
    return obstacle_upsets_loader(obstacle) ? forward_without_preload(call, &mention, obstacle)
                                            : tell_and_forward(&call, obstacle);
}

/* libc starts the shell past our hooks, and keeps its pid to itself. Not inlined, so that the
 * callers can end in a jump and stay out of the stacks of libc's allocations. */
__attribute__((noinline)) static void tell_of_shell(const char *command)
{
    if (!should_tell() || !command)
        return;
    struct call call = {SYSTEM, _PATH_BSHELL, .environment = environ};
    enum obstacle obstacle = call_obstacle(&call, &(struct mention){0});
    if (obstacle && obstacle != OBSTACLE_UNREADABLE)
        tell_of_child(&call, obstacle, 0);
}

/* For the forms that list their arguments. With EXECVE, the environment follows them. */
static int perform_listed(enum route route, const char *path, const char *first, va_list list)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, list);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);

    char **arguments = alloca(count * sizeof *arguments);
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(list, char *);
    char **environment = route == EXECVE ? va_arg(list, char **) : environ;
    return perform((struct call){route, path, arguments, .environment = environment});
}

#define DEFINE_LISTED(name, route)                                                                 \
    EXPORTED int name(const char *path, const char *first, ...)                                    \
    {                                                                                              \
        va_list list;                                                                              \
        va_start(list, first);                                                                     \
        int result = perform_listed(route, path, first, list);                                     \
        va_end(list);                                                                              \
        return result;                                                                             \
    }

DEFINE_LISTED(execl, EXECV)
DEFINE_LISTED(execlp, EXECVP)
DEFINE_LISTED(execle, EXECVE)

EXPORTED int execve(const char *path, char *const arguments[], char *const environment[])
{
    return perform((struct call){EXECVE, path, arguments, .environment = environment});
}

EXPORTED int execv(const char *path, char *const arguments[])
{
    return perform((struct call){EXECV, path, arguments, .environment = environ});
}

EXPORTED int execvpe(const char *name, char *const arguments[], char *const environment[])
{
    return perform((struct call){EXECVPE, name, arguments, .environment = environment});
}

EXPORTED int execvp(const char *name, char *const arguments[])
{
    return perform((struct call){EXECVP, name, arguments, .environment = environ});
}

EXPORTED int execveat(int folder, const char *path, char *const arguments[],
                      char *const environment[], int flags)
{
    return perform((struct call){EXECVEAT, path, arguments, environment, folder, .flags = flags});
}

EXPORTED int fexecve(int fd, char *const arguments[], char *const environment[])
{
    return perform((struct call){FEXECVE, "", arguments, environment, .fd = fd});
}

#define DEFINE_SPAWN(name, route)                                                                  \
    EXPORTED int name(pid_t *child, const char *path, const posix_spawn_file_actions_t *actions,   \
                      const posix_spawnattr_t *attributes, char *const arguments[],                \
                      char *const environment[])                                                   \
    {                                                                                              \
        return perform((struct call){route, path, arguments, environment, .child = child,          \
                                     .actions = actions, .attributes = attributes});               \
    }

DEFINE_SPAWN(posix_spawn, SPAWN)
DEFINE_SPAWN(posix_spawnp, SPAWNP)

EXPORTED int system(const char *command)
{
    tell_of_shell(command);
    return NEXT(system, SYSTEM)(command);
}

EXPORTED FILE *popen(const char *command, const char *modes)
{
    tell_of_shell(command);
    return NEXT(popen, POPEN)(command, modes);
}

/* AddressSanitizer's runtime otherwise ends a program in which it is not the first library. */
const char *__asan_default_options(void);
EXPORTED const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
