#include "inspect/symbols/module.h"

void module_free(struct module *module)
{
    if (!module)
        return;
    debug_info_close(module->debug_info);
    symbol_table_free(&module->symbols);
    elf_file_close(module->debug_file);
    elf_file_close(module->file);
    free(module);
}

bool module_intact(const struct module *module)
{
    return elf_file_intact(module->file) && elf_file_intact(module->debug_file);
}

void module_abandon_debug_info(struct module *module)
{
    module->debug_info = NULL;
    module->debug_info_read = true;
}

static void read_symbols(struct module *module)
{
    module->symbols_read = true;
    if (!elf_file_section(module->file, ".debug_info"))
        module->debug_file = elf_file_open_debug(module->file);
    if (!(module->debug_file &&
          symbol_table_read(&module->symbols, module->debug_file, ".symtab")) &&
        !symbol_table_read(&module->symbols, module->file, ".symtab"))
        symbol_table_read(&module->symbols, module->file, ".dynsym");
}

const char *module_symbol(struct module *module, uint64_t address, uint64_t *offset)
{
    if (!module->symbols_read)
        read_symbols(module);
    return symbol_table_find(&module->symbols, address, offset);
}

size_t module_lines(struct module *module, uint64_t address,
                    struct source_line lines[MAX_SOURCE_LINES])
{
    uint64_t offset;
    const char *symbol = module_symbol(module, address, &offset);
    if (!module->debug_info_read)
        module->debug_info =
            debug_info_open(module->debug_file ? module->debug_file : module->file);
    module->debug_info_read = true;

    size_t count =
        module->debug_info ? debug_info_lines(module->debug_info, address, symbol, lines) : 0;
    if (count || !symbol)
        return count;
    lines[0] = (struct source_line){.function = symbol};
    return 1;
}
