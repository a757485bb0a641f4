/* An array whose items are found by key, and stay in the order in which they were added. */
#ifndef PL_BASE_KEYED_H
#define PL_BASE_KEYED_H

#include "base/array.h"
#include "base/map.h"

/* Points to the item of a key, after appending the last argument if there is none yet. `numbers`
 * maps each key to its item's number, from 1. Not for code in which pl_resize can fail.
 *
 *     pl_item_for(&totals, &numbers, file_key, (total){file, 0})->bytes += size; */
#define pl_item_for(array, numbers, key, ...)                                                      \
    __extension__({                                                                                \
        uint64_t item_key = (key), item_number = pl_map_get(numbers, item_key);                    \
        if (!item_number) {                                                                        \
            pl_push(array, __VA_ARGS__);                                                           \
            item_number = (array)->count;                                                          \
            pl_map_put(numbers, item_key, item_number);                                            \
        }                                                                                          \
        &(array)->items[item_number - 1];                                                          \
    })

#endif
