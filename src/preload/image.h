/* Judges from a program's file whether the preload can enter it. The launcher and the preload
 * share this, so it allocates nothing and leaves errno alone. */
#pragma once

#include "preload/attach.h"

#include <stdbool.h>

/* A hint only: the proof is whether the process attaches. Follows "#!" lines.
 * A relative path starts at the descriptor `folder`. */
enum obstacle image_obstacle(int folder, const char *path);

/* The same for the file that execvp would choose. `search_path` may be NULL. */
enum obstacle image_obstacle_on_path(const char *name, const char *search_path);

/* Whether the loader would print a complaint, or fail, if it met the preload. */
static inline bool obstacle_upsets_loader(enum obstacle obstacle)
{
    return obstacle == OBSTACLE_OTHER_MACHINE || obstacle == OBSTACLE_OTHER_LIBC ||
           obstacle == OBSTACLE_PRELOAD_OUT_OF_REACH;
}
