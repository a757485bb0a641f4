/* The growable array. All zeros is an empty array. Growing moves the items.
 * The macros evaluate the array argument more than once. */
#ifndef PL_BASE_ARRAY_H
#define PL_BASE_ARRAY_H

#include "base/assert.h"
#include "base/memory.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Stands for "no such item" wherever items are numbered in 32 bits. */
#define PL_NONE UINT32_MAX

#define PL_COUNT(fixed) (sizeof(fixed) / sizeof((fixed)[0]))
#define PL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PL_MAX(a, b) ((a) > (b) ? (a) : (b))
/* Orders two numbers for qsort. */
#define PL_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define PL_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

typedef PL_ARRAY(uint32_t) pl_indexes;

#define PL_EACH(item, array)                                                                       \
    for (__typeof__((array)->items + 0) item = (array)->items;                                     \
         item && item < (array)->items + (array)->count; item++)

/* For an array of pointers, none of them NULL: `item` is each in turn. */
#define PL_EACH_POINTER(type, item, array)                                                         \
    for (type *const *item##_at = (array)->items, *item;                                           \
         item##_at && item##_at < (array)->items + (array)->count && (item = *item##_at);          \
         item##_at++)

#define pl_item_size(array) sizeof(__typeof__(*(array)->items))

/* Makes room for `more` further items. False only where pl_resize can fail. */
#define pl_reserve(array, more)                                                                    \
    (((array)->items && (array)->capacity - (array)->count >= (size_t)(more)) ||                   \
     pl_array_grow(&(array)->items, &(array)->capacity, (array)->count + (more),                   \
                   pl_item_size(array)))

/* Appends a value, given as an expression or a compound literal, and says whether that worked. */
#define pl_try_push(array, ...)                                                                    \
    (pl_reserve(array, 1) &&                                                                       \
     ((array)->items[(array)->count] = (__VA_ARGS__), (array)->count++, true))
#define pl_push(array, ...) ((void)pl_try_push(array, __VA_ARGS__))

#define pl_last(array) (PL_ASSERT((array)->count > 0), &(array)->items[(array)->count - 1])

/* Opens a gap of one item at `at`, for which there must be room, or closes one. */
#define pl_open_gap(array, at)                                                                     \
    (PL_ASSERT((size_t)(at) <= (array)->count && (array)->count < (array)->capacity),              \
     memmove((array)->items + (at) + 1, (array)->items + (at),                                     \
             ((array)->count - (at)) * pl_item_size(array)),                                       \
     (void)(array)->count++)
#define pl_remove(array, at)                                                                       \
    (PL_ASSERT((size_t)(at) < (array)->count), (array)->count--,                                   \
     (void)memmove((array)->items + (at), (array)->items + (at) + 1,                               \
                   ((array)->count - (at)) * pl_item_size(array)))

#define pl_sort(array, compare)                                                                    \
    ((array)->items ? qsort((array)->items, (array)->count, pl_item_size(array), compare) : (void)0)

#define pl_array_free(array)                                                                       \
    (pl_free((array)->items, (array)->capacity * pl_item_size(array)), (array)->items = NULL,      \
     (void)((array)->count = (array)->capacity = 0))

/* The binary search. It gives the lowest `index` below `count` at which `condition` holds, or else
 * `count`. The condition must be false up to some index, and true from there on.
 *
 *     size_t first_later = PL_FIRST_WHERE(i, events.count, events.items[i].time > now); */
#define PL_FIRST_WHERE(index, count, condition)                                                    \
    __extension__({                                                                                \
        size_t index##_low = 0;                                                                    \
        for (size_t index##_high = (count); index##_low < index##_high;) {                         \
            const size_t index = index##_low + (index##_high - index##_low) / 2;                   \
            if (condition)                                                                         \
                index##_high = index;                                                              \
            else                                                                                   \
                index##_low = index + 1;                                                           \
        }                                                                                          \
        index##_low;                                                                               \
    })

bool pl_array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size);

/* Counts the entries of a sorted list that are less than `value`. */
size_t pl_count_below(const uint32_t *sorted, size_t count, uint32_t value);

/* Appends `value` unless the short list has it already. */
void pl_indexes_include(pl_indexes *list, uint32_t value);

#endif
