#include "base/array.h"

bool pl_array_grow(void *items_address, size_t *capacity, size_t needed, size_t item_size) {
    size_t wanted = PL_MAX(PL_MAX(needed, *capacity * 2), 4);
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = pl_resize(items, *capacity * item_size, wanted * item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = wanted;
    return true;
}

size_t pl_count_below(const uint32_t *sorted, size_t count, uint32_t value) {
    return PL_FIRST_WHERE(i, count, sorted[i] >= value);
}

void pl_indexes_include(pl_indexes *list, uint32_t value) {
    PL_EACH (item, list)
        if (*item == value)
            return;
    pl_push(list, value);
}
