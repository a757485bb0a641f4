#include "base/map.h"

#include "base/memory.h"

#include <string.h>

uint64_t pl_hash_bytes(uint64_t hash, const void *bytes, size_t size) {
    const unsigned char *at = bytes;
    uint64_t word;
    size_t left = size;
    for (; left >= 8; left -= 8, at += 8) {
        memcpy(&word, at, sizeof word);
        hash = pl_hash(hash, word);
    }
    for (word = size; left; left--)
        word = word << 8 | *at++;
    return pl_hash(hash, word);
}

static bool grow(pl_map *map) {
    pl_map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.entries = pl_allocate(larger.capacity * sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *pl_map_slot(&larger, map->entries[i].key) = map->entries[i];
    pl_map_free(map);
    *map = larger;
    return true;
}

bool pl_map_put(pl_map *map, uint64_t key, uint64_t value) {
    if (map->count * 2 >= map->capacity && !grow(map))
        return false;
    pl_map_entry *slot = pl_map_slot(map, key);
    map->count += !slot->value;
    *slot = (pl_map_entry){key, value};
    return true;
}

void pl_map_remove(pl_map *map, uint64_t key) {
    if (!pl_map_get(map, key))
        return;
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)(pl_map_slot(map, key) - map->entries);
    /* A look-up stops at the first empty slot, so the hole would hide any later entry that collided
     * its way past it. Each such entry moves back into the hole, and leaves a new one behind. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        size_t home = pl_hash(0, map->entries[at].key) & mask;
        if (((at - home) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void pl_map_free(pl_map *map) {
    pl_free(map->entries, map->capacity * sizeof *map->entries);
    *map = (pl_map){0};
}
