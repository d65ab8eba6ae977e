/* Opens a ledger, and maps as much of it as is asked for. */
#include "inspect/ledger_access.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FIRST_VIEW_BYTES = 16 << 20,
    STAT_BLOCK_BYTES = 512,
    CHECKED_FROM_BYTES = 64 << 10
};

static void *map_view(const struct ledger_reader *reader, uint64_t size)
{
    if (reader->map_own)
        return reader->map_own(size);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, reader->fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_DONTDUMP);
    return memory;
}

static char *view_reaching(struct ledger_reader *reader, uint64_t end)
{
    unsigned count = reader->view_count;
    return count && end <= reader->views[count - 1].size ? reader->views[count - 1].memory : NULL;
}

static char *add_view(struct ledger_reader *reader, uint64_t end)
{
    pthread_mutex_lock(&reader->lock);
    char *memory = view_reaching(reader, end);
    if (!memory && reader->view_count < MAX_VIEWS) {
        uint64_t size = MIN(MAX(end * 2, FIRST_VIEW_BYTES), reader->file_size);
        /* A process's own ledger is of unknown size, and may be smaller than that. */
        if ((memory = map_view(reader, size)) || (memory = map_view(reader, size = end))) {
            reader->views[reader->view_count].memory = memory;
            reader->views[reader->view_count].size = size;
            reader->view_count++;
        }
    }
    pthread_mutex_unlock(&reader->lock);
    return memory;
}

void *ledger_span(struct ledger_reader *reader, uint64_t offset, uint64_t size)
{
    if (offset % WORD || offset > reader->file_size || size > reader->file_size - offset)
        return NULL;
    char *memory = view_reaching(reader, offset + size);
    memory = memory ? memory : add_view(reader, offset + size);
    return memory ? memory + offset : NULL;
}

static void read_identity(const struct ledger_header *header, struct ledger_identity *identity)
{
    *identity = (struct ledger_identity){.pid = header->pid,
                                         .forked = header->forked,
                                         .malloc_hidden = header->malloc_hidden,
                                         .foreign_allocator = header->foreign_allocator,
                                         .start_time = header->start_time};
    memcpy(identity->name, header->name, sizeof identity->name - 1);
    memcpy(identity->command, header->command, sizeof identity->command - 1);
}

static int open_reader(const struct ledger_reader *source, struct ledger_reader **out,
                       struct error *error)
{
    struct ledger_reader *reader = malloc(sizeof *reader);
    if (!reader)
        return error_no_memory(error);
    *reader = *source;
    pthread_mutex_init(&reader->lock, NULL);
    reader->header = ledger_span(reader, 0, sizeof *reader->header);
    if (!reader->header || reader->header->magic != LEDGER_MAGIC) {
        int result = reader->header ? error_set(error, EPROTO,
                                                "the ledger is damaged, or is from "
                                                "another version of heapwire")
                                    : error_set(error, ENOMEM, "cannot map the ledger");
        reader->fd = -1;
        ledger_reader_free(reader);
        return result;
    }
    read_identity(reader->header, &reader->identity);
    *out = reader;
    return 0;
}

int ledger_reader_open(int fd, struct ledger_reader **out, struct error *error)
{
    /* If the host could shrink the file, it could kill us with SIGBUS. */
    int seals = fcntl(fd, F_GET_SEALS);
    struct stat status;
    int result;
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) != 0)
        result = error_set(error, EPROTO, "the ledger is not a sealed memory file");
    else
        result = open_reader(
            &(struct ledger_reader){.fd = fd,
                                    .file_size = MIN((uint64_t)status.st_size, LEDGER_MAX_BYTES)},
            out, error);
    if (result)
        close(fd);
    return result;
}

int ledger_reader_over(void *(*view)(size_t size), struct ledger_reader **out, struct error *error)
{
    return open_reader(
        &(struct ledger_reader){.fd = -1, .map_own = view, .file_size = LEDGER_MAX_BYTES}, out,
        error);
}

void ledger_reader_free(struct ledger_reader *reader)
{
    if (!reader)
        return;
    for (unsigned view = 0; view < reader->view_count; view++)
        munmap(reader->views[view].memory, reader->views[view].size);
    if (reader->fd >= 0)
        close(reader->fd);
    free(reader);
}

uint64_t ledger_resident_bytes(struct ledger_reader *reader)
{
    struct stat status;
    return fstat(reader->fd, &status) == 0 ? (uint64_t)status.st_blocks * STAT_BLOCK_BYTES : 0;
}

bool ledger_could_hold(struct ledger_reader *reader, uint64_t bytes)
{
    return bytes < CHECKED_FROM_BYTES || reader->map_own || bytes <= ledger_resident_bytes(reader);
}

struct table_view ledger_table(struct ledger_reader *reader, enum ledger_table table,
                               size_t entry_size)
{
    const struct ledger_array *array = &reader->header->tables[table];
    struct table_view view = {.entry_size = entry_size};
    uint32_t count = array->count;
    if (!ledger_could_hold(reader, count * entry_size))
        return view;
    for (uint32_t chunk = 0; view.count < count && chunk < ARRAY_CHUNKS; chunk++) {
        uint64_t offset = array->chunks[chunk];
        uint64_t length = MIN(array_chunk_length(chunk), count - view.count);
        view.chunks[chunk] = offset ? ledger_span(reader, offset, length * entry_size) : NULL;
        if (!view.chunks[chunk])
            break;
        view.count += (uint32_t)length;
    }
    return view;
}

struct text_view ledger_text(struct ledger_reader *reader, uint64_t offset)
{
    struct text_view view = {.first = "", .second = ""};
    const struct ledger_text *text = offset ? ledger_span(reader, offset, sizeof *text) : NULL;
    size_t size = text ? *(const volatile uint32_t *)&text->size : 0;
    if (size < 2 || size > 2 * MAX_TEXT_BYTES ||
        !(text = ledger_span(reader, offset, sizeof *text + size)))
        return view;
    view.line = text->line;
    view.first = text->bytes;
    view.first_size = strnlen(view.first, MIN(size, MAX_TEXT_BYTES) - 1);
    view.second = view.first + view.first_size + 1;
    view.second_size = strnlen(view.second, MIN(size - view.first_size - 1, MAX_TEXT_BYTES - 1));
    return view;
}

struct tally_view ledger_tallies(struct ledger_reader *reader, const struct table_view *chunks,
                                 uint32_t chunk)
{
    if (!chunk || chunk >= chunks->count)
        return (struct tally_view){0};
    const struct ledger_tally_chunk *entry = table_at(chunks, chunk);
    uint32_t count = entry->count;
    struct tally_view view = {.count = MIN(count, TALLIES_PER_CHUNK), .thread = entry->thread};
    view.tallies = ledger_span(reader, entry->offset, view.count * sizeof *view.tallies);
    return view.tallies ? view : (struct tally_view){0};
}

const struct ledger_thread *ledger_thread(struct ledger_reader *reader,
                                          const struct table_view *threads, uint32_t id)
{
    if (!id || id >= threads->count || id > MAX_THREADS)
        return NULL;
    return ledger_span(reader, *(const uint64_t *)table_at(threads, id),
                       sizeof(struct ledger_thread));
}
