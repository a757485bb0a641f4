/* The text report's view of a space of tensors: what kinds fill it, and what keeps them alive. */
#include "report/text_tensors.h"
#include "analysis/findings/advice.h"
#include "analysis/tensors/recompute.h"
#include "answer/holdings.h"

#include <inttypes.h>

enum {
    MOST_HOLDINGS = 4,
    MOST_PARTS = 5,
    MOST_RECOMPUTES = 2,
    WIDEST_WHAT = 30,
    NOTABLE_SHARE = 200,
};

static void show_roles(pl_screen *screen, const pl_holdings *holdings) {
    uint64_t bytes[PL_ROLES] = {0}, total = 0;
    PL_EACH (holding, holdings) {
        bytes[holding->role] += holding->bytes;
        total += holding->bytes;
    }
    pl_text text = {0};
    for (int role = PL_ROLES; role-- > 0;)
        if (bytes[role] && (screen->options->all || bytes[role] >= total / NOTABLE_SHARE))
            pl_text_add(&text, "%s%s %s", text.count ? ", " : "", pl_role_name(role),
                        pl_size(bytes[role]).text);
    pl_tab(screen, 2);
    pl_put_wrapped(screen, PL_NORMAL, pl_text_string(&text), 2, screen->options->width);
    pl_end_line(screen);
    pl_array_free(&text);
}

static const char *nn_module_text(const pl_nn_module *nn_module) {
    return nn_module->name ? nn_module->name : nn_module->type;
}

/* Without roles, what has no one form is known by the operator that made most of it. */
static const char *bare_text(pl_screen *screen, const pl_heap *heap, const pl_holding *holding) {
    pl_tensor_parts parts = {0};
    pl_parts_of(&parts, heap, holding);
    const char *maker = parts.count && parts.items[0].maker ? parts.items[0].maker : NULL;
    pl_array_free(&parts);
    unsigned flags = heap->tensors->all.items[holding->first_object].flags;
    const char *what = flags & PL_TENSOR_SCRATCH  ? "scratch of"
                       : flags & PL_TENSOR_UPLOAD ? "uploads for"
                                                  : "made by";
    return maker ? PL_SAY(screen, "%s %s", what, maker) : "";
}

static const char *what_text(pl_screen *screen, const pl_heap *heap, const pl_holding *holding) {
    if (holding->label)
        return holding->label;
    if (holding->spec && holding->role != PL_ROLE_ACTIVATION)
        return pl_spec_text(&screen->arena, holding->spec);
    if (!pl_knows_roles(heap, pl_space_of(heap, holding)))
        return bare_text(screen, heap, holding);
    return holding->in_backward && !holding->role ? "in the backward pass"
                                                  : pl_role_name(holding->role);
}

static void show_parts(pl_screen *screen, const pl_analysis *analysis, const pl_holding *holding,
                       unsigned column) {
    pl_tensor_parts parts = {0};
    pl_parts_of(&parts, analysis->heap, holding);
    for (size_t i = 0; i < PL_MIN(parts.count, MOST_PARTS); i++) {
        const pl_tensor_part *part = &parts.items[i];
        pl_tab(screen, column + 2);
        pl_put_clipped(screen, PL_DIM,
                       PL_SAY(screen, "%s ×%" PRIu64 "  %s%s%s%s%s%s%s", pl_size(part->bytes).text,
                              part->count,
                              part->spec ? pl_spec_text(&screen->arena, part->spec) : "scratch",
                              part->sharding ? ", " : "", part->sharding ? part->sharding : "",
                              part->maker ? " by " : "", part->maker ? part->maker : "",
                              part->nn_module ? " in " : "",
                              part->nn_module ? nn_module_text(part->nn_module) : ""),
                       screen->options->width);
        pl_end_line(screen);
    }
    pl_array_free(&parts);
}

static const char *made_text(pl_screen *screen, const pl_holding *holding) {
    return pl_place_text(&screen->arena, pl_user_line(holding->stack));
}

/* The model's own memory is in the line of kinds, and what is listed is what a user can change. */
void pl_show_tensors(pl_screen *screen, const pl_analysis *analysis, const pl_holdings *holdings,
                     const char *heading) {
    if (pl_knows_roles(analysis->heap, pl_space_of(analysis->heap, holdings->items)))
        show_roles(screen, holdings);
    PL_ARRAY(const pl_holding *) rows = {0};
    PL_EACH (holding, holdings)
        if (screen->options->all || holding->role < PL_ROLE_STATE)
            pl_push(&rows, holding);
    size_t shown = PL_MIN(pl_rows_shown(screen, rows.count, MOST_HOLDINGS), rows.count);
    unsigned place_width = pl_text_width("made at"), what_width = 0;
    for (size_t i = 0; i < shown; i++) {
        place_width = PL_MAX(place_width, pl_text_width(made_text(screen, rows.items[i])));
        what_width =
            PL_MAX(what_width, pl_text_width(what_text(screen, analysis->heap, rows.items[i])));
    }
    unsigned what_column = PL_HOLDING_COLUMN + place_width + 2;
    unsigned holder_name_column = what_column + PL_MIN(what_width, WIDEST_WHAT) + 2;
    if (shown) {
        pl_end_line(screen);
        pl_put(screen, PL_DIM, PL_SAY(screen, "  %s", heading));
        pl_tab(screen, PL_HOLDING_COLUMN);
        pl_put(screen, PL_DIM, "made at");
        pl_tab(screen, holder_name_column);
        pl_put(screen, PL_DIM, "kept alive by");
        pl_end_line(screen);
    }
    uint64_t other_bytes = 0, other_count = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const pl_holding *holding = rows.items[i];
        if (i >= shown) {
            other_bytes += holding->bytes;
            other_count += holding->count;
            continue;
        }
        pl_show_amount(screen, holding->bytes, holding->count);
        pl_put(screen, PL_CODE, made_text(screen, holding));
        pl_tab(screen, what_column);
        pl_put_clipped(screen, PL_DIM, what_text(screen, analysis->heap, holding),
                       holder_name_column - 2);
        pl_tab(screen, holder_name_column);
        const char *holder_name = pl_holder_name_words(screen, analysis, holding);
        pl_put_clipped(screen, holder_name ? PL_NORMAL : PL_DIM,
                       holder_name ? holder_name : "no variable was found", screen->options->width);
        pl_end_line(screen);
        if (screen->options->all)
            show_parts(screen, analysis, holding, PL_HOLDING_COLUMN);
    }
    if (other_count)
        pl_show_other_places(screen, rows.count - shown, other_bytes, other_count);
    pl_array_free(&rows);
}

const char *pl_holder_name_words(pl_screen *screen, const pl_analysis *analysis,
                                 const pl_holding *holding) {
    const pl_holder_name *holder_name = &holding->holder_name;
    pl_place place = pl_holder_place(analysis, holder_name->holder, holding->stack);
    if (!holder_name->holder)
        return holder_name->text;
    const pl_place *made = pl_user_line(holding->stack);
    const char *where = !place.file                        ? NULL
                        : made && made->file == place.file ? PL_SAY(screen, "line %u", place.line)
                                                           : pl_place_text(&screen->arena, &place);
    if (!where && !holder_name->inferred)
        return holder_name->text;
    return PL_SAY(screen, "%s (%s%s%s)", holder_name->text, where ? where : "",
                  where && holder_name->inferred ? ", " : "",
                  holder_name->inferred ? "inferred" : "");
}

void pl_show_recomputes(pl_screen *screen, const pl_analysis *analysis, uint32_t space) {
    size_t shown = 0, most = screen->options->all ? SIZE_MAX
                             : screen->tightness  ? 1
                                                  : MOST_RECOMPUTES;
    PL_EACH (one, &analysis->recomputes) {
        if (one->space != space || shown == most)
            continue;
        if (!shown++) {
            pl_end_line(screen);
            pl_put(screen, PL_DIM,
                   PL_SAY(screen, "  Further, at a cost in time: %s around",
                          analysis->heap->tensors->words[PL_WORD_RECOMPUTE]));
            pl_put_right(screen, PL_DIM, "peak, about", screen->options->width);
            pl_end_line(screen);
        }
        pl_tab(screen, 5);
        pl_put_clipped(screen, PL_NORMAL, pl_recomputed_nn_modules(&screen->arena, one),
                       screen->options->width - 12);
        pl_put_right(screen, PL_GOOD, pl_size(one->peak_bytes_after).text, screen->options->width);
        pl_end_line(screen);
        const char *effect = pl_recompute_effect(analysis, one);
        if (!effect)
            continue;
        pl_tab(screen, 7);
        pl_put_wrapped(screen, PL_NORMAL, PL_SAY(screen, "This changes results: %s.", effect), 7,
                       screen->options->width);
        pl_end_line(screen);
    }
}
