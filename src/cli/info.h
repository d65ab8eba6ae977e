#pragma once

#include "cli/json.h"

/* The object that `info --json` prints. */
json_t *json_info(const struct view *view);
