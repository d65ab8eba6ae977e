/* heapwire help, and every command's --help. */
#include "cli/help.h"

#include "base/text.h"
#include "cli/options.h"
#include "cli/print.h"

enum {
    LINE_WIDTH = 80,
    HELP_COLUMN = 28
};

static const char target_help[] = "A TARGET is a process id, a process name, HOST:PORT, a socket's "
                                  "path or a saved profile.";

const struct command *find_command(const char *name)
{
    struct suggestion suggestion = {.word = name};
    for (const struct command *const *command = commands; *command; command++) {
        if (strcasecmp((*command)->name, name) == 0)
            return *command;
        suggestion_consider(&suggestion, (*command)->name);
    }
    if (suggestion.best)
        print_notice("unknown command '%s'; did you mean '%s'?", name, suggestion.best);
    else if (*name == '-')
        print_notice("expected a command before '%s' (see 'heapwire --help')", name);
    else
        print_notice("unknown command '%s'; to watch a program, use 'heapwire run -- %s'", name,
                     name);
    return NULL;
}

/* Goes on from `column`, and starts later lines at `indent`. */
static void print_wrapped(FILE *out, const char *text, int column, int indent)
{
    for (bool first = true; *(text += strspn(text, " ")); first = false) {
        int length = (int)strcspn(text, " \n");
        if (!first && column + 1 + length > LINE_WIDTH) {
            column = fprintf(out, "\n%*s", indent, "") - 1;
            first = true;
        }
        column += fprintf(out, "%s%.*s", first ? "" : " ", length, text);
        text += length;
        if (*text == '\n') {
            fputs("\n\n", out);
            print_wrapped(out, text + strspn(text, "\n"), 0, indent);
            return;
        }
    }
    fputc('\n', out);
}

void print_overview(FILE *out)
{
    fputs("Usage: heapwire COMMAND [OPTIONS] [ARGUMENTS]\n\n"
          "Shows what a program has on its heap, and who put it there.\n\nCommands:\n",
          out);
    for (const struct command *const *command = commands; *command; command++) {
        int column = fprintf(out, "  %-9s", (*command)->name);
        print_wrapped(out, (*command)->summary, column, column);
    }
    fputc('\n', out);
    print_wrapped(out, target_help, 0, 0);
    fputs("\nStart with 'heapwire run -- PROGRAM ARGS'. Every command takes --help;\n"
          "'heapwire --version' prints the version.\n",
          out);
}

void put_choices(struct buffer *out, const struct command_option *option, const char *separator)
{
    for (const char *const *choice = option->choices; *choice; choice++)
        buffer_printf(out, "%s%s", choice == option->choices ? "" : separator, *choice);
}

void put_option_usage(struct buffer *out, const struct command_option *option)
{
    if (option->letter)
        buffer_printf(out, "-%c, ", option->letter);
    buffer_printf(out, "--%s", option->name);
    if (option->value)
        buffer_printf(out, option->implied ? "[=%s]" : " %s", option->value);
}

void put_option_help(struct buffer *out, const struct command_option *option)
{
    buffer_printf(out, "%s", option->help);
    if (option->choices) {
        buffer_printf(out, "; %s is one of ", option->value);
        put_choices(out, option, ", ");
    }
}

static void print_option(const struct command_option *option)
{
    struct buffer usage = {0}, help = {0};
    put_option_usage(&usage, option);
    put_option_help(&help, option);
    int column = printf("%*s%s", option->letter ? 2 : 6, "", text_of(&usage));
    if (column + 2 > HELP_COLUMN) {
        putchar('\n');
        column = 0;
    }
    printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(stdout, text_of(&help), HELP_COLUMN, HELP_COLUMN);
    buffer_free(&usage);
    buffer_free(&help);
}

void print_command_help(const struct command *command)
{
    const char *operands = command->operands ? command->operands : "";
    printf("Usage: heapwire %s [OPTIONS]%s%s\n\n", command->name, *operands ? " " : "", operands);
    print_wrapped(stdout, command->description ? command->description : command->summary, 0, 0);
    if (strstr(operands, "TARGET")) {
        putchar('\n');
        print_wrapped(stdout, target_help, 0, 0);
    }
    puts("\nOptions:");
    struct option_list options = command_options(command);
    for (size_t i = 0; i < options.count; i++)
        print_option(options.items[i]);
}

static const char *const format_names[] = {"text", "man", "bash", "zsh", NULL};
static void (*const format_printers[])(void) = {NULL, print_manual_commands, print_bash_completion,
                                                print_zsh_completion};
static unsigned format;

static int help(const struct invocation *invocation)
{
    if (format_printers[format]) {
        format_printers[format]();
    } else if (!invocation->operand_count) {
        print_overview(stdout);
    } else {
        const struct command *command = find_command(invocation->operands[0]);
        if (!command)
            return EXIT_USAGE;
        print_command_help(command);
    }
    return EXIT_SUCCESS;
}

const struct command help_command = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "describe a command, or print a shell's completion script",
    .description = "Describes a command, or lists them all. With --format, prints the commands' "
                   "section of the man page, or a completion script for a shell to source.",
    .options = (const struct command_option[]){{"format", .value = "FORMAT", .choice = &format,
                                                .choices = format_names, .help = "what to print"},
                                               {0}},
    .run = help,
};
