/* Builds a profile from DDM's standard chunks alone, for a VM that lacks our extensions. */
#pragma once

#include "client/connection.h"
#include "inspect/process.h"
#include "protocol/ddm_basic.h"

int android_load(struct connection *connection, const struct ddm_hello *hello,
                 const struct profile_request *request, struct profile *profile,
                 struct error *error);

/* Asks REAQ. Returns 1 or 0, or a negative errno. */
int ask_if_recording(struct connection *connection, struct error *error);
