/* Writes the commands' section of the man page. */
#include "cli/help.h"

#include "base/text.h"
#include "cli/options.h"

/* A newline starts a paragraph. \& keeps a leading dot or quote from being a request. */
static void print_roff(const char *text)
{
    fputs("\\&", stdout);
    for (; *text; text++) {
        if (*text == '\n')
            fputs(text[1] == '\n' ? "" : "\n.PP\n\\&", stdout);
        else if (*text == '\\' || *text == '-' || *text == '\'')
            fputs(*text == '\\' ? "\\e" : *text == '-' ? "\\-" : "\\(aq", stdout);
        else
            putchar(*text);
    }
    putchar('\n');
}

static void print_option(const struct command_option *option)
{
    struct buffer usage = {0}, help = {0};
    put_option_usage(&usage, option);
    put_option_help(&help, option);
    puts(".TP\n.B");
    print_roff(text_of(&usage));
    print_roff(text_of(&help));
    buffer_free(&usage);
    buffer_free(&help);
}

void print_manual_commands(void)
{
    puts(".SH COMMANDS");
    for (const struct command *const *row = commands; *row; row++) {
        const struct command *command = *row;
        printf(".SS \"%s [OPTIONS] %s\"\n", command->name,
               command->operands ? command->operands : "");
        print_roff(command->description ? command->description : command->summary);
        struct option_list options = command_options(command);
        for (size_t i = 0; i + 1 < options.count; i++) /* all but --help */
            print_option(options.items[i]);
    }
}
