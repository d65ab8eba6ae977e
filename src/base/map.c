#include "base/map.h"

#include <stdlib.h>

#ifndef __clang_analyzer__ /* which would report on the library's own code */
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

enum {
    SMALLEST_CAPACITY = 64
};

bool map_grow(struct map *map)
{
    struct map grown = {.capacity = map->capacity ? map->capacity * 2 : SMALLEST_CAPACITY};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].value) {
            *map_probe(&grown, map->entries[i].key) = map->entries[i];
            grown.count++;
        }
    }
    free(map->entries);
    *map = grown;
    return true;
}

void map_free(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes, size, seed);
}
