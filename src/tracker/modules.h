/* The loaded modules that stacks have passed through, recorded at first sight. */
#pragma once

#include "tracker/eh_frame.h"
#include "tracker/storage.h"

/* Finds the module that holds `address`, or returns 0. `image` may be NULL. */
uint32_t module_at(uintptr_t address, struct eh_image *image);

/* Marks the module unloaded and returns it, if `block` is the loader's record of one. */
const struct ledger_module *module_unload(const void *block);

/* Marks as unloaded any module whose place the one at `address` has taken. True if it did. */
bool module_unload_replaced(uintptr_t address);

/* Notes the executable's path while /proc can still be reached. */
void modules_start(void);

static inline struct ledger_module *module_entry(uint32_t id)
{
    return table_entry(TABLE_MODULES, id, sizeof(struct ledger_module));
}
