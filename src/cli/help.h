/* Describes the commands from their definitions: to a person, to man and to shells. */
#pragma once

#include "cli/command.h"
#include "protocol/bytes.h"

#include <stdio.h>

void print_overview(FILE *out);
void print_command_help(const struct command *command);

/* The command with this name in any letter case. If there is none, says so and returns NULL. */
const struct command *find_command(const char *name);

/* "-o, --output FILE" or "--sample[=BYTES]" */
void put_option_usage(struct buffer *out, const struct command_option *option);
/* The option's help, with its choices. */
void put_option_help(struct buffer *out, const struct command_option *option);
void put_choices(struct buffer *out, const struct command_option *option, const char *separator);

/* The COMMANDS section of the man page. */
void print_manual_commands(void);
void print_bash_completion(void);
void print_zsh_completion(void);
