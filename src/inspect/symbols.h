/* Names code and data from ELF symbols and DWARF. One cache of open files serves every process of
 * a run, and any thread may use it. A file is known by its build id, or by its path if it has none.
 * Nothing here fails: what cannot be named stays as module and offset. */
#pragma once

#include "profile/profile.h"

#include <sys/types.h>

struct symbols;

/* NULL if memory ran out. Cheap: files are read only once a name is needed. */
struct symbols *symbols_new(void);
void symbols_free(struct symbols *symbols);

/* Opens a module that `pid` has loaded at `address` and keeps it open, so that it can be named
 * after it is deleted or replaced, or from another mount namespace. Never waits for naming. */
void symbols_hold(struct symbols *symbols, pid_t pid, const char *path, const char *build_id,
                  uint64_t address);
/* The same for every module that `pid` has loaded now. */
void symbols_hold_all(struct symbols *symbols, pid_t pid);

/* Gives lines to the native frames that have none. Modules that are not held are opened by path.
 * Functions are qualified, and have no return type or parameters: "std::vector<int>::resize". */
void symbols_name_all(struct symbols *symbols, struct profile *profile);
/* The same for the frames of some stacks only. */
void symbols_name_stacks(struct symbols *symbols, struct profile *profile, const stack_id *stacks,
                         size_t count);

/* Where a live process had its modules at one moment. Free it before its `symbols`. */
struct loaded_modules;
/* NULL if the process is gone or closed to us, or memory ran out. */
struct loaded_modules *loaded_modules_read(struct symbols *symbols, pid_t pid);
void loaded_modules_free(struct loaded_modules *modules);

struct global_symbol {
    const char *module; /* its path; valid until the modules are freed */
    char name[256];     /* demangled; empty if no symbol covers the address */
    uint64_t offset;    /* into the variable, or else into the module */
};
/* False if the address lies in no module, .bss included, or `modules` is NULL. */
bool loaded_modules_global(struct loaded_modules *modules, uint64_t address,
                           struct global_symbol *out);
