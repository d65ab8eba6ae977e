#include "tracker/modules.h"

#include "tracker/filter.h"
#include "tracker/system.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>

static char executable_path[PATH_MAX];
static char joined_path[PATH_MAX]; /* guarded by the storage lock */

void modules_start(void)
{
    /* With no AT_BASE, the loader was run as a command, and the program is its argument. */
    if (executable_path[0] ||
        (getauxval(AT_BASE) &&
         system_call(SYS_readlink, "/proc/self/exe", executable_path, PATH_MAX - 1) > 0))
        return;
    const char *executed = (const char *)getauxval(AT_EXECFN);
    memcpy(executable_path, executed, strnlen(executed, PATH_MAX - 1));
}

static const char *path_of(const struct link_map *map)
{
    const char *name = map->l_name[0] ? map->l_name : executable_path;
    /* The vDSO's name has no slash; a relative path that was opened always has one. */
    if (name[0] == '/' || !strchr(name, '/'))
        return name;
    long size = system_call(SYS_getcwd, joined_path, sizeof joined_path);
    if (size <= 0 || (size_t)size + strlen(name) >= sizeof joined_path)
        return name;
    joined_path[size - 1] = '/';
    memcpy(joined_path + size, name, strlen(name) + 1);
    return joined_path;
}

static void read_build_id(struct ledger_module *module, const ElfW(Phdr) * notes)
{
    uintptr_t alignment = notes->p_align == 8 ? 8 : 4;
    uintptr_t next = module->bias + notes->p_vaddr;
    uintptr_t end = next + notes->p_filesz;
    while (next + sizeof(ElfW(Nhdr)) <= end) {
        const ElfW(Nhdr) *note = (const void *)next;
        uintptr_t contents = round_up((uintptr_t)(note + 1) + note->n_namesz, alignment);
        next = round_up(contents + note->n_descsz, alignment);
        if (next <= end && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU" &&
            memcmp(note + 1, "GNU", sizeof "GNU") == 0) {
            module->build_id_size = MIN(note->n_descsz, sizeof module->build_id);
            memcpy(module->build_id, (const void *)contents, module->build_id_size);
        }
    }
}

static void describe(struct ledger_module *module, const struct dl_find_object *object)
{
    const struct link_map *map = object->dlfo_link_map;
    *module = (struct ledger_module){.bias = map->l_addr,
                                     .start = (uintptr_t)object->dlfo_map_start,
                                     .end = (uintptr_t)object->dlfo_map_end};

    /* If the kernel left gaps in the executable, the range found is only one segment's. */
    const ElfW(Phdr) *segments = (const void *)getauxval(AT_PHDR);
    size_t count = getauxval(AT_PHNUM);
    if (map->l_name[0]) {
        const ElfW(Ehdr) *elf = object->dlfo_map_start;
        if (memcmp(elf->e_ident, ELFMAG, SELFMAG) != 0 ||
            elf->e_phoff + elf->e_phnum * sizeof *segments > PAGE_BYTES)
            return;
        segments = (const void *)((const char *)elf + elf->e_phoff);
        count = elf->e_phnum;
    }
    for (const ElfW(Phdr) *segment = segments; segment < segments + count; segment++) {
        uintptr_t start = module->bias + segment->p_vaddr;
        if (segment->p_type == PT_NOTE) {
            read_build_id(module, segment);
        } else if (segment->p_type == PT_LOAD) {
            module->start = MIN(module->start, start / PAGE_BYTES * PAGE_BYTES);
            module->end = MAX(module->end, start + segment->p_memsz);
        }
    }
}

static uint32_t find_loaded(const void *link_map)
{
    for (uint32_t id = 1, count = table_count(TABLE_MODULES); id < count; id++)
        if (module_entry(id)->link_map == (uintptr_t)link_map)
            return id;
    return 0;
}

static bool is_same_image(const struct ledger_module *one, const struct ledger_module *other)
{
    return one->bias == other->bias && one->end == other->end &&
           memcmp(one->build_id, other->build_id, sizeof one->build_id) == 0;
}

/* A plugin that comes back to the same address keeps its id, or each load would add its stacks. */
static uint32_t find_unloaded(const struct ledger_module *module, const char *path)
{
    for (uint32_t id = 1; id < table_count(TABLE_MODULES); id++) {
        const struct ledger_module *old = module_entry(id);
        if (!old->link_map && is_same_image(old, module) &&
            strcmp(storage_text(old->path)->bytes, path) == 0)
            return id;
    }
    return 0;
}

static uint32_t add_module(const struct dl_find_object *object)
{
    uint32_t id = find_loaded(object->dlfo_link_map);
    struct ledger_module *module = id ? NULL : table_prepare(TABLE_MODULES, sizeof *module);
    if (!module)
        return id;
    describe(module, object);
    const char *path = path_of(object->dlfo_link_map);
    id = find_unloaded(module, path);
    if (!id) {
        module->path = storage_take_text(path, "", 0);
        if (!module->path)
            return 0;
        id = table_publish(TABLE_MODULES);
    }
    /* The loader frees this record when it unloads the module, which is how we find out. */
    filter_pin(malloc_filter, object->dlfo_link_map);
    module_entry(id)->link_map = (uintptr_t)object->dlfo_link_map;
    return id;
}

uint32_t module_at(uintptr_t address, struct eh_image *image)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0)
        return 0;
    uint32_t id = find_loaded(object.dlfo_link_map);
    if (!id && storage_lock()) {
        id = add_module(&object);
        storage_unlock();
    }
    if (id && image)
        *image = (struct eh_image){.start = (const uint8_t *)module_entry(id)->start,
                                   .end = (const uint8_t *)module_entry(id)->end,
                                   .header = object.dlfo_eh_frame};
    return id;
}

const struct ledger_module *module_unload(const void *block)
{
    uint32_t id = find_loaded(block);
    if (!id)
        return NULL;
    module_entry(id)->link_map = 0;
    return module_entry(id);
}

static bool has_name(const struct ledger_module *module, const char *name)
{
    const char *path = storage_text(module->path)->bytes;
    size_t length = strlen(path);
    return length >= strlen(name) && strcmp(path + length - strlen(name), name) == 0;
}

bool module_unload_replaced(uintptr_t address)
{
    struct dl_find_object object;
    if (_dl_find_object((void *)address, &object) != 0 || !storage_lock())
        return false;
    struct ledger_module now;
    describe(&now, &object);
    bool found = false;
    for (uint32_t id = 1; id < table_count(TABLE_MODULES); id++) {
        struct ledger_module *old = module_entry(id);
        bool same_record = old->link_map == (uintptr_t)object.dlfo_link_map;
        bool in_the_way = same_record || (old->start < now.end && now.start < old->end);
        if (old->link_map && in_the_way &&
            !(same_record && is_same_image(old, &now) &&
              has_name(old, object.dlfo_link_map->l_name))) {
            old->link_map = 0;
            found = true;
        }
    }
    storage_unlock();
    return found;
}
