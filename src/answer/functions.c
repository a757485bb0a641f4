/* What each of the user's functions cost, over all threads and processes of a run. */
#include "answer/time.h"

#include "base/keyed.h"

static pl_function *function_of(pl_functions *functions, pl_map *numbers, const pl_place *place) {
    pl_function *function =
        pl_item_for(functions, numbers, pl_function_key(place), (pl_function){.place = place});
    if (place->line < function->place->line)
        function->place = place;
    return function;
}

static int costliest_first(const void *left, const void *right) {
    const pl_function *a = left, *b = right;
    uint64_t first = pl_time_total(&a->own), second = pl_time_total(&b->own);
    return first != second ? PL_ORDER(second, first) : PL_ORDER(b->total_ns, a->total_ns);
}

void pl_functions_collect(pl_functions *functions, const pl_times *times) {
    /* A function that has called itself counts once in a stack. */
    pl_map numbers = {0}, counted_in = {0};
    PL_EACH (thread, &times->threads) {
        PL_EACH (at, &thread->stacks) {
            for (size_t i = 0; pl_time_total(&at->time) && i < at->stack->count; i++) {
                const pl_place *place = pl_frame_at(at->stack, i);
                pl_function *function = function_of(functions, &numbers, place);
                if (i + 1 == at->stack->count)
                    pl_time_add(&function->own, &at->time);
                if (pl_map_get_pointer(&counted_in, pl_function_key(place)) != at)
                    function->total_ns += pl_time_total(&at->time);
                pl_map_put_pointer(&counted_in, pl_function_key(place), at);
            }
        }
    }
    pl_sort(functions, costliest_first);
    pl_map_free(&numbers);
    pl_map_free(&counted_in);
}

const pl_place *pl_thread_function(const pl_thread_time *thread) {
    const pl_stack_time *longest = NULL;
    PL_EACH (at, &thread->stacks)
        if (at->stack->count &&
            (!longest || pl_time_total(&at->time) > pl_time_total(&longest->time)))
            longest = at;
    return longest ? pl_frame_at(longest->stack, 0) : NULL;
}
