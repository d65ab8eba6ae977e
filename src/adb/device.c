#include "adb/device.h"

#include "adb/services.h"
#include "adb/transport.h"
#include "server/listener.h"

static const struct timeval poll_period = {.tv_usec = 200000};

struct adb_device {
    struct event_base *base;
    struct listener *listener;
    struct event *poll;
    struct transport_list transports;
    void (*log)(const char *line);
};

static void on_accepted(void *context, int fd, enum admission admission)
{
    (void)admission;
    struct adb_device *device = context;
    transport_start(device->base, fd, &device->transports);
}

static void on_log(void *context, const char *line)
{
    ((struct adb_device *)context)->log(line);
}

static void on_poll(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    struct adb_device *device = context;
    if (LIST_EMPTY(&device->transports))
        return;
    struct buffer list = {0};
    if (services_put_tracked_list(&list))
        transports_announce(&device->transports, &list);
    buffer_free(&list);
}

struct adb_device *adb_device_new(struct event_base *base, int fd, const struct access *access,
                                  void (*log)(const char *line))
{
    struct adb_device *device = malloc(sizeof *device);
    if (!device) {
        evutil_closesocket(fd);
        return NULL;
    }
    const struct listener_callbacks callbacks = {on_accepted, on_log, device};
    *device = (struct adb_device){
        .base = base,
        .listener = listener_new(base, fd, access, &callbacks),
        .poll = event_new(base, -1, EV_PERSIST, on_poll, device),
        .log = log,
    };
    if (device->listener && device->poll && event_add(device->poll, &poll_period) == 0)
        return device;
    adb_device_free(device);
    return NULL;
}

void adb_device_free(struct adb_device *device)
{
    if (!device)
        return;
    transports_close(&device->transports);
    if (device->poll)
        event_free(device->poll);
    listener_free(device->listener);
    free(device);
}
