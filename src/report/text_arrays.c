#include "report/text_arrays.h"

#include "analysis/pools.h"
#include "model/arrays.h"
#include "model/census.h"
#include "model/footprint.h"
#include "report/text_tensors.h"

#include <inttypes.h>

enum {
    NOTABLE_SHARE = 10
};

static const pl_analysis *analysis_of(const pl_answer *answer, const pl_heap *part) {
    return &answer->analyses[part->index];
}

/* The bytes at a space's peak that are arrays outside a pool, and that are neither those nor a
 * pool's. */
static uint64_t bytes_at_peak(const pl_heap *heap, uint32_t space, bool plain_arrays) {
    uint64_t bytes = 0;
    PL_EACH (object, &heap->objects)
        if (object->space == space && object->escape != PL_ESCAPE_POOL &&
            object->is_plain_array == plain_arrays &&
            pl_is_alive(object, heap->spaces.items[space].peak_event))
            bytes += object->bytes;
    return bytes;
}

bool pl_is_listed_by_other_part(const pl_screen *screen, const pl_heap *heap, uint32_t space) {
    return !screen->options->all && heap->kind != PL_HEAP_ARRAY && pl_has_array_pool(heap, space) &&
           bytes_at_peak(heap, space, false) <=
               heap->spaces.items[space].peak_bytes / NOTABLE_SHARE;
}

static void show_remark(pl_screen *screen, pl_style style, const char *text) {
    pl_tab(screen, 2);
    pl_put_wrapped(screen, style, text, 4, screen->options->width);
    pl_end_line(screen);
}

static const char *census_text(pl_screen *screen, const pl_heap *part, uint32_t space) {
    pl_census alive = pl_census_at(part, space, 0, part->spaces.items[space].peak_event);
    pl_census large = pl_largest_census(part, space, PL_LARGE_BYTES);
    const char *text =
        PL_SAY(screen, "%" PRIu64 " %s alive", alive.count, alive.count == 1 ? "array" : "arrays");
    if (!large.count)
        return text;
    return PL_SAY(screen, "%s; at most %" PRIu64 " of %s or more at once, at %s", text, large.count,
                  pl_size(PL_LARGE_BYTES).text,
                  pl_duration(pl_run_time(screen->run, part->events.items[large.event].time)).text);
}

static void add_part(pl_text *text, const char *name, uint64_t bytes) {
    if (bytes && bytes != PL_UNREAD)
        pl_text_add(text, " + %s %s", name, pl_size(bytes).text);
}

static void show_pools(pl_screen *screen, const pl_heap *part, uint32_t space,
                       const pl_space *device) {
    const pl_space *of = &part->spaces.items[space];
    pl_pool pool;
    if (!pl_pool_at(&pool, part, space, of->peak_event))
        return;
    uint64_t others = pl_footprint_at_peak(screen->run, part, space).other_bytes;
    uint64_t total = of->peak_bytes + pool.reserved_bytes - pool.live_bytes;
    total += others == PL_UNREAD ? 0 : others;
    pl_text text = {0};
    pl_text_add(&text, "%s has %s = arrays %s", device->name, pl_size(total).text,
                pl_size(of->peak_bytes).text);
    add_part(&text, "rounding", pool.fragmented_bytes);
    add_part(&text, "cached", pl_cached_bytes(&pool));
    add_part(&text, "others", others);
    if (strcmp(pl_size(device->peak_bytes).text, pl_size(total).text) != 0)
        pl_text_add(&text, ", and peaks at %s", pl_size(device->peak_bytes).text);
    show_remark(screen, PL_NORMAL, text.items);
    pl_array_free(&text);
}

static void show_slack(pl_screen *screen, const pl_analysis *devices, uint32_t space) {
    PL_EACH (finding, &devices->findings)
        if (finding->pattern == PL_POOL_SLACK && finding->space == space)
            show_remark(screen, PL_NORMAL, PL_SAY(screen, "%s.", finding->summary));
}

void pl_show_arrays(pl_screen *screen, const pl_answer *answer, const pl_analysis *analysis,
                    uint32_t space) {
    const pl_heap *heap = analysis->heap;
    uint32_t other_space = space;
    const pl_heap *other = pl_paired_heap(heap, &other_space);
    if (!other)
        return;
    if (heap->kind == PL_HEAP_ARRAY) {
        show_remark(screen, PL_NORMAL, census_text(screen, heap, space));
        show_pools(screen, heap, space, &other->spaces.items[other_space]);
        if (!screen->options->all)
            show_slack(screen, analysis_of(answer, other), other_space);
        return;
    }
    const pl_space *arrays = &other->spaces.items[other_space];
    if (!screen->options->all && !screen->tightness && arrays->peak_bytes &&
        !pl_has_array_pool(heap, space))
        show_remark(screen, PL_DIM,
                    PL_SAY(screen, "%s peaks at %s, with %s", arrays->name,
                           pl_size(arrays->peak_bytes).text,
                           census_text(screen, other, other_space)));
}

const char *pl_array_words(pl_screen *screen, const pl_analysis *analysis,
                           const pl_holding *holding, const char *fate) {
    const pl_holder *holder = holding->holder_name.holder;
    const char *holder_name = pl_holder_name_words(screen, analysis, holding);
    /* The column before has that name already. */
    bool is_known = holder && holder->path == holding->group->name && pl_is_users(holder);
    if (holder_name && !is_known && holding->lingering_bytes * 2 <= holding->bytes)
        fate = PL_SAY(screen, "kept by %s", holder_name);
    if (!holding->spec)
        return fate;
    return PL_SAY(screen, "%s, %s", pl_spec_text(&screen->arena, holding->spec), fate);
}

const char *pl_where_advice_is(pl_arena *arena, const pl_heap *heap, uint32_t space) {
    uint32_t other_space = space;
    const pl_heap *other = pl_paired_heap(heap, &other_space);
    const char *name = other ? other->spaces.items[other_space].name : NULL;
    if (name && heap->kind != PL_HEAP_ARRAY && pl_has_array_pool(heap, space))
        return pl_intern_format(arena, "What is in the pools has its advice under %s.", name);
    if (name && heap->kind == PL_HEAP_ARRAY &&
        bytes_at_peak(heap, space, true) > heap->spaces.items[space].peak_bytes / NOTABLE_SHARE)
        return pl_intern_format(arena, "Arrays outside a pool have their advice under %s.", name);
    return NULL;
}
