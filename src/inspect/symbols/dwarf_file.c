#include "inspect/symbols/dwarf_file.h"

#include "base/vec.h"

#include <libdeflate.h>
#include <sys/mman.h>

enum {
    SECTION_ALIGNMENT = 16,
    BEST_DEFLATE_RATIO = 1032,
};

static const char *const unused_sections[] = {
    ".debug_loc",     ".debug_loclists", ".debug_macro",
    ".debug_macinfo", ".debug_frame",    ".debug_pubnames",
};

static const char *const used_sections[] = {
    ".debug_info",     ".debug_abbrev",      ".debug_line",    ".debug_str",    ".debug_line_str",
    ".debug_rnglists", ".debug_str_offsets", ".debug_aranges", ".debug_ranges", ".debug_addr",
};

static void hide_section(Elf_Scn *section)
{
    GElf_Shdr header;
    if (gelf_getshdr(section, &header)) {
        header.sh_type = SHT_NOBITS;
        gelf_update_shdr(section, &header);
    }
}

/* 0 unless the section is deflated. */
static size_t inflated_size(Elf_Scn *section)
{
    GElf_Chdr compression;
    if (!section || !gelf_getchdr(section, &compression) || compression.ch_type != ELFCOMPRESS_ZLIB)
        return 0;
    bool plausible = compression.ch_size / BEST_DEFLATE_RATIO <= elf_getdata(section, NULL)->d_size;
    return plausible ? compression.ch_size : 0;
}

/* Makes the section look to libdw as if it had never been compressed. */
static void inflate_section(struct libdeflate_decompressor *inflater, Elf_Scn *section,
                            uint8_t *room, size_t size)
{
    GElf_Shdr header;
    Elf_Data *data = elf_getdata(section, NULL);
    if (!gelf_getshdr(section, &header) || data->d_size < sizeof(Elf64_Chdr) ||
        libdeflate_zlib_decompress(inflater, (uint8_t *)data->d_buf + sizeof(Elf64_Chdr),
                                   data->d_size - sizeof(Elf64_Chdr), room, size, NULL))
        return;
    data->d_buf = room;
    data->d_size = size;
    data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~SHF_COMPRESSED;
    gelf_update_shdr(section, &header);
}

static void inflate_sections(struct elf_file *file, struct dwarf_file *out)
{
    size_t total = 0;
    for (size_t i = 0; i < COUNT_OF(used_sections); i++)
        total +=
            roundup(inflated_size(elf_file_section(file, used_sections[i])), SECTION_ALIGNMENT);
    if (!total)
        return;
    uint8_t *room = mmap(NULL, total, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (room == MAP_FAILED)
        return;
    out->inflated = room;
    out->inflated_size = total;

    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    for (size_t i = 0; i < COUNT_OF(used_sections) && inflater; i++) {
        Elf_Scn *section = elf_file_section(file, used_sections[i]);
        size_t size = inflated_size(section);
        if (size)
            inflate_section(inflater, section, room, size);
        room += roundup(size, SECTION_ALIGNMENT);
    }
    libdeflate_free_decompressor(inflater);
}

bool dwarf_file_open(struct elf_file *file, struct dwarf_file *out)
{
    *out = (struct dwarf_file){0};
    if (!elf_file_section(file, ".debug_info"))
        return false;
    for (size_t i = 0; i < COUNT_OF(unused_sections); i++)
        hide_section(elf_file_section(file, unused_sections[i]));
    inflate_sections(file, out);
    out->dwarf = dwarf_begin_elf(elf_file_contents(file), DWARF_C_READ, NULL);
    if (!out->dwarf)
        dwarf_file_close(out);
    return out->dwarf;
}

void dwarf_file_close(struct dwarf_file *file)
{
    dwarf_end(file->dwarf);
    if (file->inflated)
        munmap(file->inflated, file->inflated_size);
    *file = (struct dwarf_file){0};
}
