/* Looks for the preload relative to the executable, so an installed tree can be moved. */
#include "run/preload_path.h"

#include "base/map.h"
#include "preload/attach.h"
#include "server/folder.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What separates the entries of LD_PRELOAD, and what starts a substitution. Nothing quotes them. */
#define SPECIAL_CHARACTERS " :$"

/* Writes the way from BINDIR to PKGLIBDIR, such as "../lib/heapwire". */
static void installed_way(char way[PATH_MAX])
{
    static const char from[] = BINDIR "/", to[] = PKGLIBDIR "/";
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    for (size_t i = shared; from[i]; i++)
        if (from[i] == '/' && from[i - 1] != '/')
            way = stpcpy(way, "../");
    memcpy(way, to + shared, sizeof to - shared);
}

static bool is_in(const char *folder, const char *way, char path[PATH_MAX])
{
    char guess[3 * PATH_MAX];
    snprintf(guess, sizeof guess, "%s/%s/" PRELOAD_FILE, folder, way);
    return realpath(guess, path);
}

static int locate(char path[PATH_MAX], struct error *error)
{
    char folder[PATH_MAX], way[PATH_MAX];
    if (!realpath("/proc/self/exe", folder))
        return error_set(error, errno, "cannot find heapwire's own file in /proc/self/exe: %m");
    *strrchr(folder, '/') = '\0';
    installed_way(way);
    if (is_in(folder, ".libs", path) || is_in(folder, way, path) || is_in(PKGLIBDIR, ".", path))
        return 0;
    return error_set(error, ENOENT, "cannot find " PRELOAD_FILE " in %s/%s: is heapwire installed?",
                     folder, way);
}

/* The link stays, for descendants that outlive us. */
static int link_from_plain_path(char path[PATH_MAX], struct error *error)
{
    struct folder folder;
    int result = folder_choose(&folder, error);
    if (result == 0 && strpbrk(folder.path, SPECIAL_CHARACTERS))
        snprintf(folder.path, sizeof folder.path, P_tmpdir "/heapwire-%u", geteuid());
    if (result == 0)
        result = folder_prepare(&folder, error);
    if (result < 0)
        return result;
    char link[PATH_MAX + NAME_MAX];
    snprintf(link, sizeof link, "%s/%016" PRIx64 "-" PRELOAD_FILE, folder.path,
             hash_bytes(path, strlen(path), 0));
    if (symlink(path, link) < 0 && errno != EEXIST)
        return error_set(error, errno, "cannot make the link %s: %m", link);
    memcpy(path, link, strlen(link) + 1); /* a folder leaves room for a name */
    return 0;
}

int preload_path_find(char path[PATH_MAX], struct error *error)
{
    int result = locate(path, error);
    return result == 0 && strpbrk(path, SPECIAL_CHARACTERS) ? link_from_plain_path(path, error)
                                                            : result;
}
