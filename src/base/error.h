/* The words that go with a negative errno. Library code fills them in and never prints. */
#pragma once

#include <errno.h>

struct error {
    char text[512]; /* one line, lower case, no full stop: names the cause, and the fix if known */
};

/* Sets the text, unless `error` is NULL. The arguments may include error->text itself. */
void error_describe(struct error *error, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Describes the failure and yields -code: `return error_set(error, ENOENT, "no process %d", pid);`
 */
#define error_set(error, code, ...)                                                                \
    __extension__({                                                                                \
        int failure_code = (code);                                                                 \
        error_describe(error, __VA_ARGS__);                                                        \
        failure_code > 0 ? -failure_code : -1;                                                     \
    })

#define error_no_memory(error) error_set(error, ENOMEM, "out of memory")
