/* An ELF file that is kept open, and what identifies it. */
#pragma once

#include <gelf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

enum {
    BUILD_ID_SIZE = 65
};

struct elf_file {
    int fd;
    struct stat opened_as;
    char build_id[BUILD_ID_SIZE]; /* lower-case hex; empty if it has none */
    uint64_t start, end;          /* the extent of its segments */
    uint64_t code_shift;          /* the address of code, less its offset in the file */
    Elf *mapped;                  /* private */
};

/* NULL unless it is a regular file in ELF format. */
struct elf_file *elf_file_open(const char *path_format, ...) __attribute__((format(printf, 1, 2)));
/* The kernel's own module, which is the same in every process. */
struct elf_file *elf_file_open_vdso(void);
void elf_file_close(struct elf_file *file);

/* False once it has been written over in place. Its contents must then be left alone: they are
 * another build's, and reading past a new end would raise SIGBUS. Accepts NULL. */
bool elf_file_intact(const struct elf_file *file);

/* Maps the file at the first call. NULL on failure. */
Elf *elf_file_contents(struct elf_file *file);
/* The named section, or NULL if it is missing or has no contents. */
Elf_Scn *elf_file_section(struct elf_file *file, const char *name);

/* Opens the separate debug file that matches `file`, found by build id or by debug link. */
struct elf_file *elf_file_open_debug(struct elf_file *file);
