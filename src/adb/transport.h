/* One adb server's connection, which carries all of its streams. */
#pragma once

#include "protocol/bytes.h"

#include <event2/event.h>
#include <sys/queue.h>

LIST_HEAD(transport_list, transport);

/* Takes over `fd`. The transport leaves the list and frees itself when its connection ends, or at
 * the first broken message. */
void transport_start(struct event_base *base, int fd, struct transport_list *list);
void transports_close(struct transport_list *list);

/* Offers the list of processes to the streams that track it. */
void transports_announce(struct transport_list *list, const struct buffer *processes);
