#include "inspect/maps.h"

#include "inspect/procfs.h"

#include <sys/sysmacros.h>

static const char deleted_mark[] = " (deleted)";

/* Reads a number and steps over the one character that ends it. */
static uint64_t take_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);
    *text += **text != '\0';
    return number;
}

/* The line is "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH". */
static struct mapping parse_mapping(char *line)
{
    struct mapping mapping = {0};
    mapping.start = take_number(&line, 16);
    mapping.end = take_number(&line, 16);
    mapping.readable = line[0] == 'r';
    mapping.writable = line[1] == 'w';
    mapping.executable = line[2] == 'x';
    mapping.shared = line[3] == 's';
    line += 4;
    mapping.offset = take_number(&line, 16);
    unsigned major = take_number(&line, 16);
    mapping.device = makedev(major, take_number(&line, 16));
    mapping.inode = take_number(&line, 10);

    char *path = line + strspn(line, " ");
    size_t length = strlen(path), mark_length = strlen(deleted_mark);
    mapping.deleted =
        length > mark_length && strcmp(path + length - mark_length, deleted_mark) == 0;
    if (mapping.deleted)
        path[length - mark_length] = '\0';
    mapping.path = path;
    return mapping;
}

static void parse_size(const char *line, const char *label, uint64_t *bytes)
{
    if (strncmp(line, label, strlen(label)) == 0)
        *bytes = strtoull(line + strlen(label), NULL, 10) * 1024;
}

/* The kernel hands the file out in pieces, so a mapping that grew meanwhile can come twice. */
static bool add_mapping(struct maps *maps, struct mapping mapping)
{
    while (maps->mappings.count && vec_last(&maps->mappings)->start >= mapping.start)
        maps->mappings.count--;
    if (maps->mappings.count && vec_last(&maps->mappings)->end > mapping.start)
        vec_last(&maps->mappings)->end = mapping.start;
    return vec_push(&maps->mappings, mapping);
}

int maps_read(pid_t pid, enum maps_detail detail, struct maps *out, struct error *error)
{
    *out = (struct maps){0};
    const char *file = detail == MAPS_RESIDENCY ? "smaps" : "maps";
    int result = procfs_read(&out->text, "/proc/%d/%s", procfs_living_thread(pid), file);
    if (result < 0 && result != -ENOENT && result != -ESRCH)
        return error_set(error, -result, "cannot read the memory map of process %d: %s", pid,
                         strerror(-result));
    if (!out->text.size)
        return error_set(error, ESRCH, "process %d has ended", pid);

    char *rest = (char *)out->text.data;
    for (char *line; (line = strsep(&rest, "\n")) && *line;) {
        if (*line < 'A' || *line > 'Z') {
            if (!add_mapping(out, parse_mapping(line)))
                return error_no_memory(error);
        } else if (out->mappings.count) {
            parse_size(line, "Rss:", &vec_last(&out->mappings)->resident_bytes);
            parse_size(line, "Anonymous:", &vec_last(&out->mappings)->anonymous_bytes);
            parse_size(line, "Swap:", &vec_last(&out->mappings)->swapped_bytes);
        }
    }
    return 0;
}

void maps_free(struct maps *maps)
{
    vec_free(&maps->mappings);
    buffer_free(&maps->text);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct mapping *mapping = item;
    return (address >= mapping->end) - (address < mapping->start);
}

const struct mapping *maps_find(const struct maps *maps, uint64_t address)
{
    if (!maps->mappings.count)
        return NULL;
    return bsearch(&address, maps->mappings.items, maps->mappings.count, sizeof(struct mapping),
                   compare_address);
}
