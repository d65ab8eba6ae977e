/* Works out what a TARGET means, and connects to it if it is live. */
#pragma once

#include "client/connection.h"

/* Sets `*out` to NULL if `text` names a file. `pid`, unless 0, picks among processes that share a
 * name. A process comes before a file of the same name, which is usually its executable. */
int locate(const char *text, uint32_t pid, struct connection **out, struct error *error);
