/* An ELF file's functions and variables, by address. */
#pragma once

#include "inspect/symbols/elf_file.h"
#include "inspect/symbols/names.h"
#include "inspect/symbols/range_index.h"

/* Zero-initialise it. It points into the file, which must stay open. */
struct symbol_table {
    range_index symbols; /* the values point to the raw names */
    struct name_cache names;
};

/* False if the file has no such section. */
bool symbol_table_read(struct symbol_table *table, struct elf_file *file, const char *section);
void symbol_table_free(struct symbol_table *table);

/* The symbol whose size covers `address`, or NULL: the nearest name would often be a wrong one. */
const char *symbol_table_find(struct symbol_table *table, uint64_t address, uint64_t *offset);
