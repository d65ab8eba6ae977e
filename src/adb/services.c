/* Whoever can reach an adb server can use its devices, so nothing here runs a command, touches a
 * file or connects to anything but a watched process. */
#include "adb/services.h"

#include "client/discovery.h"
#include "protocol/adb.h"

/* At API level 25 clients expect plain line endings, and do not yet look for a profiling agent. */
static const struct {
    const char *name, *value;
} properties[] = {
    {"ro.build.version.release", "7.1"},     {"ro.build.version.sdk", "25"},
    {"ro.product.cpu.abi", "x86_64"},        {"ro.product.device", "heapwire"},
    {"ro.product.manufacturer", "heapwire"}, {"ro.product.model", "heapwire"},
    {"ro.product.name", "heapwire"},
};

static bool put_processes(struct buffer *out)
{
    struct discovery discovery;
    struct error error;
    bool found = discovery_run(&discovery, &error) == 0;
    VEC_EACH (process, &discovery.processes)
        buffer_printf(out, "%u\n", process->pid);
    discovery_free(&discovery);
    return found && !out->failed;
}

bool services_put_tracked_list(struct buffer *out)
{
    struct buffer lines = {0};
    bool found = put_processes(&lines);
    adb_put_counted_lines(out, (const char *)lines.data, lines.size);
    buffer_free(&lines);
    return found && !out->failed;
}

static enum service_kind list_processes(struct service *service, const char *argument)
{
    (void)argument;
    return put_processes(&service->text) ? SERVICE_ANSWER : SERVICE_REFUSED;
}

static enum service_kind track_processes(struct service *service, const char *argument)
{
    (void)argument;
    services_put_tracked_list(&service->text);
    return SERVICE_TRACKER;
}

static enum service_kind relay_process(struct service *service, const char *pid_text)
{
    char *end;
    unsigned long pid = strtoul(pid_text, &end, 10);
    struct error error;
    if (pid && pid <= INT32_MAX && !*end)
        service->fd = discovery_connect(pid, &error);
    return service->fd >= 0 ? SERVICE_RELAY : SERVICE_REFUSED;
}

static enum service_kind list_properties(struct service *service, const char *argument)
{
    (void)argument;
    for (size_t i = 0; i < COUNT_OF(properties); i++)
        buffer_printf(&service->text, "[%s]: [%s]\n", properties[i].name, properties[i].value);
    return SERVICE_ANSWER;
}

static enum service_kind show_property(struct service *service, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(properties); i++) {
        if (strcmp(name, properties[i].name) == 0)
            buffer_printf(&service->text, "%s", properties[i].value);
    }
    buffer_printf(&service->text, "\n");
    return SERVICE_ANSWER;
}

/* adblib learns the shell's line ending this way. */
static enum service_kind echo_probe(struct service *service, const char *argument)
{
    (void)argument;
    buffer_printf(&service->text, "foo\n");
    return SERVICE_ANSWER;
}

/* An answer and not a refusal, which `adb logcat` would retry without pause. */
static enum service_kind deny_shell(struct service *service, const char *command)
{
    (void)command;
    buffer_printf(&service->text, "heapwire: this device has no shell\n");
    return SERVICE_ANSWER;
}

/* The first row that matches wins. */
static const struct {
    const char *name;
    bool takes_argument;
    enum service_kind (*open)(struct service *service, const char *argument);
} services[] = {
    {"jdwp", false, list_processes},
    {"track-jdwp", false, track_processes},
    {"jdwp:", true, relay_process},
    {"shell:getprop", false, list_properties},
    {"shell:getprop ", true, show_property},
    {"shell:echo foo", false, echo_probe},
    {"shell:", true, deny_shell},
};

struct service service_open(const char *name)
{
    struct service service = {.kind = SERVICE_REFUSED, .fd = -1};
    for (size_t i = 0; i < COUNT_OF(services); i++) {
        size_t length = strlen(services[i].name);
        if (strncmp(name, services[i].name, length) == 0 &&
            (services[i].takes_argument || !name[length])) {
            service.kind = services[i].open(&service, name + length);
            break;
        }
    }
    return service;
}
