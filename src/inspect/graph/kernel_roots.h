/* Finds the pointers that a process has left with the kernel, which hands them back with events. */
#pragma once

#include "inspect/graph/heap_graph.h"

#include <sys/types.h>

/* Adds roots for the data of epoll entries and POSIX timers. False if memory ran out. */
bool kernel_roots_find(pid_t tid, struct heap_graph *graph);
