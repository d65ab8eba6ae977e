#include "inspect/symbols/loaded.h"

#include "inspect/procfs.h"

#include <stdio.h>

static void add_module(struct loaded_modules *modules, pid_t pid, const struct mapping *code)
{
    struct module *module = symbols_mapped_module(modules->symbols, pid, code);
    if (!module)
        return;
    const struct elf_file *file = module->file;
    uint64_t bias = code->start - code->offset - file->code_shift;
    if (vec_push(&modules->list, (struct loaded_module){module, code->path, bias}))
        range_index_add(&modules->extents, bias + file->start, bias + file->end,
                        modules->list.count - 1);
}

struct loaded_modules *loaded_modules_read(struct symbols *symbols, pid_t pid)
{
    struct loaded_modules *modules = calloc(1, sizeof *modules);
    pid = procfs_living_thread(pid);
    if (!modules || maps_read(pid, MAPS_RANGES, &modules->maps, NULL) < 0) {
        loaded_modules_free(modules);
        return NULL;
    }
    modules->symbols = symbols;
    VEC_EACH (mapping, &modules->maps.mappings) {
        bool covered = modules->extents.count && mapping->start < vec_last(&modules->extents)->end;
        if (mapping_is_module(mapping) && !covered)
            add_module(modules, pid, mapping);
    }
    range_index_sort(&modules->extents);
    return modules;
}

void loaded_modules_free(struct loaded_modules *modules)
{
    if (!modules)
        return;
    maps_free(&modules->maps);
    vec_free(&modules->list);
    vec_free(&modules->extents);
    free(modules);
}

const struct loaded_module *loaded_modules_find(const struct loaded_modules *modules,
                                                uint64_t address)
{
    const struct address_range *extent = range_index_find(&modules->extents, address);
    return extent ? &modules->list.items[extent->value] : NULL;
}

bool loaded_modules_global(struct loaded_modules *modules, uint64_t address,
                           struct global_symbol *out)
{
    const struct loaded_module *loaded = modules ? loaded_modules_find(modules, address) : NULL;
    if (!loaded)
        return false;
    out->module = loaded->path;
    out->offset = address - loaded->bias;

    pthread_mutex_lock(&modules->symbols->naming_lock);
    const char *name = module_intact(loaded->module)
                           ? module_symbol(loaded->module, out->offset, &out->offset)
                           : NULL;
    pthread_mutex_unlock(&modules->symbols->naming_lock);
    snprintf(out->name, sizeof out->name, "%s", name ? name : "");
    return true;
}
