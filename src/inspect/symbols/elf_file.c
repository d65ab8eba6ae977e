#include "inspect/symbols/elf_file.h"

#include "base/vec.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#define DEBUG_ROOT "/usr/lib/debug"

static void read_build_id(Elf *elf, struct elf_file *file)
{
    const void *bytes;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    for (ssize_t i = 0; i < MIN(size, BUILD_ID_SIZE / 2); i++)
        snprintf(file->build_id + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
}

static void read_segments(Elf *elf, struct elf_file *file)
{
    GElf_Phdr segment;
    bool code_seen = false;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD)
            continue;
        if (!file->end)
            file->start = segment.p_vaddr & -segment.p_align;
        file->end = segment.p_vaddr + segment.p_memsz;
        if (!code_seen && (segment.p_flags & PF_X)) {
            file->code_shift = segment.p_vaddr - segment.p_offset;
            code_seen = true;
        }
    }
}

/* Takes over `fd`. The headers are read, not mapped: most files are held but never looked into. */
static struct elf_file *identify(int fd)
{
    if (fd < 0)
        return NULL;
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    struct elf_file *file = elf_kind(elf) == ELF_K_ELF ? calloc(1, sizeof *file) : NULL;
    if (file) {
        file->fd = fd;
        fstat(fd, &file->opened_as);
        read_build_id(elf, file);
        read_segments(elf, file);
    } else {
        close(fd);
    }
    elf_end(elf);
    return file;
}

struct elf_file *elf_file_open(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    int length = vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    /* Paths come from the watched program, and merely opening a device can have effects. */
    struct stat status;
    if (length >= PATH_MAX || stat(path, &status) < 0 || !S_ISREG(status.st_mode))
        return NULL;
    return identify(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

struct elf_file *elf_file_open_vdso(void)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (!image)
        return NULL;
    ssize_t size = image->e_shoff + image->e_shnum * image->e_shentsize;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd >= 0 && write(fd, image, size) != size) {
        close(fd);
        return NULL;
    }
    return identify(fd);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->mapped);
    close(file->fd);
    free(file);
}

bool elf_file_intact(const struct elf_file *file)
{
    struct stat now;
    if (!file)
        return true;
    if (fstat(file->fd, &now) < 0 || now.st_size != file->opened_as.st_size)
        return false;
    if (memcmp(&now.st_mtim, &file->opened_as.st_mtim, sizeof now.st_mtim) == 0)
        return true;

    /* It may only have been touched. */
    struct elf_file *again = identify(fcntl(file->fd, F_DUPFD_CLOEXEC, 0));
    bool same = again && *again->build_id && strcmp(again->build_id, file->build_id) == 0;
    elf_file_close(again);
    return same;
}

Elf *elf_file_contents(struct elf_file *file)
{
    /* Private, because section headers are rewritten when their contents are inflated. */
    if (!file->mapped)
        file->mapped = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
    return file->mapped;
}

Elf_Scn *elf_file_section(struct elf_file *file, const char *name)
{
    Elf *elf = elf_file_contents(file);
    size_t names;
    if (elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS)
            continue;
        const char *found = elf_strptr(elf, names, header.sh_name);
        if (found && strcmp(found, name) == 0)
            return section;
    }
    return NULL;
}

static bool has_checksum(struct elf_file *file, uint32_t checksum)
{
    size_t size;
    const char *bytes = elf_rawfile(elf_file_contents(file), &size);
    return bytes && libdeflate_crc32(0, bytes, size) == checksum;
}

/* Returns `debug` if it belongs to `file`, and closes it otherwise. */
static struct elf_file *if_matching(struct elf_file *debug, const struct elf_file *file,
                                    uint32_t checksum)
{
    if (debug && debug->opened_as.st_ino != file->opened_as.st_ino &&
        (*file->build_id ? strcmp(debug->build_id, file->build_id) == 0
                         : has_checksum(debug, checksum)))
        return debug;
    elf_file_close(debug);
    return NULL;
}

static struct elf_file *follow_debug_link(struct elf_file *file)
{
    static const struct {
        const char *before, *after; /* the folder of the file itself */
    } places[] = {{"", ""}, {"", "/.debug"}, {DEBUG_ROOT, ""}};

    GElf_Word checksum;
    const char *name = dwelf_elf_gnu_debuglink(elf_file_contents(file), &checksum);
    char descriptor[32], path[PATH_MAX] = "";
    snprintf(descriptor, sizeof descriptor, "/proc/self/fd/%d", file->fd);
    if (!name || readlink(descriptor, path, sizeof path - 1) < 0)
        return NULL;

    const char *folder = dirname(path);
    struct elf_file *debug = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !debug; i++) {
        debug = elf_file_open("%s%s%s/%s", places[i].before, folder, places[i].after, name);
        debug = if_matching(debug, file, checksum);
    }
    return debug;
}

struct elf_file *elf_file_open_debug(struct elf_file *file)
{
    struct elf_file *debug = NULL;
    if (*file->build_id) {
        debug = elf_file_open(DEBUG_ROOT "/.build-id/%.2s/%s.debug", file->build_id,
                              file->build_id + 2);
        debug = if_matching(debug, file, 0);
    }
    return debug ? debug : follow_debug_link(file);
}
