/* heapwire ps: lists the watched processes. */
#include "cli/command.h"
#include "cli/json.h"
#include "cli/table.h"
#include "client/discovery.h"

static void print_as_json(const struct discovery *found)
{
    json_t *rows = json_array();
    VEC_EACH (process, &found->processes) {
        json_array_append_new(rows, json_pack("{s:o, s:o, s:o}", "pid", json_count(process->pid),
                                              "name", json_text(process->name), "socket",
                                              json_text(process->socket_path)));
    }
    json_print(rows);
}

static void print_as_table(const struct discovery *found)
{
    if (!found->processes.count) {
        print_line(stdout, STYLE_PLAIN,
                   "No process is being watched (looked in %s). Start one with heapwire run.",
                   found->folders);
        return;
    }
    struct table table = {.columns = ">PID|NAME|SOCKET"};
    VEC_EACH (process, &found->processes) {
        table_cell(&table, "%u", process->pid);
        table_cell(&table, "%s", process->name);
        table_cell(&table, "%s", process->socket_path);
    }
    table_print(&table, stdout);
}

static int run(const struct invocation *invocation)
{
    struct discovery found;
    struct error error;
    int result = discovery_run_widely(NULL, NULL, &found, &error);
    if (result == 0)
        (invocation->json ? print_as_json : print_as_table)(&found);
    discovery_free(&found);
    return result < 0 ? print_failure(&error) : EXIT_SUCCESS;
}

const struct command ps_command = {
    .name = "ps",
    .summary = "list the processes that are being watched",
    .description =
        "It lists your own, and for root everybody's. Any of the three columns serves as "
        "a TARGET. If HEAPWIRE_DIR is set, only that folder is searched.",
    .shared_options = OPTION_JSON,
    .run = run,
};
