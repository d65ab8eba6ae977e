/* Puts the parts of a run together, in order, and takes them apart again. */
#include "run/run.h"

#include "preload/image.h"
#include "run/family.h"
#include "run/launch.h"
#include "run/saving.h"
#include "server/http.h"

struct run {
    struct family_parts parts;
    struct inheritance inheritance;
    enum obstacle obstacle; /* of the program */
    struct environment environment;
    struct witness witness;
    struct saving *saving;
    struct family *family;
    struct supervisor *supervisor;
    struct http_server *http;
};

static void on_log(void *context, const char *line)
{
    ((struct run *)context)->parts.options->say("%s", line);
}

static void on_first_client(void *context)
{
    family_release_program(((struct run *)context)->family);
}

static void on_reaped(void *context, pid_t pid, const struct ending *ending)
{
    family_reaped(((struct run *)context)->family, pid, ending);
}

/* Even a quiet run has to say which port it picked. */
static bool should_announce(const struct run_options *options, const char *address)
{
    struct address asked;
    return !options->quiet || (address_parse(address, &asked, NULL) == 0 && !asked.v4.sin_port);
}

static int open_ports(struct run *run, struct error *error)
{
    const struct run_options *options = run->parts.options;
    struct address bound;
    int result = 0;
    if (options->listen)
        result = server_listen(run->parts.server, options->listen, &options->access, &bound, error);
    if (result == 0 && options->http)
        result = http_server_new(
            run->parts.base, server_worker(run->parts.server), options->http, &options->access,
            &(struct http_source){archive_snapshot, run->parts.archive}, &run->http, error);
    if (result < 0)
        return result;
    if (options->listen && should_announce(options, options->listen))
        options->say("listening on %s", address_format(&bound).text);
    if (options->http && should_announce(options, options->http))
        options->say("serving http://%s/", address_format(http_server_address(run->http)).text);
    return 0;
}

static int open_parts(struct run *run, struct error *error)
{
    struct family_parts *parts = &run->parts;
    if (!(parts->base = event_base_new()) || !(parts->symbols = symbols_new()))
        return error_no_memory(error);
    struct server_callbacks callbacks = {on_log, on_first_client, .context = run};
    int result = server_new(parts->base, &callbacks, &parts->server, error);
    if (result < 0)
        return result;
    parts->archive = archive_new(parts->options, parts->symbols, server_worker(parts->server));
    if (!parts->archive)
        return error_no_memory(error);
    return family_new(parts, run->inheritance.descriptors.rlim_cur, &run->family, error);
}

/* Whatever can go wrong does so here, before the program has started. */
static int prepare(struct run *run, struct error *error)
{
    const struct run_options *options = run->parts.options;
    int result = launch_prepare(&run->inheritance, error);
    if (result == 0 && !options->no_save)
        result = saving_new(options, &run->saving, error);
    if (result == 0)
        result = open_parts(run, error);
    if (result == 0)
        result = supervisor_new(run->parts.base, options, on_reaped, run, &run->supervisor, error);
    if (result < 0)
        return result;
    run->obstacle = image_obstacle_on_path(options->command[0], getenv("PATH"));
    const char *address =
        obstacle_upsets_loader(run->obstacle) ? NULL : family_address(run->family);
    result = environment_build(&run->environment, address, error);
    return result < 0 ? result : open_ports(run, error);
}

static void watch(struct run *run, pid_t pid)
{
    const struct family_parts *parts = &run->parts;
    launch_let_go(parts->options->output);
    supervisor_set_program(run->supervisor, pid, run->witness);
    family_add_program(run->family, pid, run->obstacle);
    struct error error;
    if (run->saving && saving_start(run->saving, pid, parts->base, server_worker(parts->server),
                                    parts->archive, &error) < 0)
        parts->options->say("%s", error.text);
    if (parts->options->wait && !parts->options->quiet && !run->obstacle)
        parts->options->say("%s (pid %d) is waiting for a client", parts->options->command[0], pid);
    event_base_dispatch(parts->base);
}

/* Afterwards the archive is complete, and ours alone. */
static void stop_serving(struct run *run)
{
    if (run->http)
        http_server_free(run->http);
    family_free(run->family);
    if (run->parts.server)
        server_free(run->parts.server);
}

static void close_parts(struct run *run)
{
    supervisor_free(run->supervisor);
    saving_free(run->saving);
    environment_free(&run->environment);
    archive_free(run->parts.archive);
    if (run->parts.symbols)
        symbols_free(run->parts.symbols);
    if (run->parts.base)
        event_base_free(run->parts.base);
}

static bool save(struct run *run, const struct profile *profile, char path[PATH_MAX])
{
    struct error error;
    if (saving_finish(run->saving, profile, path, &error) == 0)
        return true;
    if (*path)
        run->parts.options->say("%s; saved the profile as %s instead", error.text, path);
    else
        run->parts.options->say("%s; the profile was not saved", error.text);
    return false;
}

/* Returns the exit status for a program that succeeded. With no process tracked there is no
 * profile, since other tools would show an empty one as a heap of 0 bytes. */
static int conclude(struct run *run, run_summary *summarise)
{
    const struct run_options *options = run->parts.options;
    bool saved = true;
    if (archive_verdict(run->parts.archive)->tracked && (run->saving || !options->quiet)) {
        const struct profile *profile = archive_profile(run->parts.archive);
        char path[PATH_MAX] = "";
        saved = !run->saving || save(run, profile, path);
        if (!options->quiet && !profile->failed)
            summarise(profile, *path ? path : NULL);
    }
    int status = verdict_announce(archive_verdict(run->parts.archive), options);
    return status == EXIT_SUCCESS && !saved ? EXIT_RUN_FAILED : status;
}

static int launch(struct run *run, pid_t *pid)
{
    const struct run_options *options = run->parts.options;
    struct error error;
    int status = EXIT_RUN_FAILED;
    if (prepare(run, &error) == 0) {
        *pid = launch_program(options->command, &run->environment, &run->inheritance, &run->witness,
                              &error);
        if (*pid > 0)
            return EXIT_SUCCESS;
        status = *pid == -ENOENT ? EXIT_NOT_FOUND : *pid == -ENOEXEC ? EXIT_CANNOT_EXECUTE : status;
    }
    options->say("%s", error.text);
    return status;
}

int run_program(const struct run_options *options, run_summary *summarise)
{
    struct run run = {.parts.options = options};
    pid_t pid;
    int status = launch(&run, &pid);
    if (status != EXIT_SUCCESS) {
        stop_serving(&run);
        close_parts(&run);
        return status;
    }

    watch(&run, pid);
    stop_serving(&run);
    status = conclude(&run, summarise);
    struct ending ending = *supervisor_program_ending(run.supervisor);
    close_parts(&run);
    if (ending.state == PROCESS_KILLED) {
        launch_die_of(ending.status);
        return 128 + ending.status;
    }
    return ending.state != PROCESS_EXITED ? EXIT_RUN_FAILED
           : ending.status                ? ending.status
                                          : status;
}
