/* Finds the source lines and inlined calls behind an address, from DWARF.
 * Open and search under run_guarded. */
#pragma once

#include "inspect/symbols/elf_file.h"

#include <stddef.h>

struct debug_info;

/* The texts last as long as the debug_info, and are NULL if unknown. */
struct source_line {
    const char *function, *file;
    uint32_t line;
};

enum {
    MAX_SOURCE_LINES = 128 /* for one address */
};

/* NULL if the file has no DWARF. The file must stay open. */
struct debug_info *debug_info_open(struct elf_file *file);
void debug_info_close(struct debug_info *info);

/* Fills in a line for each inlined callee, innermost first, then one for the function that holds
 * them, and returns how many that is. That function is called `symbol`, unless it is NULL. */
size_t debug_info_lines(struct debug_info *info, uint64_t address, const char *symbol,
                        struct source_line lines[MAX_SOURCE_LINES]);
