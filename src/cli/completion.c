/* Writes the completion scripts for bash and zsh. */
#include "cli/help.h"

#include "base/text.h"
#include "cli/options.h"

/* Only digits are taken from `ps`, so no process's name is ever expanded by the shell. */
#define WATCHED_PIDS "ps 2>/dev/null | sed -n 's/^ *\\([0-9][0-9]*\\) .*/\\1/p'"

static bool takes_file(const struct command_option *option)
{
    return option->value && strstr(option->value, "FILE");
}

static bool takes_targets(const struct command *command)
{
    return command->operands && !command->wraps_program && command != &help_command;
}

static void print_choices(const struct command_option *option)
{
    struct buffer choices = {0};
    put_choices(&choices, option, " ");
    fputs(text_of(&choices), stdout);
    buffer_free(&choices);
}

static void print_names(void)
{
    for (const struct command *const *command = commands; *command; command++)
        printf(" %s", (*command)->name);
}

static void print_bash_values(const struct command *command, const struct command_option *option)
{
    if (option->flag || option->implied)
        return;
    printf("        %s:--%s", command->name, option->name);
    if (option->letter)
        printf(" | %s:-%c", command->name, option->letter);
    if (option->choices) {
        fputs(") _heapwire_offer ", stdout);
        print_choices(option);
    } else {
        fputs(takes_file(option) ? ") :" : ") compopt +o default", stdout);
    }
    puts("; return ;;");
}

void print_bash_completion(void)
{
    fputs("# bash completion for heapwire\n"
          "_heapwire_offer() { mapfile -t COMPREPLY < <(compgen -W \"$*\" -- \"$word\"); }\n\n"
          "_heapwire() {\n"
          "    local word=$2 before=$3 command=${COMP_WORDS[1]}\n"
          "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
          "    if ((COMP_CWORD == 1)); then\n"
          "        _heapwire_offer --help --version",
          stdout);
    print_names();
    puts("\n        return\n    fi\n    case $command:$before in");
    for (const struct command *const *command = commands; *command; command++) {
        struct option_list options = command_options(*command);
        for (size_t i = 0; i < options.count; i++)
            print_bash_values(*command, options.items[i]);
    }
    puts("    esac\n    case $command:$word in");
    for (const struct command *const *command = commands; *command; command++) {
        struct option_list options = command_options(*command);
        printf("        %s:-*) _heapwire_offer", (*command)->name);
        for (size_t i = 0; i < options.count; i++)
            printf(" --%s", options.items[i]->name);
        puts(" ;;");
        if (takes_targets(*command))
            printf("        %s:[0-9]*) _heapwire_offer \"$(_heapwire_pids \"$1\")\" ;;\n",
                   (*command)->name);
        else if ((*command)->wraps_program)
            printf("        %s:?*) mapfile -t COMPREPLY < <(compgen -c -- \"$word\") ;;\n",
                   (*command)->name);
    }
    fputs("        help:*) _heapwire_offer", stdout);
    print_names();
    puts(" ;;\n    esac\n}\n\n"
         "_heapwire_pids() { \"$1\" " WATCHED_PIDS "; }\n\n"
         "complete -o default -F _heapwire heapwire");
}

/* For use between single quotes, inside an _arguments specification. */
static void print_zsh_text(const char *text)
{
    for (; *text; text++) {
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            printf("%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void print_zsh_option(const struct command_option *option)
{
    printf("            %s", option->list ? "'*'" : "");
    const char *joint = option->flag ? "" : option->implied ? "=-" : "=";
    if (option->letter)
        printf("{-%c%s,--%s%s}'[", option->letter, option->flag ? "" : "+", option->name, joint);
    else
        printf("'--%s%s[", option->name, joint);
    print_zsh_text(option->help);
    putchar(']');
    if (!option->flag) {
        fputs(option->implied ? "::" : ":", stdout);
        print_zsh_text(option->value);
        fputs(option->choices ? ":(" : takes_file(option) ? ":_files" : ": ", stdout);
    }
    if (option->choices) {
        print_choices(option);
        putchar(')');
    }
    puts("' \\");
}

void print_zsh_completion(void)
{
    puts("#compdef heapwire\n\n_heapwire_commands() {\n    local -a known=(");
    for (const struct command *const *command = commands; *command; command++) {
        printf("        '%s:", (*command)->name);
        print_zsh_text((*command)->summary);
        puts("'");
    }
    puts("    )\n    _describe command known\n}\n\n"
         "_heapwire_targets() {\n"
         "    compadd -- $(heapwire " WATCHED_PIDS ")\n"
         "    _files\n}\n\n"
         "_heapwire() {\n"
         "    ((CURRENT == 2)) && { _heapwire_commands; return }\n"
         "    shift words\n    ((CURRENT--))\n    case $words[1] in");
    for (const struct command *const *row = commands; *row; row++) {
        const struct command *command = *row;
        struct option_list options = command_options(command);
        printf("        %s) _arguments -S \\\n", command->name);
        for (size_t i = 0; i < options.count; i++)
            print_zsh_option(options.items[i]);
        printf("            %s ;;\n", command->wraps_program   ? "'(-)*::program:_normal'"
                                      : takes_targets(command) ? "'*:target:_heapwire_targets'"
                                      : command->operands      ? "':command:_heapwire_commands'"
                                                               : "");
    }
    puts("    esac\n}\n\n"
         "# Loaded from fpath, this file is the function's body; sourced, it only defines it.\n"
         "if [[ $funcstack[1] == _heapwire ]]; then _heapwire \"$@\"; "
         "else compdef _heapwire heapwire; fi");
}
