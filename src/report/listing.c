/* Lists the objects of at least some size that are alive at one moment, in every space, with the
 * whole stack that made them. */
#include "analysis/findings/advice.h"
#include "model/census.h"
#include "report/text_tensors.h"

#include <inttypes.h>

static const char *moment_text(pl_screen *screen, const pl_heap *heap, uint32_t event) {
    pl_moment at = screen->options->at;
    if (pl_run_is_one_moment(screen->run))
        return "in the snapshot";
    if (at.kind == PL_AT_EXIT)
        return "at exit";
    if (at.kind == PL_AT_TIME)
        return PL_SAY(screen, "at %s", pl_duration(at.nanoseconds).text);
    return PL_SAY(screen, "at its peak, %s",
                  pl_duration(pl_run_time(screen->run, heap->events.items[event].time)).text);
}

static const char *census_text(pl_screen *screen, pl_census census) {
    return PL_SAY(screen, "%s in %" PRIu64 " %s", pl_size(census.bytes).text, census.count,
                  census.count == 1 ? "object" : "objects");
}

static void show_heading(pl_screen *screen, const pl_heap *heap, uint32_t space, uint32_t event) {
    uint64_t least = screen->options->least_bytes;
    pl_end_line(screen);
    pl_put(screen, PL_BOLD, pl_space_text(screen, heap, space));
    pl_put(screen, PL_NORMAL,
           PL_SAY(screen, "   %s: %s%s", moment_text(screen, heap, event),
                  heap->kind == PL_HEAP_HOST ? "about " : "",
                  census_text(screen, pl_census_at(heap, space, 0, event))));
    pl_end_line(screen);
    pl_census most = pl_largest_census(heap, space, least);
    const char *text = PL_SAY(screen, "none is ever %s or more", pl_size(least).text);
    if (most.count)
        text = PL_SAY(
            screen, "of %s or more: %s; at most %" PRIu64 " at once, at %s", pl_size(least).text,
            census_text(screen, pl_census_at(heap, space, least, event)), most.count,
            pl_duration(pl_run_time(screen->run, heap->events.items[most.event].time)).text);
    pl_tab(screen, 2);
    pl_put_wrapped(screen, PL_NORMAL, text, 4, screen->options->width);
    pl_end_line(screen);
}

static void add_word(pl_text *text, const char *before, const char *word) {
    if (word)
        pl_text_add(text, "%s%s%s", text->count ? ", " : "", before, word);
}

static void show_row(pl_screen *screen, const pl_analysis *analysis, const pl_holding *holding) {
    pl_text what = {0};
    add_word(&what, "", holding->group->name);
    add_word(&what, "", holding->spec ? pl_spec_text(&screen->arena, holding->spec) : NULL);
    add_word(&what, "", holding->pooled ? "a pool's segments" : NULL);
    add_word(&what, "", holding->sampled ? "estimated from samples" : NULL);
    add_word(&what, "kept by ", pl_holder_name_words(screen, analysis, holding));
    add_word(&what, "",
             holding->lingering_bytes * 2 > holding->bytes
                 ? "released, but its commands are pending"
                 : NULL);
    pl_end_line(screen);
    pl_show_amount(screen, holding->bytes, holding->count);
    if (what.count) {
        pl_put_wrapped(screen, PL_NORMAL, what.items, PL_HOLDING_COLUMN, screen->options->width);
        pl_end_line(screen);
    }
    pl_array_free(&what);
    for (size_t i = PL_MAX(holding->stack->count, 1); i-- > 0;) {
        const pl_place *place = holding->stack->count ? pl_frame_at(holding->stack, i) : NULL;
        if (screen->column < PL_HOLDING_COLUMN)
            pl_tab(screen, PL_HOLDING_COLUMN);
        pl_put(screen, PL_CODE, pl_place_text(&screen->arena, place));
        if (place && place->file && place->function && strcmp(place->function, "<module>") != 0)
            pl_put(screen, PL_DIM, PL_SAY(screen, " in %s", place->function));
        pl_end_line(screen);
    }
}

void pl_show_listing(pl_screen *screen, const pl_answer *answer) {
    for (size_t i = 0; i < answer->run->heaps.count; i++) {
        const pl_analysis *analysis = &answer->analyses[i];
        const pl_heap *heap = analysis->heap;
        for (uint32_t space = 0; space < heap->spaces.count; space++) {
            uint64_t least = screen->options->least_bytes;
            uint32_t event = pl_event_at(screen->run, heap, space, screen->options->at);
            /* A driver's helpers come and go, and are worth no heading each. */
            bool is_aside = heap->kind == PL_HEAP_HOST && heap->process->pid != screen->run->pid &&
                            !screen->options->all && !pl_census_at(heap, space, least, event).count;
            if (!heap->spaces.items[space].peak_bytes || is_aside)
                continue;
            show_heading(screen, heap, space, event);
            pl_holdings holdings = {0};
            pl_large_holdings_at(&holdings, analysis, space, event, least);
            PL_EACH (holding, &holdings)
                show_row(screen, analysis, holding);
            pl_holdings_free(&holdings);
        }
    }
}
