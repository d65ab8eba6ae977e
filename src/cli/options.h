/* Reads a command's arguments according to its definition. */
#pragma once

#include "cli/command.h"

enum {
    MAX_OPTIONS = 32
};

/* A command's own options, then the shared ones that it takes, then --help. */
struct option_list {
    const struct command_option *items[MAX_OPTIONS];
    size_t count;
};
struct option_list command_options(const struct command *command);

enum {
    PARSED = -1
};

/* argv[0] is the command's name. Returns PARSED, or the exit status after --help or a mistake. */
int parse_arguments(const struct command *command, int argc, char **argv,
                    struct invocation *invocation);

/* Keeps the candidate that a mistyped word is nearest to. Start it as {word}. */
struct suggestion {
    const char *word;
    const char *best; /* NULL while nothing is near */
    size_t distance;
};
void suggestion_consider(struct suggestion *suggestion, const char *candidate);
