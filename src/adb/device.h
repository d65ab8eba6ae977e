/* Poses as one Android device to adb servers, with the watched processes as its debuggable ones.
 * It lists them and relays their JDWP connections, and does nothing else. */
#pragma once

#include "server/access.h"

#include <event2/event.h>

struct adb_device;

/* Takes over the listening socket `fd`, on failure too, and returns NULL if memory ran out.
 * `access` must outlive it, and SIGPIPE must be ignored. `log` hears of refused peers. */
struct adb_device *adb_device_new(struct event_base *base, int fd, const struct access *access,
                                  void (*log)(const char *line));
void adb_device_free(struct adb_device *device);
