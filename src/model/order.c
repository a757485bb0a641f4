#include "model/order.h"

static void cover(pl_order *order, uint32_t command, uint32_t moment) {
    PL_ASSERT(order->heap->events.items[command].kind <= PL_BARRIER);
    if (order->covered[command] > moment) {
        order->covered[command] = moment;
        pl_push(&order->newly, command);
    }
}

static void cover_queue(pl_order *order, uint32_t queue, uint32_t count, uint32_t moment) {
    const pl_heap *heap = order->heap;
    while (order->drained.count <= queue)
        pl_push(&order->drained, 0);
    uint32_t drained = order->drained.items[queue];
    order->drained.items[queue] = PL_MAX(drained, count);
    while (count > drained) {
        uint32_t command = heap->queues.items[queue].commands.items[--count];
        /* Stop at a command that an earlier wait covered along with all before it. A command
         * covered by the current wait is no reason to stop: its predecessors may not be marked
         * yet. */
        if (order->covered[command] < moment && (heap->events.items[command].flags & PL_AFTER_ALL))
            break;
        cover(order, command, moment);
    }
}

static void cover_predecessors(pl_order *order, uint32_t moment) {
    const pl_heap *heap = order->heap;
    const pl_indexes *later = &heap->later;
    for (size_t i = 0; i < order->newly.count; i++) {
        uint32_t command = order->newly.items[i];
        const pl_event *event = &heap->events.items[command];
        if (event->flags & PL_AFTER_ALL)
            cover_queue(order, event->queue, event->subject, moment);
        if (!(event->flags & PL_AFTER_SOME))
            continue;
        for (size_t at = pl_count_below(later->items, later->count, command);
             at < later->count && later->items[at] == command; at++)
            cover(order, heap->earlier.items[at], moment);
    }
}

void pl_order_await(pl_order *order, uint32_t command, uint32_t moment) {
    order->newly.count = 0;
    cover(order, command, moment);
    cover_predecessors(order, moment);
}

void pl_order_drain(pl_order *order, uint32_t queue, uint32_t count, uint32_t moment) {
    order->newly.count = 0;
    cover_queue(order, queue, count, moment);
    cover_predecessors(order, moment);
}

void pl_order_free(pl_order *order) {
    pl_array_free(&order->drained);
    pl_array_free(&order->newly);
}

bool pl_precedes(const pl_heap *heap, uint32_t first, uint32_t second) {
    const pl_event *event = &heap->events.items[second];
    if (heap->covered.items[first] < second ||
        (event->queue == heap->events.items[first].queue && (event->flags & PL_AFTER_ALL)))
        return true;
    const pl_indexes *later = &heap->later;
    for (size_t at = pl_count_below(later->items, later->count, second);
         at < later->count && later->items[at] == second; at++)
        if (heap->earlier.items[at] == first)
            return true;
    return false;
}
