/* Notices when the program installs a seccomp filter. */
#pragma once

#include <stdbool.h>

/* True once the program has asked for a filter, which may kill it for any call that it would not
 * make itself. From then on we tell the launcher nothing. */
bool process_is_confined(void);
