#include "base/input.h"

#include "base/text.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

enum {
    READ_STEP = 64 << 10
};

static int cannot_read(const char *name, int code, struct error *error)
{
    return error_set(error, code, "cannot read %s: %s", name, strerror(code));
}

/* Returns 0 or an errno. */
static int read_all(int fd, size_t limit, struct buffer *out)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return errno;
    if ((size_t)status.st_size > limit)
        return EFBIG;
    buffer_reserve(out, (size_t)status.st_size + READ_STEP);
    for (size_t start = out->size; out->size - start <= limit;) {
        if (!buffer_reserve(out, READ_STEP / 2))
            return ENOMEM;
        ssize_t count =
            TEMP_FAILURE_RETRY(read(fd, out->data + out->size, out->capacity - out->size - 1));
        if (count <= 0)
            return count ? errno : 0;
        out->size += (size_t)count;
    }
    return EFBIG;
}

int input_read(const char *path, size_t limit, struct buffer *out, struct error *error)
{
    bool standard = strcmp(path, "-") == 0;
    int fd = standard ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return cannot_read(path, errno, error);
    int code = read_all(fd, limit, out);
    if (!standard)
        close(fd);
    return code ? cannot_read(path, code, error) : 0;
}

int line_reader_open(struct line_reader *reader, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        *reader = (struct line_reader){.name = "standard input", .file = stdin};
    else
        *reader = (struct line_reader){.name = path, .file = fopen(path, "re")};
    return reader->file ? 0 : cannot_read(path, errno, error);
}

void line_reader_close(struct line_reader *reader)
{
    if (reader->file && reader->file != stdin)
        fclose(reader->file);
    reader->file = NULL;
    buffer_free(&reader->line);
}

/* Returns 1 with the line in reader->line, 0 at the end, or a negative errno. */
static int read_line(struct line_reader *reader, struct error *error)
{
    reader->line.size = 0;
    for (int byte; (byte = getc(reader->file)) != EOF;) {
        bool ends_pair = byte == '\n' && reader->after_carriage_return;
        reader->after_carriage_return = byte == '\r';
        if (ends_pair)
            continue;
        if (byte == '\n' || byte == '\r')
            return 1;
        if (!byte)
            return error_set(error, EILSEQ, "%s is not plain text: save it as UTF-8", reader->name);
        if (reader->line.size == MAX_LINE_BYTES)
            return error_set(error, EFBIG, "%s: line %u is longer than %d MiB", reader->name,
                             reader->number + 1, MAX_LINE_BYTES >> 20);
        buffer_u8(&reader->line, (uint8_t)byte);
    }
    return ferror(reader->file) ? cannot_read(reader->name, errno, error) : reader->line.size > 0;
}

static char *strip(char *line)
{
    if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        line += strlen(BYTE_ORDER_MARK);
    while (isspace((unsigned char)*line))
        line++;
    char *end = line;
    while (*end && !(*end == '#' && (end == line || isspace((unsigned char)end[-1]))))
        end++;
    while (end > line && isspace((unsigned char)end[-1]))
        end--;
    *end = '\0';
    return line;
}

int line_reader_next(struct line_reader *reader, char **line, struct error *error)
{
    int result;
    while ((result = read_line(reader, error)) > 0) {
        reader->number++;
        text_of(&reader->line);
        if (reader->line.failed)
            return error_no_memory(error);
        *line = strip((char *)reader->line.data);
        if (**line)
            break;
    }
    return result;
}
