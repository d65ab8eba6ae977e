/* fuzz --list | fuzz --target=NAME [--seeds=FOLDER | LIBFUZZER-ARGUMENTS] */
#include "fuzz.h"

#include "base/output.h"

#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

extern const struct fuzz_target adb_target, address_target, chunks_target, client_target,
    eh_frame_target, image_target, ledger_target, profile_target, script_target, server_target,
    suppressions_target, units_target, visit_target;

static const struct fuzz_target *const targets[] = {
    &adb_target,          &address_target, &chunks_target,  &client_target, &eh_frame_target,
    &image_target,        &ledger_target,  &profile_target, &script_target, &server_target,
    &suppressions_target, &units_target,   &visit_target,
};

static const struct fuzz_target *target;
static const char *seed_folder;

_Noreturn void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
    abort();
}

void fuzz_seed(struct buffer *seed)
{
    static unsigned number;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/seed-%u", seed_folder, ++number);
    REQUIRE(output_save(path, seed, &(struct error){0}) == 0);
    buffer_free(seed);
}

void fuzz_text_seeds(const char *const *texts)
{
    for (; *texts; texts++) {
        struct buffer seed = {0};
        buffer_put(&seed, *texts, strlen(*texts));
        fuzz_seed(&seed);
    }
}

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    REQUIRE(text);
    return text;
}

const char *fuzz_file(const uint8_t *data, size_t size)
{
    static char path[32];
    static int fd;
    if (!*path) {
        fd = memfd_create("input", MFD_CLOEXEC);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    REQUIRE(ftruncate(fd, 0) == 0 && pwrite(fd, data, size, 0) == (ssize_t)size);
    return path;
}

static const char *option(char **arguments, const char *prefix)
{
    for (; *arguments; arguments++)
        if (strncmp(*arguments, prefix, strlen(prefix)) == 0)
            return *arguments + strlen(prefix);
    return NULL;
}

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    const char *name = option(*arguments, "--target=");
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (!name)
            puts(targets[i]->name);
        else if (strcmp(name, targets[i]->name) == 0)
            target = targets[i];
    }
    if (!target) {
        if (name)
            fprintf(stderr, "there is no target named %s\n", name);
        exit(option(*arguments, "--list") ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    signal(SIGPIPE, SIG_IGN);
    seed_folder = option(*arguments, "--seeds=");
    if (seed_folder) {
        target->put_seeds();
        exit(EXIT_SUCCESS);
    }
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    target->run(data, size);
    return 0;
}
