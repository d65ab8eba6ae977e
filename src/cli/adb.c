/* heapwire adb: shows the watched processes to adb as one device. */
#include "adb/device.h"
#include "cli/command.h"
#include "cli/print.h"
#include "server/listener.h"

#include <signal.h>

static const char *listen_address = "6520";
static text_list allowed;

static void log_line(const char *line)
{
    print_notice("%s", line);
}

static void on_signal(evutil_socket_t number, short what, void *base)
{
    (void)number, (void)what;
    event_base_loopbreak(base);
}

static void serve(int fd, const struct access *access, const struct address *bound)
{
    struct event_base *base = event_base_new();
    must(base);
    struct adb_device *device = adb_device_new(base, fd, access, log_line);
    struct event *interrupt = evsignal_new(base, SIGINT, on_signal, base);
    struct event *terminate = evsignal_new(base, SIGTERM, on_signal, base);
    must(device && interrupt && terminate && evsignal_add(interrupt, NULL) == 0 &&
         evsignal_add(terminate, NULL) == 0);
    signal(SIGPIPE, SIG_IGN);

    print_notice("the device is ready for: adb connect %s", address_format(bound).text);
    print_notice("while adb is connected, every local user can read these heaps through it");
    event_base_dispatch(base);

    event_free(interrupt);
    event_free(terminate);
    adb_device_free(device);
    event_base_free(base);
}

static int run_adb(const struct invocation *invocation)
{
    struct error error;
    struct access access = {0};
    struct address bound;
    VEC_EACH (networks, &allowed) {
        if (access_allow(&access, *networks, &error) < 0)
            return command_misused(invocation->command, "--allow: %s", error.text);
    }
    int fd = listen_tcp(listen_address, &access, &bound, &error);
    if (fd >= 0)
        serve(fd, &access, &bound);
    access_free(&access);
    if (fd == -EINVAL)
        return command_misused(invocation->command, "--listen: %s", error.text);
    return fd < 0 ? print_failure(&error) : EXIT_SUCCESS;
}

const struct command adb_command = {
    .name = "adb",
    .operands = "",
    .summary = "show the watched processes to adb as one device",
    .description =
        "DDMS and other ddmlib clients reach processes only through an adb server. Leave this "
        "command running and add the device with 'adb connect': your watched processes then come "
        "and go as its debuggable ones. It has no shell, file transfer or port relay.\n"
        "adb's own server is open to every local user, and so is each device connected to it.",
    .options =
        (const struct command_option[]){
            {"listen", .value = "[HOST:]PORT", .text = &listen_address,
             .help = "where adb connects (default: 6520, on loopback)"},
            {"allow", .value = "CIDR", .list = &allowed,
             .help = "also admit adb servers at these addresses, whoever runs them"},
            {0},
        },
    .run = run_adb,
};
