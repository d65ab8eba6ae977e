#include "inspect/symbols/scopes.h"

#include <dwarf.h>

void scopes_free(struct scopes *scopes)
{
    VEC_EACH (list, &scopes->lists)
        free(list->items);
    vec_free(&scopes->lists);
    map_free(&scopes->places);
    name_cache_free(&scopes->names);
}

static bool is_member(Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_subprogram:
        return true;
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_class_type:
    case DW_TAG_structure_type:
    case DW_TAG_union_type:
    case DW_TAG_enumeration_type:
    case DW_TAG_lexical_block:
        return dwarf_haschildren(die) > 0;
    default:
        return false;
    }
}

struct scope_members scopes_members(struct scopes *scopes, Dwarf_Die *scope)
{
    uint32_t *place =
        dwarf_haschildren(scope) > 0 ? map_slot(&scopes->places, (uintptr_t)scope->addr) : NULL;
    if (!place || !vec_reserve(&scopes->lists, scopes->lists.count + 1))
        return (struct scope_members){0};
    if (!*place) {
        VEC(Dwarf_Die) found = {0};
        Dwarf_Die child;
        for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
            if (is_member(&child))
                (void)vec_push(&found, child);
        }
        scopes->lists.items[scopes->lists.count] = (struct scope_members){found.items, found.count};
        *place = ++scopes->lists.count;
    }
    return scopes->lists.items[*place - 1];
}

/* The member of `scope` that `inner` is, or lies in. */
static Dwarf_Die *member_around(struct scopes *scopes, Dwarf_Die *scope, const Dwarf_Die *inner)
{
    struct scope_members members = scopes_members(scopes, scope);
    size_t low = 0, high = members.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (members.items[middle].addr <= inner->addr)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &members.items[low - 1] : NULL;
}

static const char *function_name(struct scopes *scopes, Dwarf_Die *function, int depth);

static void put_scope(struct scopes *scopes, struct buffer *out, Dwarf_Die *scope,
                      const char *member, int depth)
{
    int tag = dwarf_tag(scope);
    const char *name = dwarf_diename(scope);
    if (tag == DW_TAG_lexical_block)
        return;
    if (tag == DW_TAG_subprogram) {
        name = function_name(scopes, scope, depth + 1);
        out->size = 0;
    }
    if (!name && tag == DW_TAG_namespace)
        name = "(anonymous namespace)";
    if (!name)
        name = strncmp(member, "operator()", strlen("operator()")) == 0 ? "{lambda}" : "{unnamed}";
    buffer_printf(out, "%s::", name);
}

/* GCC gives no mangled name to a function that only one file can call, and that includes every
 * standard template used with a lambda or a local type. */
static void put_qualified(struct scopes *scopes, struct buffer *out, Dwarf_Die *declaration,
                          const char *name, int depth)
{
    Dwarf_Die unit;
    Dwarf_Die *scope = dwarf_diecu(declaration, &unit, NULL, NULL);
    while (scope && (scope = member_around(scopes, scope, declaration)) &&
           scope->addr != declaration->addr)
        put_scope(scopes, out, scope, name, depth);
    if (!scope)
        out->size = 0;
    buffer_printf(out, "%s", name);
}

static bool follow(Dwarf_Die *die, unsigned link)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, link, &attribute), &target))
        return false;
    *die = target;
    return true;
}

static const char *inherited_text(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_name(struct scopes *scopes, Dwarf_Die *function, int depth)
{
    Dwarf_Die origin = *function;
    follow(&origin, DW_AT_abstract_origin);
    const char *known = name_cache_find(&scopes->names, origin.addr);
    if (known || depth > DEEPEST_NESTING)
        return known;

    struct buffer name = {0};
    const char *mangled = inherited_text(&origin, DW_AT_linkage_name);
    const char *plain = inherited_text(&origin, DW_AT_name);
    if (!(mangled && name_put_demangled(&name, mangled)) && plain) {
        Dwarf_Die declaration = origin;
        for (int links = 0; links < DEEPEST_NESTING; links++) {
            if (!follow(&declaration, DW_AT_abstract_origin) &&
                !follow(&declaration, DW_AT_specification))
                break;
        }
        put_qualified(scopes, &name, &declaration, plain, depth);
    }
    return name_cache_add(&scopes->names, origin.addr, &name);
}

const char *scopes_function_name(struct scopes *scopes, Dwarf_Die *function)
{
    return function_name(scopes, function, 0);
}
