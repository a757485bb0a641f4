/* The words of a row of objects: where they were made, what they are, and why they are alive. */
#include "analysis/findings/advice.h"
#include "answer/build.h"

const char *pl_description_words(pl_arena *arena, const pl_description *is) {
    if (is->label)
        return is->label;
    const char *name = is->has_role ? pl_role_name(is->role) : is->is_tensor ? NULL : is->name;
    if (!is->spec)
        return name ? name : "";
    const char *spec = pl_spec_text(arena, is->spec);
    return name ? pl_intern_format(arena, "%s, %s", name, spec) : spec;
}

static bool is_mostly(const pl_holding_tally *tally, uint64_t bytes) {
    return bytes * 2 > tally->row.bytes;
}

/* Within the file that made the objects, the number of the holder's line is enough. */
static const char *holder_words(const pl_answer *answer, const pl_holding_tally *tally) {
    const pl_holding *row = &tally->row;
    const pl_place *made = pl_user_line(row->is.stack), *held = &row->held_at;
    const char *where = !held->file ? NULL
                        : made && made->file == held->file
                            ? PL_WORDS_IN(answer, "line %u", held->line)
                            : pl_place_text(answer->arena, held);
    bool is_inferred = tally->holder_name.inferred;
    if (!tally->holder_name.holder || (!where && !is_inferred))
        return row->is.held_by;
    return PL_WORDS_IN(answer, "%s (%s%s%s)", row->is.held_by, where ? where : "",
                       where && is_inferred ? ", " : "", is_inferred ? "inferred" : "");
}

/* Tensors without a role or a common shape are known by the operator that made most of them. */
static const char *tensor_subject(const pl_answer *answer, const pl_heap *heap,
                                  const pl_holding_tally *tally) {
    const pl_holding *row = &tally->row;
    if (row->is.spec && row->is.role != PL_ROLE_ACTIVATION)
        return pl_spec_text(answer->arena, row->is.spec);
    if (row->is.has_role)
        return tally->in_backward && row->is.role == PL_ROLE_TEMPORARY ? "in the backward pass"
                                                                       : pl_role_name(row->is.role);
    const char *maker = row->parts.count ? row->parts.items[0].maker : NULL;
    unsigned flags = heap->tensors->all.items[tally->first_object].flags;
    const char *relation = flags & PL_TENSOR_SCRATCH  ? "scratch of"
                           : flags & PL_TENSOR_UPLOAD ? "uploads for"
                                                      : "made by";
    return maker ? PL_WORDS_IN(answer, "%s %s", relation, maker) : "";
}

/* The variable that the line assigns to, or else the function that it is in. */
static const char *buffer_subject(const pl_answer *answer, const pl_holding *row) {
    const pl_place *place = row->assigned_at;
    if (row->is.name || !place || !place->file || !place->function || place->function[0] == '<')
        return row->is.name ? row->is.name : "";
    return PL_WORDS_IN(answer, "in %s", place->function);
}

/* A line within a helper says less than the call of it. So where `launch(grid)` enqueues a kernel,
 * this goes outwards through the calls to the first statement that mentions `grid`. */
static const pl_place *last_use_of(const pl_analysis *analysis, const pl_holding_tally *tally) {
    for (const pl_node *statement = pl_leaf_of(&analysis->contexts, tally->last_use)->parent;
         statement->kind == PL_STATEMENT; statement = pl_enclosing(statement, PL_BODY)->parent)
        if (statement->lines && pl_mentions_any(statement->lines, &tally->group->targets))
            return statement->place;
    return pl_user_line(pl_stack_of(analysis->heap, tally->last_use));
}

static const char *host_fate(const pl_answer *answer, const pl_holding_tally *tally) {
    bool sampled = tally->row.sampled;
    if (is_mostly(tally, tally->page_bytes))
        return PL_WORDS_IN(answer, "pages of a library's allocator%s",
                           sampled ? ", estimated" : "");
    return PL_WORDS_IN(answer, "%s%s",
                       is_mostly(tally, tally->python_bytes) ? "Python objects" : "native",
                       sampled ? ", estimated from samples" : "");
}

static const char *buffer_fate(const pl_answer *answer, const pl_heap *heap,
                               const pl_holding_tally *tally) {
    if (is_mostly(tally, tally->lingering_bytes))
        return "released, but its commands are pending";
    if (tally->escaped && !tally->pooled && tally->group->made->is_old)
        return tally->row.count ? "made before the detail begins" : "";
    if (tally->escaped)
        return tally->pooled ? "a pool's segment" : "its uses cannot all be seen";
    if (tally->last_use == PL_NONE)
        return tally->unused ? "never used" : "no use seen";
    return PL_WORDS_IN(
        answer, "last seen in use at %s",
        pl_place_text(answer->arena, last_use_of(pl_analysis_of(answer, heap), tally)));
}

static const char *array_fate(const pl_answer *answer, const pl_heap *heap,
                              const pl_holding_tally *tally) {
    const pl_holding *row = &tally->row;
    const pl_holder *holder = tally->holder_name.holder;
    bool is_its_name = holder && holder->path == row->is.name && pl_is_users(holder);
    const char *fate = row->holder && !is_its_name && !is_mostly(tally, tally->lingering_bytes)
                           ? PL_WORDS_IN(answer, "kept by %s", row->holder)
                           : buffer_fate(answer, heap, tally);
    return row->is.spec
               ? PL_WORDS_IN(answer, "%s, %s", pl_spec_text(answer->arena, row->is.spec), fate)
               : fate;
}

static const char *fate_of(const pl_answer *answer, const pl_space_answer *space,
                           const pl_holding_tally *tally) {
    const pl_holding *row = &tally->row;
    if (space->heap->arrays)
        return array_fate(answer, space->heap, tally);
    if (row->holder)
        return PL_WORDS_IN(answer, "%skept by %s", row->sampled ? "estimated; " : "", row->holder);
    return space->is_host      ? host_fate(answer, tally)
           : row->is.is_tensor ? ""
                               : buffer_fate(answer, space->heap, tally);
}

static void add_word(pl_text *text, const char *before, const char *word) {
    if (word)
        pl_text_add_item(text, ", ", "%s%s", before, word);
}

static const char *summary_of(const pl_answer *answer, const pl_holding_tally *tally) {
    const pl_holding *row = &tally->row;
    pl_text text = {0};
    add_word(&text, "", row->is.name);
    add_word(&text, "", row->is.spec ? pl_spec_text(answer->arena, row->is.spec) : NULL);
    add_word(&text, "", tally->pooled ? "a pool's segments" : NULL);
    add_word(&text, "", row->sampled ? "estimated from samples" : NULL);
    add_word(&text, "kept by ", row->holder);
    if (is_mostly(tally, tally->lingering_bytes))
        add_word(&text, "", "released, but its commands are pending");
    return pl_intern_text(answer->arena, &text);
}

void pl_word_holding(const pl_answer *answer, const pl_space_answer *space,
                     pl_holding_tally *tally) {
    pl_holding *row = &tally->row;
    const pl_node *named = tally->group->named;
    row->what = pl_description_words(answer->arena, &row->is);
    row->holder = holder_words(answer, tally);
    row->where = space->has_tensors ? pl_place_text(answer->arena, pl_user_line(row->is.stack))
                 : named->kind == PL_STATEMENT
                     ? pl_statement_via(&pl_analysis_of(answer, space->heap)->contexts, named)
                     : pl_place_text(answer->arena, pl_user_line(tally->group->stack));
    row->subject = row->is.label        ? row->is.label
                   : space->has_tensors ? tensor_subject(answer, space->heap, tally)
                                        : buffer_subject(answer, row);
    row->fate = fate_of(answer, space, tally);
    row->summary = summary_of(answer, tally);
}

const char *pl_more_places(pl_arena *arena, size_t count) {
    return pl_intern_format(arena, "%zu more place%s", count, count == 1 ? "" : "s");
}
