/* What exec.c needs to know about the end of a program image. */
#pragma once

#include <stdint.h>

/* The kernel forgets this figure when the image ends. 0 if it cannot be read. */
uint64_t own_peak_rss(void);
