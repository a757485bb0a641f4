/* Doubts about edits, and the edits that are withheld. */
#include "analysis/tensors/study.h"

const char *pl_line_text(const pl_study *study, const pl_ast *node) {
    return pl_intern_format(study->arena, "%s:%u", pl_base_name(node->tree->path),
                            pl_statement_of(node)->line);
}

void pl_doubt_line(pl_study *study, pl_edit *edit, const pl_ast *node, const char *reason) {
    uint32_t line = pl_statement_of(node)->line;
    PL_EACH (known, &edit->doubts)
        if (known->file == node->tree->path && known->line == line)
            return;
    pl_edit_doubt(edit, node->tree->path, line, pl_intern(study->arena, reason));
}

void pl_withhold_for(pl_study *study, pl_edit *edit, const pl_ast *node, const char *reason) {
    if (pl_is_withheld(study, edit))
        return;
    reason = node ? pl_intern_format(study->arena, "%s, %s", pl_line_text(study, node), reason)
                  : pl_intern(study->arena, reason);
    pl_edit_doubt(edit, NULL, 0, reason);
    pl_map_put_pointer(&study->withheld, (uintptr_t)edit, reason);
}

static const char *edit_words(const pl_study *study, const pl_edit *edit) {
    switch (edit->change.action) {
    case PL_NO_GRAPH:
        return study->tensors->words[PL_WORD_NO_GRAPH];
    case PL_DETACH:
        return "storing it without its graph";
    case PL_MOVE_CALL:
    case PL_REPEAT_CALL:
        return pl_intern_format(study->arena, "%s %s this line", edit->change.code,
                                edit->change.insertion.after ? "after" : "before");
    default:
        return edit->change.code ? edit->change.code : "storing less";
    }
}

static bool is_advised(const pl_study *study, const pl_edit *edit) {
    return !pl_is_withheld(study, edit);
}

/* The bytes at a space's peak that a withheld edit would have helped to free, and that the advised
 * edits do not free anyway. The arrays say where each object ends with all edits, and with only the
 * advised ones. */
static uint64_t lost_saving(const pl_heap *heap, const pl_edit *edit, uint32_t space,
                            const uint32_t *with_all, const uint32_t *with_advised) {
    uint32_t peak = heap->spaces.items[space].peak_event, counted = PL_NONE;
    uint64_t bytes = 0;
    PL_EACH (effect, &edit->effects.on_objects) {
        const pl_object *object = &heap->objects.items[effect->object];
        bool is_freed = effect->kind != PL_EFFECT_NEEDS_SCRATCH && effect->at <= peak &&
                        (effect->kind != PL_EFFECT_LETS_GO ||
                         (with_all[effect->object] <= peak && with_advised[effect->object] > peak));
        if (effect->kind == PL_EFFECT_LEAVES)
            is_freed = edit->effects.executions.items[effect->at].position <= peak &&
                       peak < edit->effects.executions.items[effect->until].position;
        if (is_freed && object->space == space && pl_is_alive(object, peak) &&
            effect->object != counted) {
            bytes += object->bytes;
            counted = effect->object;
        }
    }
    return bytes;
}

void pl_list_withheld(pl_study *study) {
    if (!study->withheld.count)
        return;
    uint32_t *with_all = pl_earliest_ends(study, NULL);
    uint32_t *with_advised = pl_earliest_ends(study, is_advised);
    size_t kept = 0;
    PL_EACH (proposal, &study->proposals) {
        pl_edit *edit = *proposal;
        const char *obstacle = pl_map_get_pointer(&study->withheld, (uintptr_t)edit);
        if (!obstacle) {
            study->proposals.items[kept++] = edit;
            continue;
        }
        for (uint32_t space = 0; space < study->heap->spaces.count; space++)
            pl_withhold(study->analysis, space, pl_insertion_place(edit->change.insertion),
                        lost_saving(study->heap, edit, space, with_all, with_advised),
                        pl_intern_format(study->arena, "%s, because of %s", edit_words(study, edit),
                                         obstacle));
        pl_edit_free(edit);
    }
    study->proposals.count = kept;
    pl_free(with_all, 0);
    pl_free(with_advised, 0);
}

/* A pool hands a block out again at once, in the order of the stream that it was made for.
 * Libraries see to their own streams. */
void pl_doubt_streams(pl_study *study, pl_edit *edit) {
    bool is_pooled = false;
    PL_EACH (index, &edit->objects)
        is_pooled |= study->tensors->all.items[*index].address != 0;
    if (!is_pooled || edit->change.action == PL_NO_GRAPH)
        return;
    PL_EACH_PYTHON_NODE (node, study->project)
        if (pl_calls_one_of(node, PL_NAMES_STREAM))
            pl_doubt_line(study, edit, node, "whose stream may still be using the memory");
}
