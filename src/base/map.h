/* A hash map from 64-bit keys to nonzero 32-bit values. Zero-initialise it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    uint32_t value; /* 0: the entry is free */
} __attribute__((packed, aligned(4)));

struct map {
    struct map_entry *entries;
    size_t capacity; /* a power of two */
    size_t count;
};

bool map_grow(struct map *map);
void map_free(struct map *map);

static inline struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    /* The table's address is the seed, so a file cannot be crafted to make its keys collide. */
    __uint128_t product = (__uint128_t)(key ^ (uintptr_t)map->entries) * 0x9E3779B97F4A7C15U;
    for (size_t place = (uint64_t)(product >> 64) ^ (uint64_t)product;; place++) {
        struct map_entry *entry = &map->entries[place & (map->capacity - 1)];
        if (!entry->value || entry->key == key)
            return entry;
    }
}

/* The key's value, or 0. */
static inline uint32_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? map_probe(map, key)->value : 0;
}

/* Where the key's value is kept until the next call; it holds 0 if the key is new.
 * NULL if memory ran out. */
static inline uint32_t *map_slot(struct map *map, uint64_t key)
{
    if (map->count * 3 >= map->capacity * 2 && !map_grow(map))
        return NULL;
    struct map_entry *entry = map_probe(map, key);
    map->count += !entry->value;
    entry->key = key;
    return &entry->value;
}

/* For keys that do not fit 64 bits: as map_slot, among the values with this hash that `matches`
 * accepts. */
static inline uint32_t *map_slot_matching(struct map *map, uint64_t hash,
                                          bool (*matches)(const void *wanted, uint32_t value),
                                          const void *wanted)
{
    for (;; hash++) {
        uint32_t *slot = map_slot(map, hash);
        if (!slot || !*slot || matches(wanted, *slot))
            return slot;
    }
}

static inline uint64_t map_pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);
