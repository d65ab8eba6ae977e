#include "cli/options.h"

#include "base/text.h"
#include "cli/help.h"
#include "cli/print.h"

#include <ctype.h>
#include <getopt.h>

enum {
    EXIT_WRAPPER_FAILED = 125,
    OPERAND_CODE = 1, /* getopt's, when it takes the words in order */
    FIRST_LONG_CODE = 256,
    MAX_WORD = 32
};

static struct {
    bool json, help;
    const char *heap;
    uint64_t pid;
} shared;

/* In the order of enum shared_option. */
static const struct command_option shared_options[] = {
    {"json", .flag = &shared.json, .help = "print JSON"},
    {"heap", .value = "NAME", .text = &shared.heap,
     .help = "the heap: malloc (the default), mmap, or one that the program named"},
    {"pid", .value = "PID", .count = &shared.pid, .minimum = 1, .maximum = INT32_MAX,
     .help = "the process, if the target has several (default: the largest)"},
};
static const struct command_option help_option = {"help", 'h', .flag = &shared.help,
                                                  .help = "show this help"};

struct option_list command_options(const struct command *command)
{
    struct option_list list = {0};
    for (const struct command_option *option = command->options; option && option->name; option++)
        list.items[list.count++] = option;
    for (size_t i = 0; i < COUNT_OF(shared_options); i++)
        if (command->shared_options & 1U << i)
            list.items[list.count++] = &shared_options[i];
    list.items[list.count++] = &help_option;
    return list;
}

int command_misused(const struct command *command, const char *format, ...)
{
    struct buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    put_safe_format(&message, format, arguments);
    va_end(arguments);
    print_notice("%s (see 'heapwire %s --help')", text_of(&message), command->name);
    buffer_free(&message);
    return command->wraps_program ? EXIT_WRAPPER_FAILED : EXIT_USAGE;
}

/* Insertions, deletions, changes and swaps of neighbours count one each. */
static size_t edit_distance(const char *typed, const char *known)
{
    size_t rows = strnlen(typed, MAX_WORD), columns = strnlen(known, MAX_WORD);
    size_t cost[MAX_WORD + 1][MAX_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                bool differ = tolower((unsigned char)typed[i - 1]) != known[j - 1];
                best = MIN(cost[i - 1][j - 1] + differ, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && typed[i - 1] == known[j - 2] && typed[i - 2] == known[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
    size_t distance = edit_distance(suggestion->word, candidate);
    if (distance <= (strlen(candidate) + 1) / 3 + (strstr(candidate, suggestion->word) ? 2 : 0) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

static int read_choice(const struct command_option *option, const char *text, struct error *error)
{
    text += strspn(text, " \t");
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        length--;
    for (unsigned i = 0; option->choices[i]; i++) {
        if (strlen(option->choices[i]) == length &&
            strncasecmp(option->choices[i], text, length) == 0) {
            *option->choice = i;
            return 0;
        }
    }
    struct buffer list = {0};
    put_choices(&list, option, ", ");
    error_describe(error, "'%s' is not one of %s", text, text_of(&list));
    buffer_free(&list);
    return -EINVAL;
}

static int read_number(const struct command_option *option, const char *text, uint64_t *field,
                       struct error *error)
{
    uint64_t value;
    int result = (option->size    ? parse_size
                  : option->count ? parse_count
                                  : parse_duration)(text, &value, error);
    if (result < 0)
        return result;
    struct formatted (*format)(uint64_t) = option->size    ? format_size
                                           : option->count ? format_count
                                                           : format_duration;
    if (value < option->minimum)
        return error_set(error, ERANGE, "'%s' is too small: the least is %s", text,
                         format(option->minimum).text);
    if (option->maximum && value > option->maximum)
        return error_set(error, ERANGE, "'%s' is too large: the most is %s", text,
                         format(option->maximum).text);
    *field = value;
    return 0;
}

static int apply(const struct command_option *option, const char *text, struct error *error)
{
    uint64_t *number = option->size    ? option->size
                       : option->count ? option->count
                                       : option->duration;
    if (option->given)
        *option->given = true;
    if (option->flag) {
        *option->flag = true;
        return 0;
    }
    if (!text || !*text)
        return error_set(error, EINVAL, "the value is empty");
    if (number)
        return read_number(option, text, number, error);
    if (option->choice)
        return read_choice(option, text, error);
    if (option->list)
        must(vec_push(option->list, text));
    else
        *option->text = text;
    return 0;
}

struct getopt_tables {
    struct option names[MAX_OPTIONS + 1];
    char letters[3 * MAX_OPTIONS + 3];
};

static void fill_tables(struct getopt_tables *tables, const struct command *command,
                        const struct option_list *list)
{
    char *end = stpcpy(tables->letters, command->wraps_program ? "+:" : "-:");
    for (size_t i = 0; i < list->count; i++) {
        const struct command_option *option = list->items[i];
        int argument = option->flag      ? no_argument
                       : option->implied ? optional_argument
                                         : required_argument;
        tables->names[i] = (struct option){option->name, argument, NULL, FIRST_LONG_CODE + (int)i};
        if (option->letter)
            end += sprintf(end, "%c%.*s", option->letter, argument, "::");
    }
}

static const struct command_option *find_option(const struct option_list *list, int code)
{
    for (size_t i = 0; code && i < list->count; i++)
        if (code == list->items[i]->letter || code == FIRST_LONG_CODE + (int)i)
            return list->items[i];
    return NULL;
}

static int reject_option(const struct command *command, const struct option_list *list,
                         const char *argument)
{
    const struct command_option *known = find_option(list, optopt);
    if (known)
        return command_misused(command, "--%s %s", known->name,
                               known->flag ? "takes no value" : "needs a value");
    if (optopt)
        return command_misused(command, "unknown option -%c", optopt);

    char word[MAX_WORD];
    snprintf(word, sizeof word, "%.*s", (int)strcspn(argument + 2, "="), argument + 2);
    struct suggestion suggestion = {.word = word};
    for (size_t i = 0; i < list->count; i++)
        suggestion_consider(&suggestion, list->items[i]->name);
    if (suggestion.best)
        return command_misused(command, "unknown option --%s; did you mean --%s?", word,
                               suggestion.best);
    return command_misused(command, "unknown option %s", argument);
}

static bool reads_as_value(const struct command_option *option, const char *text)
{
    uint64_t unused;
    return (option->duration ? parse_duration : parse_size)(text, &unused, NULL) == 0;
}

/* Whether the program or the target is left if an option takes the next word. */
static bool can_spare_word(const struct invocation *invocation, int argc, char **argv)
{
    if (optind >= argc || invocation->command->wraps_program)
        return optind + 1 < argc;
    bool may_be_pid = !argv[optind][strspn(argv[optind], "0123456789")];
    return !may_be_pid || invocation->operand_count ||
           (optind + 1 < argc && *argv[optind + 1] != '-');
}

/* A value may go on in the next word: "--sample 1M" means --sample=1M, and "--max-peak 10 MB" needs
 * no quotes. A unit of one letter is left alone, since programs have such names. */
static const char *whole_value(const struct invocation *invocation,
                               const struct command_option *option, int argc, char **argv)
{
    static char joined[2 * MAX_WORD];
    const char *value = optarg;
    if (!value && option->implied) {
        if (!can_spare_word(invocation, argc, argv) || !reads_as_value(option, argv[optind]))
            return option->implied;
        value = argv[optind++];
    }
    if (!(option->size || option->duration) || !can_spare_word(invocation, argc, argv) ||
        !isalpha((unsigned char)*argv[optind]) || strlen(argv[optind]) < 2 ||
        snprintf(joined, sizeof joined, "%s %s", value, argv[optind]) >= (int)sizeof joined ||
        !reads_as_value(option, joined))
        return value;
    optind++;
    return joined;
}

static int check_operands(const struct invocation *invocation)
{
    const struct command *command = invocation->command;
    const char *words = command->operands ? command->operands : "";
    int position = 0;
    for (int length; (length = (int)strcspn(words, " ")); words += length + !!words[length]) {
        if (strncmp(words, "[--]", 4) == 0)
            continue;
        if (*words != '[' && position >= invocation->operand_count)
            return command_misused(command, "%.*s is missing", length, words);
        position =
            memmem(words, (size_t)length, "...", 3) ? invocation->operand_count : position + 1;
    }
    if (position < invocation->operand_count)
        return command_misused(command, "unexpected argument '%s'", invocation->operands[position]);
    return PARSED;
}

int parse_arguments(const struct command *command, int argc, char **argv,
                    struct invocation *invocation)
{
    struct option_list list = command_options(command);
    struct getopt_tables tables = {0};
    fill_tables(&tables, command, &list);

    /* The operands gather at the front, over words that have been read. */
    *invocation = (struct invocation){.command = command, .operands = argv + 1};
    for (int code; (code = getopt_long(argc, argv, tables.letters, tables.names, NULL)) != -1;) {
        if (code == OPERAND_CODE) {
            invocation->operands[invocation->operand_count++] = optarg;
            continue;
        }
        const struct command_option *option = find_option(&list, code);
        if (!option)
            return reject_option(command, &list, argv[optind - 1]);
        const char *value = whole_value(invocation, option, argc, argv);
        struct error error;
        if (apply(option, value, &error) < 0)
            return command_misused(command, "--%s: %s", option->name, error.text);
        if (shared.help) {
            print_command_help(command);
            return EXIT_SUCCESS;
        }
    }
    while (optind < argc)
        invocation->operands[invocation->operand_count++] = argv[optind++];
    invocation->operands[invocation->operand_count] = NULL;
    invocation->json = shared.json;
    invocation->selection = (struct selection){(uint32_t)shared.pid, shared.heap};
    return check_operands(invocation);
}
