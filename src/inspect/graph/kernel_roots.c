#include "inspect/graph/kernel_roots.h"

#include "inspect/procfs.h"

#include <dirent.h>
#include <stdio.h>
#include <unistd.h>

/* Takes the hexadecimal number after each `label` for a pointer. */
static bool add_values(struct heap_graph *graph, const struct buffer *text, const char *label,
                       const char *name)
{
    for (char *at = text->size ? (char *)text->data : ""; (at = strstr(at, label));) {
        uint32_t block = block_at(&graph->blocks, strtoull(at + strlen(label), &at, 16));
        if (block != NO_BLOCK && !heap_graph_add_root(graph, ROOT_HANDLE, 0, name, block))
            return false;
    }
    return true;
}

static bool is_epoll(DIR *descriptors, const char *number)
{
    static const char epoll[] = "anon_inode:[eventpoll]";
    char target[sizeof epoll] = "";
    return readlinkat(dirfd(descriptors), number, target, sizeof target - 1) > 0 &&
           strcmp(target, epoll) == 0;
}

static bool search_epoll_sets(pid_t tid, struct heap_graph *graph, struct buffer *text)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", tid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return errno != ENOMEM;
    bool done = true;
    for (struct dirent *entry; done && (entry = readdir(descriptors));) {
        if (is_epoll(descriptors, entry->d_name))
            done = procfs_read(text, "/proc/%d/fdinfo/%s", tid, entry->d_name) != -ENOMEM &&
                   add_values(graph, text, " data:", "in an epoll set");
    }
    closedir(descriptors);
    return done;
}

bool kernel_roots_find(pid_t tid, struct heap_graph *graph)
{
    struct buffer text = {0};
    /* A timer's line is "signal: NUMBER/VALUE". */
    bool done = search_epoll_sets(tid, graph, &text) &&
                procfs_read(&text, "/proc/%d/timers", tid) != -ENOMEM &&
                add_values(graph, &text, "/", "in a timer");
    buffer_free(&text);
    return done;
}
