#include "cli/subject.h"

#include <sys/stat.h>

bool would_replace_target(const struct invocation *invocation, const char *output)
{
    struct stat written, read;
    if (!output || stat(output, &written) < 0 || !S_ISREG(written.st_mode))
        return false;
    for (char **target = invocation->operands; *target; target++) {
        if (stat(*target, &read) == 0 && read.st_dev == written.st_dev &&
            read.st_ino == written.st_ino) {
            command_misused(invocation->command, "-o would replace the target, %s", *target);
            return true;
        }
    }
    return false;
}

bool subject_connect(struct subject *subject, const struct invocation *invocation, const char *name)
{
    *subject = (struct subject){.name = name, .selection = invocation->selection};
    struct error error;
    int result = target_open(name, subject->selection.pid, &subject->target, &error);
    if (result < 0)
        print_failure(&error);
    return result == 0;
}

static int adopt(struct subject *subject, struct profile *profile, struct error *error)
{
    profile_free(subject->profile);
    subject->profile = profile;
    return profile_select(profile, subject->selection, &subject->view, error);
}

int subject_load(struct subject *subject, struct profile_request request, struct error *error)
{
    struct profile *profile;
    request.heap = subject->selection.heap;
    progress_begin(request.parts & (PART_LEAKS | PART_RETAINERS) ? "Scanning the heap"
                                                                 : "Reading the profile");
    int result = target_load(subject->target, &request, &profile, error);
    progress_end();
    return result < 0 ? result : adopt(subject, profile, error);
}

static void keep_one_heap(struct profile_list *list, uint32_t heap)
{
    size_t kept = 0;
    VEC_EACH (record, &list->records)
        if (record->heap == heap)
            list->records.items[kept++] = *record;
    list->records.count = kept;
}

int subject_load_list(struct subject *subject, enum record_list list, uint64_t duration,
                      bool *switched, struct error *error)
{
    struct profile *profile;
    struct profile_request request = {.parts = list == LIST_RECENT ? PART_RECENT : PART_GARBAGE};
    *switched = false;
    progress_begin("Gathering allocations");
    int result = list == LIST_RECENT ? target_load_recording(subject->target, &request, duration,
                                                             switched, &profile, error)
                                     : target_load(subject->target, &request, &profile, error);
    progress_end();
    if (result < 0 || (result = adopt(subject, profile, error)) < 0)
        return result;

    struct profile_list *loaded =
        &profile->processes.items[subject->view.process - profile->processes.items].lists[list];
    if (loaded->capacity || loaded->records.count || *switched) {
        if (subject->selection.heap)
            keep_one_heap(loaded, subject->view.heap->id);
        return 0;
    }
    if (list == LIST_RECENT)
        return error_set(error, ENODATA,
                         "%s has no recent allocations: record them with 'heapwire run --recent'",
                         subject->name);
    return error_set(error, ENODATA,
                     "%s has no such list: 'heapwire sample TARGET --%s-garbage N' switches it on",
                     subject->name, list == LIST_RECENT_GARBAGE ? "recent" : "frequent");
}

bool subject_open(struct subject *subject, const struct invocation *invocation, const char *name,
                  unsigned parts)
{
    if (!subject_connect(subject, invocation, name))
        return false;
    struct error error;
    if (subject_load(subject, (struct profile_request){.parts = parts}, &error) == 0)
        return true;
    print_failure(&error);
    subject_close(subject);
    return false;
}

void subject_close(struct subject *subject)
{
    profile_free(subject->profile);
    target_free(subject->target);
    *subject = (struct subject){0};
}
