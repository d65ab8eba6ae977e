#include "inspect/symbols/symbol_table.h"

bool symbol_table_read(struct symbol_table *table, struct elf_file *file, const char *section_name)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, section_name);
    if (!gelf_getshdr(section, &header))
        return false;
    Elf_Data *symbols = elf_getdata(section, NULL);
    Elf_Data *names = elf_getdata(elf_getscn(elf_file_contents(file), header.sh_link), NULL);
    const char *text = names && names->d_size ? names->d_buf : NULL;
    if (!text || text[names->d_size - 1] != '\0')
        return false;

    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) != STT_TLS &&
            symbol.st_name && symbol.st_name < names->d_size)
            range_index_add(&table->symbols, symbol.st_value, symbol.st_value + symbol.st_size,
                            (uintptr_t)(text + symbol.st_name));
    }
    range_index_sort(&table->symbols);
    return true;
}

void symbol_table_free(struct symbol_table *table)
{
    vec_free(&table->symbols);
    name_cache_free(&table->names);
}

/* Of aliases such as __GI___strdup, __strdup and strdup, people know the plainest. */
static bool is_plainer(const char *name, const char *other)
{
    size_t underscores = strspn(name, "_"), other_underscores = strspn(other, "_");
    if (underscores != other_underscores)
        return underscores < other_underscores;
    return strcspn(name, "@") < strcspn(other, "@");
}

const char *symbol_table_find(struct symbol_table *table, uint64_t address, uint64_t *offset)
{
    const struct address_range *found = range_index_find(&table->symbols, address);
    if (!found)
        return NULL;
    *offset = address - found->start;
    const char *known = name_cache_find(&table->names, found);
    if (known)
        return known;

    const char *symbol = (const char *)found->value;
    for (const struct address_range *alias = found; alias > table->symbols.items;) {
        alias--;
        if (alias->start != found->start || alias->end != found->end)
            break;
        if (is_plainer((const char *)alias->value, symbol))
            symbol = (const char *)alias->value;
    }
    struct buffer name = {0};
    name_put_symbol(&name, symbol);
    return name_cache_add(&table->names, found, &name);
}
