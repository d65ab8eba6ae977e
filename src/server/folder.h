/* The runtime folder, where each served process has a socket named PID-NAME.sock.
 * The name tells clients enough to list the processes without talking to a server, which may be
 * stopped. A socket gets its name only once it listens, so one that refuses is stale. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    SOCKET_PROCESS_NAME_SIZE = 64
};

struct folder {
    char path[PATH_MAX]; /* absolute */
    bool is_named_by_user;
};

/* $HEAPWIRE_DIR, else $XDG_RUNTIME_DIR/heapwire, else heapwire-UID in the temporary folder. */
int folder_choose(struct folder *folder, struct error *error);
/* Makes the folder if need be, and checks that only this user can enter it. */
int folder_prepare(const struct folder *folder, struct error *error);

/* Returns the socket's path, which the caller frees, or NULL. A long name is cut. */
char *folder_socket_path(const struct folder *folder, uint32_t pid, const char *name);
/* False if the file's name is not that of such a socket. */
bool socket_name_parse(const char *file, uint32_t *pid, char name[SOCKET_PROCESS_NAME_SIZE]);

/* Returns a non-blocking socket that listens at `path`, in place of what was there, or a negative
 * errno. */
int socket_publish(const char *path, ino_t *inode, struct error *error);
/* As connect, but returns a negative errno, and the folder's path may be of any length. */
int socket_connect(int fd, const char *path);
