#pragma once

#include "preload/next.h"

/* Decides how each C++ operator will be served. `allocator` is the module behind malloc. */
void operators_look_up(const struct code_range *allocator);
