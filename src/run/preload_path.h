/* Finds the preload that belongs to this executable. */
#pragma once

#include "base/error.h"

#include <limits.h>

/* Gives an absolute path that can stand in LD_PRELOAD. */
int preload_path_find(char path[PATH_MAX], struct error *error);
