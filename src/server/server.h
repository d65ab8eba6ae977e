/* Serves processes over JDWP from an event loop: each on a Unix socket, and all on TCP if asked.
 * Call everything on the loop's thread, or while the loop is not running. The base needs no
 * locks. The server never prints and raises no SIGPIPE. A forked child holds none of its sockets,
 * and may free it (if the loop ran on the forking thread) or just forget it. */
#pragma once

#include "inspect/process.h"
#include "server/access.h"
#include "server/worker.h"

struct server;

/* Any member may be NULL. */
struct server_callbacks {
    void (*log)(void *context, const char *line);
    void (*first_client)(void *context); /* once, at the first handshake; `ps` makes none */
    void *context;
    bool tcp_only; /* leave the runtime folder to another server of the same processes */
};

/* Fails if the runtime folder cannot be made or is not safe. */
int server_new(struct event_base *base, const struct server_callbacks *callbacks,
               struct server **out, struct error *error);
/* Waits for the worker, closes every connection and removes the sockets. */
void server_free(struct server *server);

/* Also serves on "[HOST:]PORT", once. `access` must outlive the server; NULL admits only this
 * user and root. A client that comes while no process is served waits for one. */
int server_listen(struct server *server, const char *address, const struct access *access,
                  struct address *bound, struct error *error);

/* Holds a reference until the process is removed. After an exec, add the new image first: it
 * takes over the socket and the clients of the one with the same pid, which is thereby removed. */
int server_add_process(struct server *server, struct process *process, struct error *error);
/* Its clients get the answers that they are owed, then end of file. Ignores one not served. */
void server_remove_process(struct server *server, struct process *process);

struct worker *server_worker(struct server *server);
