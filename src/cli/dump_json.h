#pragma once

#include "base/output.h"
#include "profile/select.h"

/* One heap of one process, as docs/formats.md describes. */
int export_json(const struct view *view, struct output *output, struct error *error);
