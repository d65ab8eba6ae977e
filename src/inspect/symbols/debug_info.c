/* libdw's own searches walk a unit from its start for every address. Here each level is indexed
 * when an address first falls in it: the file's units, a unit's functions, a function's inlined
 * calls. So the time follows the code that appears in stacks, not the size of the file. */
#include "inspect/symbols/debug_info.h"

#include "inspect/symbols/dwarf_file.h"
#include "inspect/symbols/range_index.h"
#include "inspect/symbols/scopes.h"

#include <dwarf.h>

/* One range of an inlined call. The calls nested in it follow its last range. */
struct inlined_range {
    uint64_t start, end;
    uint32_t nested, beyond; /* indexes: of the first nested range, and past the last */
    Dwarf_Die call;
};

struct function {
    Dwarf_Die die;
    bool indexed;
    VEC(struct inlined_range) inlined;
};

enum search_depth {
    NOT_SEARCHED,
    IN_NAMESPACES, /* where nearly all definitions are */
    EVERYWHERE,    /* also in classes and other functions */
};

struct unit {
    Dwarf_Die die;
    enum search_depth searched;
    range_index code; /* the values are indexes into `functions` */
    VEC(struct function) functions;
};

struct debug_info {
    struct dwarf_file file;
    range_index unlisted; /* the values are offsets of units */
    bool index_unreadable, unlisted_read;
    struct map unit_places; /* from offset to index into `units`, plus one */
    VEC(struct unit) units;
    struct scopes scopes;
    struct name_cache paths;
};

struct debug_info *debug_info_open(struct elf_file *file)
{
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info || !dwarf_file_open(file, &info->file)) {
        free(info);
        return NULL;
    }
    dwarf_new_oom_handler(info->file.dwarf, abort); /* its own exits, which no guard survives */
    return info;
}

static void forget_functions(struct unit *unit)
{
    VEC_EACH (function, &unit->functions)
        vec_free(&function->inlined);
    vec_free(&unit->functions);
    vec_free(&unit->code);
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    VEC_EACH (unit, &info->units)
        forget_functions(unit);
    vec_free(&info->units);
    vec_free(&info->unlisted);
    map_free(&info->unit_places);
    scopes_free(&info->scopes);
    name_cache_free(&info->paths);
    dwarf_file_close(&info->file);
    free(info);
}

static void add_ranges(range_index *index, Dwarf_Die *die, uint64_t value)
{
    Dwarf_Addr base, start, end;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &start, &end)) > 0;)
        range_index_add(index, start, end, value);
}

static bool find_unit_offset(struct debug_info *info, uint64_t address, Dwarf_Off *offset)
{
    /* The compiler's own index of units may lack some or all of them. */
    Dwarf_Aranges *index = NULL;
    if (!info->index_unreadable)
        info->index_unreadable = dwarf_getaranges(info->file.dwarf, &index, NULL) < 0;
    Dwarf_Addr start;
    Dwarf_Arange *listed = dwarf_getarange_addr(index, address);
    if (dwarf_getarangeinfo(listed, &start, NULL, offset) == 0 && start > 1)
        return true;

    if (!info->unlisted_read) {
        Dwarf_Die die;
        Dwarf_CU *unit = NULL;
        while (dwarf_get_units(info->file.dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0)
            add_ranges(&info->unlisted, &die, dwarf_dieoffset(&die));
        range_index_sort(&info->unlisted);
        info->unlisted_read = true;
    }
    const struct address_range *range = range_index_find(&info->unlisted, address);
    if (range)
        *offset = range->value;
    return range;
}

static struct unit *find_unit(struct debug_info *info, uint64_t address)
{
    Dwarf_Off offset;
    uint32_t *place =
        find_unit_offset(info, address, &offset) ? map_slot(&info->unit_places, offset) : NULL;
    if (place && !*place) {
        struct unit unit = {0};
        if (dwarf_offdie(info->file.dwarf, offset, &unit.die) && vec_push(&info->units, unit))
            *place = info->units.count;
    }
    return place && *place ? &info->units.items[*place - 1] : NULL;
}

static void index_functions(struct debug_info *info, struct unit *unit, Dwarf_Die *scope, int depth)
{
    struct scope_members members = scopes_members(&info->scopes, scope);
    for (size_t i = 0; i < members.count && depth < DEEPEST_NESTING; i++) {
        Dwarf_Die *member = &members.items[i];
        int tag = dwarf_tag(member);
        if (tag == DW_TAG_subprogram &&
            (dwarf_hasattr(member, DW_AT_low_pc) || dwarf_hasattr(member, DW_AT_ranges)) &&
            vec_push(&unit->functions, (struct function){.die = *member}))
            add_ranges(&unit->code, member, unit->functions.count - 1);
        if (tag == DW_TAG_namespace || unit->searched == EVERYWHERE)
            index_functions(info, unit, member, depth + 1);
    }
}

static struct function *find_function(struct debug_info *info, struct unit *unit, uint64_t address)
{
    const struct address_range *range;
    while (!(range = range_index_find(&unit->code, address)) && unit->searched < EVERYWHERE) {
        /* With -gsplit-dwarf the entries are in another file. */
        Dwarf_Die split = {0};
        dwarf_cu_info(unit->die.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
        unit->searched++;
        forget_functions(unit);
        index_functions(info, unit, split.addr ? &split : &unit->die, 0);
        range_index_sort(&unit->code);
    }
    return range ? &unit->functions.items[range->value] : NULL;
}

static void index_inlined(struct function *function, Dwarf_Die *scope, int depth);

static void index_call(struct function *function, Dwarf_Die *call, int depth)
{
    Dwarf_Addr base;
    struct inlined_range range = {.call = *call};
    size_t first = function->inlined.count;
    for (ptrdiff_t next = 0;
         (next = dwarf_ranges(call, next, &base, &range.start, &range.end)) > 0;)
        (void)vec_push(&function->inlined, range);

    size_t nested = function->inlined.count;
    index_inlined(function, call, depth + 1);
    for (size_t i = first; i < nested; i++) {
        function->inlined.items[i].nested = nested;
        function->inlined.items[i].beyond = function->inlined.count;
    }
}

static void index_inlined(struct function *function, Dwarf_Die *scope, int depth)
{
    Dwarf_Die child;
    if (depth > DEEPEST_NESTING)
        return;
    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_inlined_subroutine)
            index_call(function, &child, depth);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                 tag == DW_TAG_catch_block)
            index_inlined(function, &child, depth + 1);
    }
}

/* Lists the inlined calls around `address`, outermost first. */
static size_t find_calls(struct function *function, uint64_t address, Dwarf_Die **calls)
{
    if (!function->indexed)
        index_inlined(function, &function->die, 0);
    function->indexed = true;

    size_t count = 0;
    for (size_t i = 0, end = function->inlined.count; i < end && count < MAX_SOURCE_LINES - 1;) {
        struct inlined_range *range = &function->inlined.items[i];
        if (address >= range->start && address < range->end) {
            calls[count++] = &range->call;
            i = range->nested;
            end = range->beyond;
        } else {
            i = i + 1 < range->nested ? i + 1 : range->beyond;
        }
    }
    return count;
}

static const char *full_path(struct debug_info *info, struct unit *unit, const char *path)
{
    if (!path || *path == '/')
        return path;
    const char *known = name_cache_find(&info->paths, path);
    if (known)
        return known;

    Dwarf_Attribute attribute;
    const char *folder = dwarf_formstring(dwarf_attr(&unit->die, DW_AT_comp_dir, &attribute));
    const char *rest = strncmp(path, "./", 2) == 0 ? path + 2 : path;
    struct buffer joined = {0};
    if (folder && *folder == '/')
        buffer_printf(&joined, "%s/", folder);
    buffer_printf(&joined, "%s", rest);
    return name_cache_add(&info->paths, path, &joined);
}

static struct source_line place_of_code(struct debug_info *info, struct unit *unit,
                                        uint64_t address)
{
    int number = 0;
    Dwarf_Line *line = dwarf_getsrc_die(&unit->die, address);
    dwarf_lineno(line, &number);
    return (struct source_line){.file = full_path(info, unit, dwarf_linesrc(line, NULL, NULL)),
                                .line = number};
}

static struct source_line place_of_call(struct debug_info *info, struct unit *unit, Dwarf_Die *call)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, number = 0;
    Dwarf_Files *files;
    const char *path = NULL;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_getsrcfiles(&unit->die, &files, NULL) == 0)
        path = dwarf_filesrc(files, file, NULL, NULL);
    dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number);
    return (struct source_line){.file = full_path(info, unit, path), .line = number};
}

size_t debug_info_lines(struct debug_info *info, uint64_t address, const char *symbol,
                        struct source_line lines[MAX_SOURCE_LINES])
{
    struct unit *unit = find_unit(info, address);
    if (!unit)
        return 0;
    struct function *function = find_function(info, unit, address);
    Dwarf_Die *calls[MAX_SOURCE_LINES];
    size_t count = function ? find_calls(function, address, calls) : 0;

    lines[0] = place_of_code(info, unit, address);
    for (size_t i = 0; i < count; i++) {
        Dwarf_Die *call = calls[count - 1 - i];
        lines[i].function = scopes_function_name(&info->scopes, call);
        lines[i + 1] = place_of_call(info, unit, call);
    }
    lines[count].function =
        symbol || !function ? symbol : scopes_function_name(&info->scopes, &function->die);
    return count + 1;
}
