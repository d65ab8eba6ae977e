#include "tracker/names.h"

#include "tracker/common.h"
#include "tracker/ledger.h"
#include "tracker/system.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    BUCKETS = 1 << 16,
    MAX_NAMES = 1 << 24,
    TEXT_PAGES_BYTES = 1 << 18
};

static pthread_mutex_t lock; /* guards additions; lookups need none */
static _Atomic(_Atomic uint32_t *) buckets;
static struct name *chunks[ARRAY_CHUNKS];
static _Atomic uint32_t last_id;
static char *text_room;
static size_t text_left;

void names_start(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    text_left = 0;
}

uint32_t names_count(void)
{
    return last_id;
}

const struct name *name_entry(uint32_t id)
{
    struct array_position position = array_position(id);
    return id && id <= last_id ? &chunks[position.chunk][position.index] : NULL;
}

static uint32_t find(uint32_t bucket, const struct name *wanted)
{
    uint32_t id = buckets ? buckets[bucket] : 0;
    for (const struct name *name; (name = name_entry(id)); id = name->next)
        if (name->line == wanted->line &&
            strncmp(name->text, wanted->text, MAX_TEXT_BYTES - 1) == 0 &&
            strncmp(name->file, wanted->file, MAX_TEXT_BYTES - 1) == 0)
            break;
    return id;
}

static const char *copy_text(const char *text)
{
    size_t length = strnlen(text, MAX_TEXT_BYTES - 1);
    if (length >= text_left) {
        char *pages = map_private(NULL, TEXT_PAGES_BYTES);
        if (!pages)
            return NULL;
        text_room = pages;
        text_left = TEXT_PAGES_BYTES;
    }
    text_left -= length + 1;
    return memcpy(text_room + text_left, text, length);
}

static uint32_t add(uint32_t bucket, const struct name *wanted)
{
    uint32_t id = last_id + 1;
    struct array_position position = array_position(id);
    struct name **chunk = &chunks[position.chunk];
    if (!buckets)
        buckets = map_private(NULL, BUCKETS * sizeof(uint32_t));
    if (!*chunk)
        *chunk = map_private(NULL, array_chunk_length(position.chunk) * sizeof **chunk);
    if (id == MAX_NAMES || !buckets || !*chunk)
        return 0;

    struct name *name = &(*chunk)[position.index];
    *name = (struct name){copy_text(wanted->text), copy_text(wanted->file), wanted->line,
                          buckets[bucket]};
    if (!name->text || !name->file)
        return 0;
    last_id = id;
    buckets[bucket] = id;
    return id;
}

int name_intern(const char *text, const char *file, uint32_t line)
{
    const struct name wanted = {text, file, line, 0};
    uint64_t hash = XXH3_64bits_withSeed(text, strnlen(text, MAX_TEXT_BYTES - 1), line);
    uint32_t bucket = hash_in(hash, XXH3_64bits(file, strnlen(file, MAX_TEXT_BYTES - 1))) % BUCKETS;
    uint32_t id = find(bucket, &wanted);
    if (!id) {
        pthread_mutex_lock(&lock);
        id = find(bucket, &wanted);
        id = id ? id : add(bucket, &wanted);
        pthread_mutex_unlock(&lock);
    }
    return id ? (int)id : -ENOMEM;
}
