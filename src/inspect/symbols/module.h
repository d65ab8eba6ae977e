/* An executable or a library, with the symbols and debug information that name its addresses. */
#pragma once

#include "inspect/symbols/debug_info.h"
#include "inspect/symbols/symbol_table.h"

/* Set `file` and zero the rest. It is read bit by bit, so one thread uses it at a time. */
struct module {
    struct elf_file *file;
    struct elf_file *debug_file; /* NULL unless the debug information is separate */
    struct symbol_table symbols;
    struct debug_info *debug_info;
    bool symbols_read, debug_info_read;
};

/* Closes the files too. */
void module_free(struct module *module);

/* Check this before each batch of lookups. */
bool module_intact(const struct module *module);

/* After a crash in libdw, whose state is then unfit even to be freed. The symbols remain. */
void module_abandon_debug_info(struct module *module);

/* The function or variable that covers an address, or NULL. */
const char *module_symbol(struct module *module, uint64_t address, uint64_t *offset);
/* As debug_info_lines, but with the symbol alone where there is no debug information. */
size_t module_lines(struct module *module, uint64_t address,
                    struct source_line lines[MAX_SOURCE_LINES]);
