/* Fetches a heap dump in HPROF form from a live process. */
#pragma once

#include "inspect/process.h"

struct client;

/* Writes the dump to `fd` as it arrives. After a failure, what was written is of no use. */
int client_heap_dump(struct client *client, const struct dump_request *request, int fd,
                     struct error *error);
