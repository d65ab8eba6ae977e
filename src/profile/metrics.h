/* The totals of a profile's running processes, in Prometheus's text format. */
#pragma once

#include "profile/profile.h"
#include "protocol/bytes.h"

/* Appends them; out->failed tells if memory ran out. */
void profile_to_metrics(const struct profile *profile, struct buffer *out);
