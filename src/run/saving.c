/* The profile is STEM.pb.gz, unless -o names a file, and the periodic ones STEM.0001.pb.gz on. */
#include "run/saving.h"

#include "base/clock.h"
#include "base/output.h"
#include "base/text.h"
#include "profile/encoding.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define ENDING ".pb.gz"

enum {
    MAX_NAME_PART = 64
};

struct saving {
    struct job job;
    const struct run_options *options;
    bool generated;
    char name[MAX_NAME_PART + 32]; /* heapwire.NAME.PID */
    struct buffer stem;

    struct worker *worker;
    struct archive *archive;
    struct event *timer;
    bool busy;

    /* The worker's. */
    unsigned count;
    bool failing;
    VEC(char *) replaceable; /* oldest first; the baseline is not among them */
};

static bool names_folder(const char *path)
{
    struct stat status;
    return text_ends_with(path, "/") || (stat(path, &status) == 0 && S_ISDIR(status.st_mode));
}

static int set_stem(struct saving *saving, pid_t pid, struct error *error)
{
    char program[MAX_NAME_PART];
    snprintf(program, sizeof program, "%s", path_last_part(saving->options->command[0]));
    for (char *letter = program; *letter; letter++)
        if (!isalnum((unsigned char)*letter) && !strchr("+-.", *letter))
            *letter = '_';
    snprintf(saving->name, sizeof saving->name, "heapwire.%s.%d", program, pid);

    const char *output = saving->options->output;
    saving->stem.size = 0;
    if (!saving->generated)
        buffer_put(&saving->stem, output,
                   strlen(output) - (text_ends_with(output, ENDING) ? strlen(ENDING) : 0));
    else if (output)
        buffer_printf(&saving->stem, "%s%s", output, text_ends_with(output, "/") ? "" : "/");
    if (saving->generated)
        buffer_printf(&saving->stem, "%s", saving->name);
    text_of(&saving->stem);
    return saving->stem.failed ? error_no_memory(error) : 0;
}

static int check_destination(struct saving *saving, struct error *error)
{
    const struct run_options *options = saving->options;
    int result = set_stem(saving, getpid(), error);
    if (result < 0)
        return result;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s" ENDING, text_of(&saving->stem));
    result = output_check(saving->generated ? path : options->output, error);
    if (result < 0 && !options->output)
        return error_set(error, -result,
                         "cannot save a profile in the working folder (%s): choose another place "
                         "with -o, or use --no-save",
                         strerror(-result));
    if (result == 0 && options->save_every && !saving->generated)
        result = output_check(path, error);
    return result;
}

int saving_new(const struct run_options *options, struct saving **out, struct error *error)
{
    struct saving *saving = calloc(1, sizeof *saving);
    if (!saving)
        return error_no_memory(error);
    saving->options = options;
    saving->generated = !options->output || names_folder(options->output);
    int result = check_destination(saving, error);
    if (result < 0)
        saving_free(saving);
    else
        *out = saving;
    return result;
}

void saving_free(struct saving *saving)
{
    if (!saving)
        return;
    if (saving->timer)
        event_free(saving->timer);
    VEC_EACH (path, &saving->replaceable)
        free(*path);
    vec_free(&saving->replaceable);
    buffer_free(&saving->stem);
    free(saving);
}

static void retire_old_saves(struct saving *saving, const char *newest)
{
    char *copy = strdup(newest);
    if (!copy || !vec_push(&saving->replaceable, copy)) {
        free(copy);
        return;
    }
    if (saving->replaceable.count <= saving->options->keep)
        return;
    char **paths = saving->replaceable.items;
    unlink(paths[0]);
    free(paths[0]);
    memmove(paths, paths + 1, --saving->replaceable.count * sizeof *paths);
}

static int save_numbered(struct saving *saving, const struct profile *profile, struct error *error)
{
    char stem[PATH_MAX], path[PATH_MAX];
    snprintf(stem, sizeof stem, "%s.%04u", (const char *)saving->stem.data, saving->count + 1);
    struct buffer content = {0};
    int result = profile_to_pprof(profile, &(struct pprof_options){0}, &content, error);
    if (result == 0)
        result = output_save_new(stem, ENDING, &content, path, error);
    buffer_free(&content);
    if (result == 0 && saving->count++ > 0 && saving->options->keep)
        retire_old_saves(saving, path);
    return result;
}

static void periodic_work(struct job *job)
{
    struct saving *saving = (struct saving *)job;
    struct profile *profile = NULL;
    struct error error;
    int result = archive_snapshot(saving->archive, PARTS_WITHOUT_STOPPING, &profile, &error);
    if (result == 0 && profile->processes.count)
        result = save_numbered(saving, profile, &error);
    profile_free(profile);
    if (result < 0 && !saving->failing)
        saving->options->say("%s; will try again", error.text);
    saving->failing = result < 0;
}

static void periodic_finish(struct job *job)
{
    ((struct saving *)job)->busy = false;
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct saving *saving = context;
    if (!saving->busy)
        saving->busy = worker_submit(saving->worker, &saving->job, NULL) == 0;
}

int saving_start(struct saving *saving, pid_t pid, struct event_base *base, struct worker *worker,
                 struct archive *archive, struct error *error)
{
    int result = set_stem(saving, pid, error);
    uint64_t period = saving->options->save_every;
    if (result < 0 || !period)
        return result;
    saving->job = (struct job){.work = periodic_work, .finish = periodic_finish};
    saving->worker = worker;
    saving->archive = archive;
    saving->timer = event_new(base, -1, EV_PERSIST, on_timer, saving);
    struct timeval interval = clock_timeval(period);
    return saving->timer && event_add(saving->timer, &interval) == 0 ? 0 : error_no_memory(error);
}

static void rescue(const struct saving *saving, const struct buffer *content, char path[PATH_MAX])
{
    const char *folder = getenv("TMPDIR");
    char stem[PATH_MAX];
    snprintf(stem, sizeof stem, "%s/%s", folder && *folder ? folder : P_tmpdir, saving->name);
    if (output_save_new(stem, ENDING, content, path, NULL) < 0)
        path[0] = '\0';
}

int saving_finish(struct saving *saving, const struct profile *profile, char path[PATH_MAX],
                  struct error *error)
{
    path[0] = '\0';
    struct buffer content = {0};
    int result = profile->failed
                     ? error_no_memory(error)
                     : profile_to_pprof(profile, &(struct pprof_options){0}, &content, error);
    if (result == 0) {
        snprintf(path, PATH_MAX, "%s", saving->generated ? "" : saving->options->output);
        result = saving->generated
                     ? output_save_new(text_of(&saving->stem), ENDING, &content, path, error)
                     : output_save(path, &content, error);
        if (result < 0)
            rescue(saving, &content, path);
    }
    buffer_free(&content);
    return result;
}
