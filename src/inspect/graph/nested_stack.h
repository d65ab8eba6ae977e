/* Tells whether a thread runs on a stack that is a local variable in its own: a signal stack, or
 * one given to makecontext. Live frames then lie below its stack pointer. */
#pragma once

#include "inspect/remote_memory.h"

/* The thread's own stack is [start, end). When in doubt, the answer is yes. */
bool runs_on_nested_stack(const struct remote_memory *memory, uint64_t start,
                          uint64_t stack_pointer, uint64_t end);
