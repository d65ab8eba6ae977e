/* The static functions here expect their caller to hold the list's lock. */
#include "inspect/symbols/cache.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>

enum {
    /* A module may come with a debug file, and half of all descriptors are left to other uses. */
    DESCRIPTORS_FOR_A_MODULE = 4
};

struct symbols *symbols_new(void)
{
    struct symbols *symbols = calloc(1, sizeof *symbols);
    if (symbols) {
        elf_version(EV_CURRENT);
        pthread_mutex_init(&symbols->list_lock, NULL);
        pthread_mutex_init(&symbols->naming_lock, NULL);
    }
    return symbols;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    VEC_EACH (held, &symbols->files) {
        free(held->path);
        module_free(held->module);
    }
    vec_free(&symbols->files);
    free(symbols);
}

static bool has_room(const struct symbols *symbols)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
           symbols->files.count < limit.rlim_cur / DESCRIPTORS_FOR_A_MODULE;
}

static struct module *module_of(struct elf_file *file)
{
    struct module *module = file ? calloc(1, sizeof *module) : NULL;
    if (module)
        module->file = file;
    else
        elf_file_close(file);
    return module;
}

static bool add_file(struct symbols *symbols, const char *path, struct held_file held)
{
    held.path = strdup(path);
    if (held.path && vec_push(&symbols->files, held))
        return true;
    free(held.path);
    return false;
}

static struct module *find_by_build_id(struct symbols *symbols, const char *build_id)
{
    VEC_EACH (held, &symbols->files) {
        if (held->module && strcmp(held->module->file->build_id, build_id) == 0 &&
            elf_file_intact(held->module->file))
            return held->module;
    }
    return NULL;
}

static bool same_file(const struct module *a, const struct module *b)
{
    return a && b && a->file->opened_as.st_dev == b->file->opened_as.st_dev &&
           a->file->opened_as.st_ino == b->file->opened_as.st_ino;
}

/* True if the path is known. If it has stood for several files, none of them can be trusted. */
static bool find_by_path(struct symbols *symbols, const char *path, struct module **out)
{
    bool known = false;
    VEC_EACH (held, &symbols->files) {
        if (strcmp(held->path, path) != 0 || (held->module && *held->module->file->build_id))
            continue;
        if (!known || !same_file(*out, held->module))
            *out = known ? NULL : held->module;
        known = true;
    }
    return known;
}

static struct module *find_by_inode(struct symbols *symbols, const struct mapping *mapping)
{
    VEC_EACH (held, &symbols->files) {
        if (held->module && held->inode == mapping->inode && held->device == mapping->device &&
            (held->inode || strcmp(held->path, mapping->path) == 0) &&
            elf_file_intact(held->module->file))
            return held->module;
    }
    return NULL;
}

static struct elf_file *if_mapped(struct elf_file *file, const struct mapping *mapping)
{
    if (file && file->opened_as.st_ino == mapping->inode)
        return file;
    elf_file_close(file);
    return NULL;
}

/* map_files always leads to the right file, but only root may use it. */
static struct elf_file *open_mapped(pid_t pid, const struct mapping *mapping)
{
    if (!mapping->inode)
        return elf_file_open_vdso();
    struct elf_file *file =
        elf_file_open("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid, mapping->start, mapping->end);
    file = if_mapped(file, mapping);
    if (!file && !mapping->deleted)
        file = if_mapped(elf_file_open("/proc/%d/root%s", pid, mapping->path), mapping);
    if (!file && !mapping->deleted)
        file = if_mapped(elf_file_open("%s", mapping->path), mapping);
    return file ? file : if_mapped(elf_file_open("/proc/%d/exe", pid), mapping);
}

static struct module *hold_mapped(struct symbols *symbols, pid_t pid, const struct mapping *mapping)
{
    struct module *module = find_by_inode(symbols, mapping);
    if (module)
        return module;

    struct module *at_path = NULL;
    module = module_of(open_mapped(pid, mapping));
    if (!module &&
        (!mapping->deleted || (find_by_path(symbols, mapping->path, &at_path) && !at_path)))
        return NULL;
    struct held_file held = {.device = mapping->device, .inode = mapping->inode, .module = module};
    if (add_file(symbols, mapping->path, held))
        return module;
    module_free(module);
    return NULL;
}

bool mapping_is_module(const struct mapping *mapping)
{
    return mapping->executable && (mapping->inode || strcmp(mapping->path, "[vdso]") == 0);
}

struct module *symbols_mapped_module(struct symbols *symbols, pid_t pid,
                                     const struct mapping *mapping)
{
    pthread_mutex_lock(&symbols->list_lock);
    struct module *module = hold_mapped(symbols, pid, mapping);
    pthread_mutex_unlock(&symbols->list_lock);
    return module;
}

static struct module *open_by_path(const char *path, const char *build_id)
{
    struct elf_file *file = elf_file_open("%s", path);
    if (!file || !*build_id || strcmp(file->build_id, build_id) == 0)
        return module_of(file);
    elf_file_close(file);
    return NULL;
}

struct module *symbols_module(struct symbols *symbols, const char *path, const char *build_id,
                              bool *held)
{
    /* Memory maps give paths with their links resolved, and the loader does not. */
    char resolved[PATH_MAX];
    if (!*build_id && realpath(path, resolved))
        path = resolved;

    pthread_mutex_lock(&symbols->list_lock);
    struct module *module = *build_id ? find_by_build_id(symbols, build_id) : NULL;
    *held = module || (!*build_id && find_by_path(symbols, path, &module));
    if (!*held && (module = open_by_path(path, build_id)))
        *held = has_room(symbols) && add_file(symbols, path, (struct held_file){.module = module});
    pthread_mutex_unlock(&symbols->list_lock);
    return module;
}

void symbols_hold_all(struct symbols *symbols, pid_t pid)
{
    struct maps maps;
    maps_read(pid, MAPS_RANGES, &maps, NULL);
    pthread_mutex_lock(&symbols->list_lock);
    VEC_EACH (mapping, &maps.mappings) {
        if (mapping_is_module(mapping) && has_room(symbols))
            hold_mapped(symbols, pid, mapping);
    }
    pthread_mutex_unlock(&symbols->list_lock);
    maps_free(&maps);
}

void symbols_hold(struct symbols *symbols, pid_t pid, const char *path, const char *build_id,
                  uint64_t address)
{
    pthread_mutex_lock(&symbols->list_lock);
    bool held = *build_id && find_by_build_id(symbols, build_id);
    pthread_mutex_unlock(&symbols->list_lock);
    if (held)
        return;

    struct maps maps;
    maps_read(pid, MAPS_RANGES, &maps, NULL);
    const struct mapping *mapping = maps_find(&maps, address);
    pthread_mutex_lock(&symbols->list_lock);
    if (mapping && mapping->inode && has_room(symbols))
        hold_mapped(symbols, pid, mapping);
    pthread_mutex_unlock(&symbols->list_lock);
    maps_free(&maps);

    /* It may have been unloaded already. */
    struct module *module = symbols_module(symbols, path, build_id, &held);
    if (!held)
        module_free(module);
}
