/* Doubts about edits, and the edits that are withheld. */
#include "analysis/tensors/study.h"

const char *pl_line_text(const pl_study *study, const pl_code *code) {
    return pl_intern_format(study->arena, "%s:%u", pl_base_name(code->script->path),
                            code->first_line);
}

void pl_doubt_line(pl_study *study, pl_edit *edit, const pl_code *code, const char *reason) {
    PL_EACH (known, &edit->doubts)
        if (known->file == code->script->path && known->line == code->first_line)
            return;
    pl_edit_doubt(edit, code->script->path, code->first_line, pl_intern(study->arena, reason));
}

void pl_withhold_for(pl_study *study, pl_edit *edit, const pl_code *code, const char *reason) {
    if (pl_is_withheld(study, edit))
        return;
    reason = code ? pl_intern_format(study->arena, "%s, %s", pl_line_text(study, code), reason)
                  : pl_intern(study->arena, reason);
    pl_edit_doubt(edit, NULL, 0, reason);
    pl_map_put_pointer(&study->withheld, (uintptr_t)edit, reason);
}

static const char *edit_words(const pl_study *study, const pl_edit *edit) {
    switch (edit->action) {
    case PL_NO_GRAPH:
        return study->tensors->words[PL_WORD_NO_GRAPH];
    case PL_DETACH:
        return "storing it without its graph";
    case PL_MOVE_CALL:
    case PL_REPEAT_CALL:
        return pl_intern_format(study->arena, "%s %s this line", edit->code,
                                edit->insertion.after ? "after" : "before");
    default:
        return edit->code ? edit->code : "storing less";
    }
}

/* Counts an object for an edit if it is alive at its space's peak, and would have gone by then. */
static void count_saving(const pl_study *study, pl_map *savings, const pl_edit *edit,
                         uint32_t index, uint32_t end) {
    const pl_object *object = &study->heap->objects.items[index];
    uint32_t peak = study->heap->spaces.items[object->space].peak_event;
    uint64_t key = pl_hash((uintptr_t)edit, object->space), counted = pl_hash(key, index);
    if (pl_is_alive(object, peak) && end <= peak && !pl_map_get(savings, counted)) {
        pl_map_put(savings, key, pl_map_get(savings, key) + object->bytes);
        pl_map_put(savings, counted, 1);
    }
}

/* Takes the withheld edits' cuts out of the reference intervals of one object. They are worth it
 * only if the other edits do not free it before the peak anyway. */
static void withdraw_early_releases(pl_study *study, pl_map *savings, size_t *at) {
    const pl_heap *heap = study->heap;
    pl_reference_intervals *intervals = &study->analysis->intervals;
    size_t first = *at;
    uint32_t object = intervals->all.items[first].object;
    uint32_t end_with = pl_intervals_end(intervals, heap, NULL, at);
    PL_ARRAY(pl_early_release) withdrawn = {0};
    for (pl_reference_interval *interval = intervals->all.items + first;
         interval < intervals->all.items + *at; interval++) {
        for (uint32_t i = interval->early_count; i-- > 0;) {
            pl_early_release *early_releases =
                intervals->early_releases.items + interval->first_early;
            if (pl_is_withheld(study, early_releases[i].edit)) {
                pl_push(&withdrawn, early_releases[i]);
                early_releases[i] = early_releases[--interval->early_count];
            }
        }
    }
    uint32_t peak = heap->spaces.items[heap->objects.items[object].space].peak_event;
    if (withdrawn.count && pl_intervals_end(intervals, heap, NULL, &first) > peak)
        PL_EACH (early_release, &withdrawn)
            count_saving(study, savings, early_release->edit, object,
                         PL_MAX(end_with, early_release->position));
    pl_array_free(&withdrawn);
}

void pl_list_withheld(pl_study *study) {
    pl_analysis *analysis = study->analysis;
    pl_map savings = {0};
    for (size_t at = 0; study->withheld.count && at < analysis->intervals.all.count;)
        withdraw_early_releases(study, &savings, &at);
    size_t kept = 0;
    PL_EACH (proposal, &analysis->proposals) {
        pl_edit *edit = *proposal;
        const char *obstacle = pl_map_get_pointer(&study->withheld, (uintptr_t)edit);
        if (!obstacle) {
            analysis->proposals.items[kept++] = edit;
            continue;
        }
        PL_EACH (change, &edit->changes)
            count_saving(study, &savings, edit, change->object, change->other);
        for (uint32_t space = 0; space < study->heap->spaces.count; space++)
            pl_withhold(analysis, space, pl_insertion_place(edit->insertion),
                        pl_map_get(&savings, pl_hash((uintptr_t)edit, space)),
                        pl_intern_format(study->arena, "%s, because of %s", edit_words(study, edit),
                                         obstacle));
        pl_edit_free(edit);
    }
    analysis->proposals.count = kept;
    pl_map_free(&savings);
}

/* A pool hands a block out again at once, in the order of the stream that it was made for.
 * Libraries see to their own streams. */
void pl_doubt_streams(pl_study *study, pl_edit *edit) {
    bool is_pooled = false;
    PL_EACH (change, &edit->changes)
        is_pooled |= study->tensors->all.items[change->object].address != 0;
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, pl_intern(study->arena, "Stream"))) {
        const pl_token *word = pl_code_token(line->code, "Stream");
        if (is_pooled && word && pl_token_is(word + 1, "(") && edit->action != PL_NO_GRAPH)
            pl_doubt_line(study, edit, line->code, "whose stream may still be using the memory");
    }
}
