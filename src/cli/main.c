/* The table of commands, and the way into them. */
#include "cli/help.h"
#include "cli/json.h"
#include "cli/options.h"
#include "cli/print.h"

const struct command *const commands[] = {
    &run_command,   &ps_command,  &info_command, &top_command,  &allocs_command, &threads_command,
    &leaks_command, &why_command, &diff_command, &dump_command, &report_command, &sample_command,
    &chunk_command, &adb_command, &help_command, NULL,
};

static int dispatch(int argc, char **argv)
{
    if (argc < 2) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0 || strcmp(argv[1], "-V") == 0 ||
        strcmp(argv[1], "version") == 0) {
        puts(PACKAGE_STRING);
        return EXIT_SUCCESS;
    }
    bool wants_help = strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0;
    const struct command *command = wants_help ? &help_command : find_command(argv[1]);
    if (!command)
        return EXIT_USAGE;

    struct invocation invocation;
    int status = parse_arguments(command, argc - 1, argv + 1, &invocation);
    return status == PARSED ? command->run(&invocation) : status;
}

int main(int argc, char **argv)
{
    json_start();
    int status = dispatch(argc, argv);
    progress_end();
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS) {
        print_notice("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
