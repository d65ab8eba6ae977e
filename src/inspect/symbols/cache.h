/* The modules that a run keeps open. */
#pragma once

#include "inspect/maps.h"
#include "inspect/symbols.h"
#include "inspect/symbols/module.h"

#include <pthread.h>

struct held_file {
    char *path;
    uint64_t device, inode; /* as a memory map gave them; 0 if it was opened by path */
    struct module *module;  /* NULL if the file had gone: what is at its path now is another */
};

struct symbols {
    pthread_mutex_t list_lock; /* never held for long */
    VEC(struct held_file) files;
    pthread_mutex_t naming_lock; /* held while any module's contents are read */
};

/* Whether a mapping holds the code of a module. */
bool mapping_is_module(const struct mapping *mapping);

/* The module that `pid` has mapped there, or NULL. It lasts as long as `symbols`. */
struct module *symbols_mapped_module(struct symbols *symbols, pid_t pid,
                                     const struct mapping *mapping);

/* The module with this build id, or at this path if the id is empty; NULL if there is none.
 * If `*held` comes back false there was no room to keep it, and the caller frees it. */
struct module *symbols_module(struct symbols *symbols, const char *path, const char *build_id,
                              bool *held);
