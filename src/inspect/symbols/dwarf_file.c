#include "inspect/symbols/dwarf_file.h"

#include "base/large_array.h"
#include "base/parallel.h"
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

struct deflated_section {
    Elf_Scn *section;
    Elf_Data *data;
    uint8_t *room;
    size_t size; /* once inflated */
    bool inflated;
};

struct share {
    struct deflated_section *first, *end;
};

static bool find_deflated(Elf_Scn *section, struct deflated_section *out)
{
    GElf_Chdr compression;
    if (!section || !gelf_getchdr(section, &compression) || compression.ch_type != ELFCOMPRESS_ZLIB)
        return false;
    *out =
        (struct deflated_section){section, elf_getdata(section, NULL), .size = compression.ch_size};
    return out->data && out->data->d_size > sizeof(Elf64_Chdr) &&
           out->size / BEST_DEFLATE_RATIO <= out->data->d_size;
}

static void *inflate_share(void *context)
{
    const struct share *share = context;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    for (struct deflated_section *next = share->first; inflater && next < share->end; next++) {
        const uint8_t *stream = (const uint8_t *)next->data->d_buf + sizeof(Elf64_Chdr);
        next->inflated =
            libdeflate_zlib_decompress(inflater, stream, next->data->d_size - sizeof(Elf64_Chdr),
                                       next->room, next->size, NULL) == LIBDEFLATE_SUCCESS;
    }
    libdeflate_free_decompressor(inflater);
    return NULL;
}

/* Makes the section look to libdw as if it had never been compressed. */
static void replace_contents(const struct deflated_section *deflated)
{
    GElf_Shdr header;
    if (!deflated->inflated || !gelf_getshdr(deflated->section, &header))
        return;
    deflated->data->d_buf = deflated->room;
    deflated->data->d_size = deflated->size;
    deflated->data->d_type = ELF_T_BYTE;
    header.sh_flags &= ~SHF_COMPRESSED;
    gelf_update_shdr(deflated->section, &header);
}

static void inflate_sections(struct elf_file *file, struct dwarf_file *out)
{
    struct deflated_section sections[COUNT_OF(used_sections)];
    size_t count = 0, total = 0;
    for (size_t i = 0; i < COUNT_OF(used_sections); i++) {
        if (find_deflated(elf_file_section(file, used_sections[i]), &sections[count])) {
            total += roundup(sections[count].size, SECTION_ALIGNMENT);
            count++;
        }
    }
    if (!total)
        return;
    uint8_t *room = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return;
    prefault(room, total);
    out->inflated = room;
    out->inflated_size = total;
    for (size_t i = 0; i < count; i++) {
        sections[i].room = room;
        room += roundup(sections[i].size, SECTION_ALIGNMENT);
    }

    /* .debug_info, the first, is usually larger than all the rest. */
    struct share shares[] = {{sections + 1, sections + count}, {sections, sections + 1}};
    if (count_shares(total) > 1)
        work_in_parallel(inflate_share, shares, COUNT_OF(shares), sizeof *shares);
    else
        inflate_share(&(struct share){sections, sections + count});
    for (size_t i = 0; i < count; i++)
        replace_contents(&sections[i]);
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
