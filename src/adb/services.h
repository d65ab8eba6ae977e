/* What the device offers when an adb server opens a stream. */
#pragma once

#include "protocol/bytes.h"

/* The device's side of the opening exchange. It lists no features: each changes what clients send.
 */
#define ADB_BANNER                                                                                 \
    "device::ro.product.name=heapwire;ro.product.model=heapwire;ro.product.device=heapwire;"

enum service_kind {
    SERVICE_REFUSED,
    SERVICE_ANSWER,  /* send `text`, then close */
    SERVICE_TRACKER, /* send `text`, then the list of processes whenever it changes */
    SERVICE_RELAY,   /* pass bytes to and from `fd` */
};

struct service {
    enum service_kind kind;
    struct buffer text;
    int fd;
};

/* The caller owns the result's text and descriptor. */
struct service service_open(const char *name);

/* Appends the processes as a tracker sends them. False if they cannot be listed now. */
bool services_put_tracked_list(struct buffer *out);
