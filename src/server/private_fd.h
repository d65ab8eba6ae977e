/* Descriptors that a forked child must not keep: it would hold ports and connections open, and
 * steal the loop's wake-ups. In the child, each number refers to something inert instead, so that
 * an event base that still lists it confuses it with nothing. */
#pragma once

#include <stdbool.h>

/* False if memory ran out; `fd` is then closed. */
bool private_fd_adopt(int fd);
void private_fd_close(int fd);
