/* The text report's account of all that a process has of a device, beyond what is live. */
#include "analysis/findings/advice.h"
#include "model/arrays.h"
#include "model/footprint.h"
#include "report/screen.h"

#include <inttypes.h>

enum {
    MOST_PINS = 2
};

static void add_part(pl_text *text, const char *name, uint64_t bytes) {
    if (bytes && bytes != PL_UNREAD)
        pl_text_add(text, " + %s %s", name, pl_size(bytes).text);
}

static void show_text(pl_screen *screen, pl_text *text) {
    if (text->count) {
        pl_tab(screen, 2);
        pl_put_wrapped(screen, PL_NORMAL, text->items, 4, screen->options->width);
        pl_end_line(screen);
    }
    pl_array_free(text);
}

void pl_show_footprint(pl_screen *screen, const pl_analysis *analysis, uint32_t space) {
    const pl_heap *heap = analysis->heap;
    const pl_space *of = &heap->spaces.items[space];
    if (heap->kind == PL_HEAP_ARRAY || pl_has_array_pool(heap, space))
        return; /* pl_show_arrays has said it. */
    pl_footprint has = pl_footprint_at_peak(screen->run, heap, space);
    pl_pool pool;
    bool is_pool = pl_pool_at(&pool, heap, space, of->peak_event);
    pl_text text = {0};
    if (is_pool || has.context_bytes != PL_UNREAD) {
        uint64_t total = is_pool ? pool.reserved_bytes : of->peak_bytes;
        total += has.other_bytes == PL_UNREAD ? 0 : has.other_bytes;
        total += has.context_bytes == PL_UNREAD ? 0 : has.context_bytes;
        pl_text_add(&text, "%s %s = %s %s",
                    has.context_bytes != PL_UNREAD ? "device"
                    : has.other_bytes != PL_UNREAD ? "allocated"
                                                   : "reserved",
                    pl_size(total).text, is_pool ? "tensors" : "allocated",
                    pl_size(of->peak_bytes).text);
        add_part(&text, pool.segments_known ? "cached" : "cached or fragmented",
                 pl_cached_bytes(&pool));
        add_part(&text, "fragmented", pool.fragmented_bytes);
        add_part(&text, "other libraries", has.other_bytes);
        add_part(&text, "context", has.context_bytes);
    }
    show_text(screen, &text);
    PL_EACH (finding, &analysis->findings)
        if (finding->pattern == PL_POOL_SLACK && finding->space == space && !screen->options->all &&
            !screen->tightness)
            pl_text_add(&text, "%s.", finding->summary);
    show_text(screen, &text);
    pl_array_free(&pool.pins);
}

void pl_show_pool_at_failure(pl_screen *screen, const pl_heap *heap, const pl_failure *failure) {
    pl_pool pool;
    if (!pl_pool_at(&pool, heap, failure->space, failure->event))
        return;
    pl_text text = {0};
    pl_text_add(&text, "The pool had %s, of which %s was free", pl_size(pool.reserved_bytes).text,
                pl_size(pl_cached_bytes(&pool) + pool.fragmented_bytes).text);
    if (pool.segments_known)
        pl_text_add(&text, ", and its largest free block was %s",
                    pl_size(pool.largest_free_bytes).text);
    pl_text_add(&text, ".");
    for (size_t i = 0; i < pl_rows_shown(screen, pool.pins.count, MOST_PINS); i++) {
        const pl_pin *pin = &pool.pins.items[i];
        pl_text_add(&text, " %s was pinned by %s ×%" PRIu64 " from %s.",
                    pl_size(pin->pinned_bytes).text, pl_size(pin->bytes).text, pin->count,
                    pl_place_text(&screen->arena, pl_user_line(pin->stack)));
    }
    show_text(screen, &text);
    pl_array_free(&pool.pins);
}
