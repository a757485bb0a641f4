/* Finds lines that have one function compiled again and again. */
#include "analysis/findings/findings.h"
#include "analysis/tensors/study.h"
#include "base/keyed.h"

#include <inttypes.h>

enum {
    /* A loop's first call often has other types than the rest, and its last a shorter batch. */
    FEWEST_COMPILATIONS = 4
};

typedef struct {
    const pl_compilation *last, *previous;
    uint64_t count, ns, runs;
} series;

typedef PL_ARRAY(series) all_series;

static const char *reason_for(pl_arena *arena, const series *one) {
    const pl_compilation *before = one->previous, *after = one->last;
    if (!*after->name)
        return "keep what is compiled here";
    if (before->spec_count != after->spec_count)
        return "the number of its arrays changes";
    bool are_known = after->spec_count > 0;
    for (size_t i = 0; i < after->spec_count; i++) {
        if (!before->specs[i] || !after->specs[i])
            are_known = false;
        else if (before->specs[i] != after->specs[i])
            return pl_intern_format(
                arena, "an argument changes, as from %s to %s; pad it to a few sizes",
                pl_spec_text(arena, before->specs[i]), pl_spec_text(arena, after->specs[i]));
    }
    if (!are_known)
        return "what changes was not seen; it may be a shape, a static argument or the function";
    return "its arrays' shapes stay the same, so a static argument changes, or the function is made "
           "anew each time";
}

static void add_finding(pl_analysis *analysis, const series *one) {
    const pl_heap *heap = analysis->heap;
    pl_arena *arena = analysis->contexts.arena;
    const pl_place *place = pl_user_line(one->last->stack);
    uint32_t object = PL_MIN(one->last->next_object, (uint32_t)heap->objects.count - 1);
    pl_node *statement = pl_arena_new(arena, pl_node, 1);
    *statement = (pl_node){
        .kind = PL_STATEMENT, .place = place, .first_line = place->line, .last_line = place->line};
    const char *summary = pl_intern_format(arena, "%s is compiled %" PRIu64 " times: %s",
                                           *one->last->name ? one->last->name : "a function",
                                           one->count, reason_for(arena, one));
    pl_add_advice(analysis, (pl_insertion_point){statement, false}, object,
                  (pl_finding){PL_RECOMPILATION, .count = one->count, .compile_ns = one->ns,
                               .summary = summary});
}

static int slowest_first(const void *left, const void *right) {
    const series *a = left, *b = right;
    return a->ns != b->ns ? PL_ORDER(b->ns, a->ns) : PL_ORDER(a->last, b->last);
}

/* Outside `jit`, a line compiles each of its operators. They share the slowest one's finding. */
static void add_by_line(pl_analysis *analysis, all_series *all) {
    pl_map first_of = {0};
    pl_sort(all, slowest_first);
    PL_EACH (one, all) {
        uint64_t key = pl_place_key(pl_user_line(one->last->stack));
        pl_finding *findings = analysis->findings.items;
        if (one->runs >= FEWEST_COMPILATIONS && pl_map_get(&first_of, key)) {
            findings[pl_map_get(&first_of, key) - 1].compile_ns += one->ns;
        } else if (one->runs >= FEWEST_COMPILATIONS) {
            add_finding(analysis, one);
            pl_map_put(&first_of, key, analysis->findings.count);
        }
    }
    pl_map_free(&first_of);
}

static bool is_repeated(const pl_analysis *analysis, const pl_place *place) {
    const pl_ast *statement = pl_statement_at_place(analysis->project, place);
    PL_EACH_OWN_NODE (node, statement)
        if (node->kind == PL_AST_COMPREHENSION)
            return true;
    return pl_loop_around(statement);
}

/* Whether two compilations come from separate executions of their line. One execution of
 * `tree_map(f, params)` compiles f for each shape, which is no recompilation. */
static bool is_in_another_run(const pl_analysis *analysis, const pl_compilation *before,
                              const pl_compilation *after) {
    const pl_heap *heap = analysis->heap;
    const pl_place *place = pl_user_line(after->stack);
    if (is_repeated(analysis, place))
        return true;
    for (uint32_t object = before->next_object;
         object < PL_MIN(after->next_object, heap->objects.count); object++) {
        const pl_place *other = pl_user_line(pl_stack_of(heap, heap->objects.items[object].made));
        if (other && (other->file != place->file || other->line != place->line))
            return true;
    }
    return false;
}

void pl_find_recompilation(pl_analysis *analysis) {
    const pl_tensors *tensors = analysis->heap->tensors;
    if (!tensors || !analysis->heap->objects.count)
        return;
    all_series all = {0};
    pl_map numbers = {0};
    PL_EACH (compilation, &tensors->compilations) {
        if (!compilation->stack->count)
            continue;
        /* One call of a library may compile an operator for several shapes, each at its own place.
         */
        uint64_t key = pl_hash(pl_hash(compilation->stack->key, compilation->stack->inner),
                               (uintptr_t)compilation->name);
        series *one = pl_item_for(&all, &numbers, key, (series){0});
        bool is_new_run = !one->last || is_in_another_run(analysis, one->last, compilation);
        *one = (series){compilation, one->last, one->count + 1, one->ns + compilation->ns,
                        one->runs + is_new_run};
    }
    add_by_line(analysis, &all);
    pl_array_free(&all);
    pl_map_free(&numbers);
}
