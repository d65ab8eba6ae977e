/* Allocates only through the C library. */
#include <dirent.h>
#include <stdio.h>

#define KEPT __attribute__((noinline))

KEPT static int format_title(void)
{
    char *title;
    return asprintf(&title, "%5000d", 1) < 0;
}

KEPT static int read_header(const char *path)
{
    char *line = NULL;
    size_t size = 0;
    FILE *file = fopen(path, "re");
    return !file || getline(&line, &size, file) < 0 || fclose(file) != 0;
}

KEPT static int list_folder(void)
{
    DIR *folder = opendir(".");
    return !folder || closedir(folder) != 0;
}

int main(int argc, char **argv)
{
    (void)argc;
    return format_title() + read_header(argv[0]) + list_folder();
}
