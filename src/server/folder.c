#include "server/folder.h"

#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define SOCKET_ENDING ".sock"

static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && *value ? value : NULL;
}

/* After su or sudo, the variable may still name the first user's folder. */
static const char *own_session_folder(void)
{
    const char *path = variable("XDG_RUNTIME_DIR");
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_uid == geteuid() ? path : NULL;
}

int folder_choose(struct folder *folder, struct error *error)
{
    char last[32] = "";
    const char *base = variable("HEAPWIRE_DIR");
    folder->is_named_by_user = base;
    if (!base && (base = own_session_folder()))
        snprintf(last, sizeof last, "/heapwire");
    if (!base) {
        base = variable("TMPDIR");
        base = base ? base : P_tmpdir;
        snprintf(last, sizeof last, "/heapwire-%u", geteuid());
    }
    /* The host may change its working folder later. */
    char *start = *base == '/' ? NULL : getcwd(NULL, 0);
    int base_size = (int)strlen(base);
    while (base_size > 1 && base[base_size - 1] == '/')
        base_size--;
    size_t size = snprintf(folder->path, sizeof folder->path, "%s%s%.*s%s", start ? start : "",
                           start ? "/" : "", base_size, base, last);
    free(start);
    if (size >= sizeof folder->path - NAME_MAX)
        return error_set(error, ENAMETOOLONG, "the path of the folder for sockets is too long");
    return 0;
}

static bool is_empty(DIR *listing)
{
    rewinddir(listing);
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            return false;
    return true;
}

/* Returns what is wrong with it, or NULL. */
static const char *check_folder(DIR *listing)
{
    struct stat status;
    if (fstat(dirfd(listing), &status) < 0 || status.st_uid != geteuid())
        return "it belongs to another user";
    /* An empty one was made for us, so closing it disturbs nobody. */
    if (status.st_mode & (S_IRWXG | S_IRWXO) &&
        !(is_empty(listing) && fchmod(dirfd(listing), S_IRWXU) == 0))
        return "other users can enter it (chmod 700 closes it)";
    return NULL;
}

int folder_prepare(const struct folder *folder, struct error *error)
{
    int fd = -1;
    if (mkdir(folder->path, S_IRWXU) == 0 || errno == EEXIST)
        fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    int code = listing ? EACCES : errno;
    const char *problem = listing           ? check_folder(listing)
                          : code == ENOTDIR ? "it is a link or a file, not a folder"
                                            : strerror(code);
    if (listing)
        closedir(listing);
    else if (fd >= 0)
        close(fd);
    if (!problem)
        return 0;
    return error_set(error, code,
                     "cannot keep sockets in %s: %s; HEAPWIRE_DIR picks another folder",
                     folder->path, problem);
}

char *folder_socket_path(const struct folder *folder, uint32_t pid, const char *name)
{
    char *path;
    if (asprintf(&path, "%s/%u-%.*s" SOCKET_ENDING, folder->path, pid, SOCKET_PROCESS_NAME_SIZE - 1,
                 name) < 0)
        return NULL;
    /* The name comes from the host, and must not lead out of the folder. */
    for (char *slash = path + strlen(folder->path) + 1; (slash = strchr(slash, '/'));)
        *slash = '_';
    return path;
}

bool socket_name_parse(const char *file, uint32_t *pid, char name[SOCKET_PROCESS_NAME_SIZE])
{
    char *end;
    unsigned long number = strtoul(file, &end, 10);
    if (!number || number > INT32_MAX || *end != '-' || !text_ends_with(end, SOCKET_ENDING))
        return false;
    *pid = number;
    int size = (int)(strlen(end + 1) - strlen(SOCKET_ENDING));
    snprintf(name, SOCKET_PROCESS_NAME_SIZE, "%.*s", size, end + 1);
    return true;
}

/* Binds or connects. A path too long for a socket's address goes through its open folder. */
static int use_path(int fd, const char *path, bool binding)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const size_t room = sizeof address.sun_path;
    int folder_fd = -1, result = -ENAMETOOLONG;
    size_t size = snprintf(address.sun_path, room, "%s", path);
    if (size >= room) {
        const char *file = path_last_part(path);
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%.*s.", (int)(file - path), path);
        folder_fd = open(folder, O_PATH | O_CLOEXEC);
        if (folder_fd < 0)
            return -errno;
        size = snprintf(address.sun_path, room, "/proc/self/fd/%d/%s", folder_fd, file);
    }
    if (size < room) {
        const struct sockaddr *any = (const struct sockaddr *)&address;
        result = binding ? bind(fd, any, sizeof address) : connect(fd, any, sizeof address);
        result = result < 0 ? -errno : 0;
    }
    if (folder_fd >= 0)
        close(folder_fd);
    return result;
}

int socket_connect(int fd, const char *path)
{
    return use_path(fd, path, false);
}

static int listen_and_rename(int fd, const char *path, ino_t *inode)
{
    char draft[PATH_MAX];
    snprintf(draft, sizeof draft, "%.*s.new-%d", (int)(path_last_part(path) - path), path,
             gettid());
    unlink(draft);
    fchmod(fd, S_IRUSR | S_IWUSR); /* the file takes its mode from the socket */
    int result = use_path(fd, draft, true);
    if (result < 0)
        return result;
    struct stat status;
    if (listen(fd, SOMAXCONN) < 0 || stat(draft, &status) < 0 || rename(draft, path) < 0) {
        result = -errno;
        unlink(draft);
        return result;
    }
    *inode = status.st_ino;
    return 0;
}

int socket_publish(const char *path, ino_t *inode, struct error *error)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    int result = fd < 0 ? -errno : listen_and_rename(fd, path, inode);
    if (result == 0)
        return fd;
    if (fd >= 0)
        close(fd);
    return error_set(error, -result, "cannot listen on %s: %s", path, strerror(-result));
}
