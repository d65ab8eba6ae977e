/* The nesting of namespaces, classes and functions in DWARF. Entries have no link to their parent
 * and can only be walked in order, so each scope's members are listed once, when first needed. */
#pragma once

#include "inspect/symbols/names.h"

#include <elfutils/libdw.h>

enum {
    DEEPEST_NESTING = 256 /* bounds every recursion, in case a file is damaged */
};

struct scope_members {
    Dwarf_Die *items; /* in the order of the file; they never move */
    size_t count;
};

/* Zero-initialise it. */
struct scopes {
    struct map places; /* index into `lists`, plus one */
    VEC(struct scope_members) lists;
    struct name_cache names;
};

void scopes_free(struct scopes *scopes);

/* The children of `scope` that are functions or can contain some. */
struct scope_members scopes_members(struct scopes *scopes, Dwarf_Die *scope);

/* The qualified name of a function or of an inlined call's callee, or NULL. */
const char *scopes_function_name(struct scopes *scopes, Dwarf_Die *function);
