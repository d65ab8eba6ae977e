/* A command is one file that defines a `struct command`, and one row of the table in main.c.
 * Parsing, --help, the man page and shell completion all read these definitions. */
#pragma once

#include "base/error.h"
#include "profile/select.h"

enum {
    EXIT_USAGE = 2
};

typedef VEC(const char *) text_list;

/* For example: {"depth", .value = "N", .count = &options.depth, .minimum = 1, .help = "..."} */
struct command_option {
    const char *name;    /* NULL ends a table */
    char letter;         /* may be 0 */
    const char *value;   /* its name in help, such as "SIZE"; "FILE" completes file names */
    const char *implied; /* makes the value optional: --name alone means --name=IMPLIED */
    const char *help;    /* lower case, no full stop */

    /* Where the value goes: set one. It is left as it was unless the option is given. */
    bool *flag;
    const char **text;
    text_list *list; /* the option may be repeated */
    uint64_t *size;
    uint64_t *count;
    uint64_t *duration;
    unsigned *choice; /* an index into `choices` */

    const char *const *choices; /* ends with NULL */
    uint64_t minimum, maximum;  /* of a size, count or duration; a maximum of 0 is none */
    bool *given;                /* may be NULL */
};

enum shared_option {
    OPTION_JSON = 1 << 0,
    OPTION_HEAP = 1 << 1,
    OPTION_PID = 1 << 2,
    REPORT_OPTIONS = OPTION_JSON | OPTION_HEAP | OPTION_PID,
};

struct invocation {
    const struct command *command;
    char **operands; /* ends with NULL */
    int operand_count;
    bool json;
    struct selection selection; /* --pid and --heap */
};

struct command {
    const char *name;
    const char *operands;    /* "TARGET TYPE [HEX]"; also sets how many. "..." means any more */
    const char *summary;     /* one short line, lower case, no full stop */
    const char *description; /* sentences, wrapped for you; "\n" starts a paragraph. May be NULL */
    const struct command_option *options; /* may be NULL */
    unsigned shared_options;
    bool wraps_program; /* options end at the first operand, and wrong usage returns 125 */
    int (*run)(const struct invocation *invocation); /* returns the exit status */
};

/* Prints one line that points to --help, and returns the exit status for wrong usage. */
int command_misused(const struct command *command, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

extern const struct command run_command, ps_command, info_command, top_command, allocs_command,
    threads_command, leaks_command, why_command, diff_command, dump_command, report_command,
    chunk_command, sample_command, adb_command, help_command;

/* In the order of --help; ends with NULL. */
extern const struct command *const commands[];
