/* What exec.c needs to know about the end of a program image. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* True once the program has asked for a seccomp filter, which may kill it for any call that it
 * would not make itself. From then on we tell the launcher nothing. */
bool process_is_confined(void);

/* The kernel forgets this figure when the image ends. 0 if it cannot be read. */
uint64_t own_peak_rss(void);
