/* Opens a file's DWARF quickly. Left to itself, libdw inflates every compressed section, with zlib;
 * here only those that name code are inflated, with libdeflate. */
#pragma once

#include "inspect/symbols/elf_file.h"

#include <elfutils/libdw.h>

struct dwarf_file {
    Dwarf *dwarf;
    uint8_t *inflated; /* one mapping for all the sections */
    size_t inflated_size;
};

/* False if the file has no DWARF. Open a file once at most, and close it after `out`. */
bool dwarf_file_open(struct elf_file *file, struct dwarf_file *out);
void dwarf_file_close(struct dwarf_file *file);
