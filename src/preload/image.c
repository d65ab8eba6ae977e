/* Reads a program's privilege bits and ELF headers. */
#include "preload/image.h"

#include "tracker/system.h"

#include <alloca.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    HEAD_SIZE = 256, /* as much of a "#!" line as the kernel reads */
    MAX_INTERPRETERS = 4,
};

union head {
    char text[HEAD_SIZE + 1];
    Elf64_Ehdr elf;
};

static bool is_runnable(int folder, const char *path, struct stat *status)
{
    return system_call(SYS_newfstatat, folder, path, status, 0) == 0 && S_ISREG(status->st_mode) &&
           system_call(SYS_faccessat, folder, path, X_OK) == 0;
}

static bool changes_identity(const struct stat *status)
{
    return (status->st_mode & S_ISUID && status->st_uid != system_call(SYS_getuid)) ||
           (status->st_mode & S_ISGID && status->st_gid != system_call(SYS_getgid));
}

static bool gains_capabilities(long fd)
{
    return system_call(SYS_fgetxattr, fd, "security.capability", NULL, 0) > 0 &&
           system_call(SYS_getuid) != 0;
}

static enum obstacle loader_obstacle(long fd, const Elf64_Phdr *segment)
{
    char loader[HEAD_SIZE] = {0};
    system_call(SYS_pread64, fd, loader, sizeof loader - 1, segment->p_offset);
    return strstr(loader, "ld-musl") ? OBSTACLE_OTHER_LIBC : OBSTACLE_NONE;
}

static enum obstacle elf_obstacle(long fd, const Elf64_Ehdr *header)
{
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
        return OBSTACLE_OTHER_MACHINE;
    for (unsigned i = 0; i < header->e_phnum; i++) {
        Elf64_Phdr segment = {0};
        if (system_call(SYS_pread64, fd, &segment, sizeof segment,
                        header->e_phoff + i * sizeof segment) != sizeof segment)
            return OBSTACLE_NONE;
        if (segment.p_type == PT_INTERP)
            return loader_obstacle(fd, &segment);
    }
    return OBSTACLE_STATIC;
}

/* Leaves the file's first bytes in `head`, which `path` may point into. */
static enum obstacle file_obstacle(int folder, const char *path, union head *head)
{
    struct stat status = {0};
    bool runnable = is_runnable(folder, path, &status);
    long fd = runnable ? system_call(SYS_openat, folder, path, O_RDONLY | O_CLOEXEC) : -1;
    bool is_loader = runnable && (strstr(path, "/ld-linux-x86-64.so") || strstr(path, "/ld.so"));
    memset(head, 0, sizeof *head);
    if (fd < 0 && runnable && changes_identity(&status))
        return OBSTACLE_SETUID;
    if (fd < 0)
        return fd == -EACCES ? OBSTACLE_UNREADABLE : OBSTACLE_NONE;

    enum obstacle obstacle = OBSTACLE_NONE;
    system_call(SYS_read, fd, head->text, HEAD_SIZE);
    if (memcmp(head->text, ELFMAG, SELFMAG) == 0) {
        obstacle = is_loader ? OBSTACLE_NONE : elf_obstacle(fd, &head->elf);
        if (!obstacle && changes_identity(&status))
            obstacle = OBSTACLE_SETUID;
        if (!obstacle && gains_capabilities(fd))
            obstacle = OBSTACLE_CAPABILITIES;
    }
    system_call(SYS_close, fd);
    return obstacle;
}

enum obstacle image_obstacle(int folder, const char *path)
{
    union head head;
    enum obstacle obstacle = file_obstacle(folder, path, &head);
    for (int i = 0; i < MAX_INTERPRETERS && strncmp(head.text, "#!", 2) == 0; i++) {
        char *interpreter = head.text + 2 + strspn(head.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        obstacle = file_obstacle(AT_FDCWD, interpreter, &head);
    }
    return obstacle;
}

enum obstacle image_obstacle_on_path(const char *name, const char *search_path)
{
    size_t name_size = strlen(name) + 1;
    if (strchr(name, '/') || name_size > NAME_MAX)
        return image_obstacle(AT_FDCWD, name);
    const char *folder = search_path ? search_path : "/bin:/usr/bin";
    size_t longest = strnlen(folder, PATH_MAX);
    char *path = alloca(longest + 1 + name_size);
    for (size_t length;; folder += length + 1) {
        length = strcspn(folder, ":");
        if (length <= longest) {
            memcpy(path, folder, length);
            path[length] = '/';
            memcpy(path + length + (length != 0), name, name_size);
            struct stat status = {0};
            if (is_runnable(AT_FDCWD, path, &status))
                return image_obstacle(AT_FDCWD, path);
        }
        if (!folder[length])
            return OBSTACLE_NONE;
    }
}
