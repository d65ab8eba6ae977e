/* Divides a process's address space by what each part is for. The kernel merges neighbouring
 * mappings that have nothing to do with each other, so an area is often less than a mapping. */
#pragma once

#include "inspect/ledger_reader.h"
#include "inspect/remote_memory.h"

enum area_kind {
    AREA_ANONYMOUS, /* nobody's in particular: the loader's, or a block that was mapped alone */
    AREA_FILE,
    AREA_GLOBALS,   /* a module's data and bss */
    AREA_PROGRAM,   /* anonymous memory that the program mapped */
    AREA_ALLOCATOR, /* blocks, and the free space and headers between them */
    AREA_STACK,
    AREA_DEAD_STACK, /* below the stack pointer, or left by a thread that has ended */
    AREA_THREAD_LOCAL,
    AREA_HEAPWIRE,
    AREA_KINDS,
};

struct area {
    uint64_t start, end;
    enum area_kind kind;
    pid_t tid; /* of a stopped thread that it belongs to, or 0 */
    const struct mapping *mapping;
};

typedef VEC(struct area) area_list; /* by rising address */

/* Where a stopped thread is. Its stack is dead below `stack_pointer`. */
struct thread_position {
    pid_t tid;
    uint64_t thread_pointer;
    uint64_t stack_pointer;
};

/* Fills an empty list. With no `threads`, the process may be running, and then stacks in use are
 * not told from dead ones. Returns 0 or a negative errno. */
int areas_find(const struct remote_memory *memory, struct ledger_reader *reader,
               const struct thread_position *threads, size_t thread_count, area_list *areas);

/* The area that holds `address`, or NULL. */
const struct area *area_at(const area_list *areas, uint64_t address);

/* Gives the mapped parts of [start, end) a kind. False if memory ran out. */
bool areas_claim(area_list *areas, uint64_t start, uint64_t end, enum area_kind kind, pid_t tid);

/* Whether it is of a file whose name starts with `prefix`. */
bool mapping_is_of_module(const struct mapping *mapping, const char *prefix);
