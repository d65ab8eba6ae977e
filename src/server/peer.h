/* Asks the kernel which user is at the other end of a local connection. */
#pragma once

#include "server/address.h"

#include <sys/types.h>

/* Each is false if the answer cannot be trusted. */
bool peer_of_unix_socket(int fd, uid_t *uid);
bool peer_of_loopback(const struct address *local, const struct address *peer, uid_t *uid);
