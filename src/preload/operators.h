#pragma once

#include "preload/next.h"

/* Decides how each C++ operator will be served. */
void operators_look_up(const struct next *found);
