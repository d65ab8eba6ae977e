/* Where a live process has its modules. */
#pragma once

#include "inspect/symbols/cache.h"

struct loaded_module {
    struct module *module;
    const char *path;
    uint64_t bias;
};

struct loaded_modules {
    struct symbols *symbols;
    struct maps maps;
    VEC(struct loaded_module) list;
    range_index extents; /* the values are indexes into `list` */
};

/* The module whose segments span `address`, or NULL. */
const struct loaded_module *loaded_modules_find(const struct loaded_modules *modules,
                                                uint64_t address);
