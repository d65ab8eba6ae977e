/* The watched process's side of attach.h. Everything here may run inside malloc, a signal handler
 * or a vfork child: it allocates nothing, leaves errno alone and uses little stack. */
#pragma once

#include "preload/attach.h"

#include <stdbool.h>

#define EXPORTED __attribute__((visibility("default")))

/* Whether this process was started under a launcher, and asked for these flags. */
bool parent_wants(unsigned flags);

/* False in a vfork child, and wherever the launcher holds no ledger of this process. */
bool parent_has_our_ledger(void);
bool parent_knows_us_as_forked(void);

/* Connects and sends the notice. Returns the connection, to be closed, or a negative errno. */
int parent_notify(struct notice *notice);
int parent_send(int connection, struct notice *notice, int attached_fd);

/* Waits for the launcher to send a byte (true), or to hang up or let the time pass (false).
 * A negative time has no end. */
bool parent_await(int connection, int milliseconds);

void notice_set_name(struct notice *notice, const char *path);

/* The entry of an environment that begins with `prefix`, such as "PATH=", or NULL. */
char *const *environment_entry(char *const *environment, const char *prefix);
