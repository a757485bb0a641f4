/* The hash map, from 64-bit keys to 64-bit values, and the hashes that make such keys.
 * All zeros is an empty map. The value 0 means "absent", so it cannot be stored. */
#ifndef PL_BASE_MAP_H
#define PL_BASE_MAP_H

#include "base/assert.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t key, value;
} pl_map_entry;

typedef struct {
    pl_map_entry *entries;
    size_t count, capacity;
} pl_map;

/* Folds one more value into a hash. Compound keys are such hashes: at 64 bits, a million of them
 * collide less than once in ten million runs. */
static inline uint64_t pl_hash(uint64_t hash, uint64_t value) {
    uint64_t mixed = (hash * 0xff51afd7ed558ccdU + 0x2545f4914f6cdd1dU) ^ value;
    mixed = (mixed ^ (mixed >> 32)) * 0x9e3779b97f4a7c15U;
    return mixed ^ (mixed >> 29);
}

uint64_t pl_hash_bytes(uint64_t hash, const void *bytes, size_t size);

static inline pl_map_entry *pl_map_slot(const pl_map *map, uint64_t key) {
    size_t mask = map->capacity - 1;
    /* The capacity is a power of two, and an empty slot ends the search. */
    PL_ASSERT(map->count < map->capacity && !(map->capacity & mask));
    size_t at = pl_hash(0, key) & mask;
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static inline uint64_t pl_map_get(const pl_map *map, uint64_t key) {
    return map->count ? pl_map_slot(map, key)->value : 0;
}

/* The map must not change meanwhile. */
#define PL_EACH_ENTRY(entry, map)                                                                  \
    for (const pl_map_entry *entry = (map)->entries;                                               \
         entry && entry < (map)->entries + (map)->capacity; entry++)                               \
        if (entry->value)

/* False only where pl_resize can fail. */
bool pl_map_put(pl_map *map, uint64_t key, uint64_t value);
void pl_map_remove(pl_map *map, uint64_t key);
void pl_map_free(pl_map *map);

/* Adds a key to a map that is used as a set, and says whether it was not there before. */
static inline bool pl_map_add(pl_map *map, uint64_t key) {
    return !pl_map_get(map, key) && pl_map_put(map, key, 1);
}

static inline void *pl_map_get_pointer(const pl_map *map, uint64_t key) {
    return (void *)(uintptr_t)pl_map_get(map, key);
}

static inline bool pl_map_put_pointer(pl_map *map, uint64_t key, const void *value) {
    return pl_map_put(map, key, (uintptr_t)value);
}

#endif
