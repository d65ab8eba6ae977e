/* Builds the program's environment. */
#include "run/environment.h"

#include "preload/attach.h"
#include "run/preload_path.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *value_of(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

/* Leaves out the preload of a heapwire that is watching this one: two would count everything
 * twice. */
static char *preload_entry(const char *path)
{
    const char *others = getenv("LD_PRELOAD");
    others = others ? others : "";
    char *entry = malloc(sizeof "LD_PRELOAD=:" + strlen(path) + strlen(others));
    if (!entry)
        return NULL;
    char *end = stpcpy(stpcpy(entry, "LD_PRELOAD="), path);
    for (size_t length; *others; others += length + (others[length] != '\0')) {
        length = strcspn(others, ": ");
        if (length && !memmem(others, length, PRELOAD_FILE, strlen(PRELOAD_FILE)))
            end = mempcpy(stpcpy(end, ":"), others, length);
    }
    *end = '\0';
    return entry;
}

static int copy_entries(struct environment *environment, struct error *error)
{
    bool changed = environment->attach, complete = true;
    for (char **entry = environ; complete && *entry; entry++)
        if (!changed || (!value_of(*entry, "LD_PRELOAD") && !value_of(*entry, ATTACH_VARIABLE)))
            complete = vec_push(&environment->entries, *entry);
    if (changed)
        complete = complete && vec_push(&environment->entries, environment->preload) &&
                   vec_push(&environment->entries, environment->attach);
    return complete && vec_push(&environment->entries, NULL) ? 0 : error_no_memory(error);
}

int environment_build(struct environment *environment, const char *attach_value,
                      struct error *error)
{
    *environment = (struct environment){0};
    if (!attach_value)
        return copy_entries(environment, error);
    char path[PATH_MAX];
    int result = preload_path_find(path, error);
    if (result < 0)
        return result;
    if (asprintf(&environment->attach, ATTACH_VARIABLE "=%s", attach_value) < 0)
        environment->attach = NULL;
    environment->preload = preload_entry(path);
    return environment->attach && environment->preload ? copy_entries(environment, error)
                                                       : error_no_memory(error);
}

void environment_free(struct environment *environment)
{
    vec_free(&environment->entries);
    free(environment->preload);
    free(environment->attach);
}

void environment_pass_on_pid(struct environment *environment, int launcher_pid, int own_pid)
{
    static const char *const names[COUNT_OF(environment->own_pid_entries)] = {"LISTEN_PID",
                                                                              "WATCHDOG_PID"};
    for (char **entry = environment->entries.items; *entry; entry++) {
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            const char *value = value_of(*entry, names[i]);
            if (!value || strtol(value, NULL, 10) != launcher_pid)
                continue;
            *entry = environment->own_pid_entries[i];
            snprintf(*entry, sizeof environment->own_pid_entries[i], "%s=%d", names[i], own_pid);
        }
    }
}
