/* What is known of each location, and the lines that are still to be read. */
#include "analysis/tensors/taint/taint.h"

enum {
    MOST_STEPS = 2000000
};

static uint64_t key_of(pl_taint_fact kind, pl_location at) {
    return pl_hash(pl_hash(kind * 2U + at.is_attribute, (uintptr_t)at.owner), (uintptr_t)at.name);
}

pl_taint pl_taint_at(const pl_tracer *tracer, pl_taint_fact kind, pl_location at) {
    uint64_t number = pl_map_get(&tracer->fact_numbers, key_of(kind, at));
    return number ? tracer->facts.items[number - 1] : (pl_taint){0};
}

void pl_queue_line(pl_tracer *tracer, const pl_code *code) {
    tracer->steps++;
    if (pl_map_get(&tracer->queued, (uintptr_t)code))
        return;
    pl_map_put(&tracer->queued, (uintptr_t)code, 1);
    pl_push(&tracer->queue, code);
}

static void queue_mentions(pl_tracer *tracer, const char *name, const pl_code *within) {
    PL_EACH_LISTED (line, pl_lines_naming(tracer->index, name))
        if (!within || pl_code_holds(within, line->code))
            pl_queue_line(tracer, line->code);
}

static void queue_callers(pl_tracer *tracer, const pl_code *function) {
    const pl_token *name = pl_defined_name(function);
    queue_mentions(tracer, pl_word_text(tracer->study->arena, name), NULL);
    if (pl_token_is(name, "__init__") && function->scope->kind == PL_LINE_CLASS)
        queue_mentions(tracer, pl_word_text(tracer->study->arena, pl_defined_name(function->scope)),
                       NULL);
    PL_EACH_LISTED (caller, pl_map_get_pointer(&tracer->callers, (uintptr_t)function))
        pl_queue_line(tracer, caller->code);
}

static void queue_returns(pl_tracer *tracer, const pl_code_list *functions) {
    PL_EACH_LISTED (function, functions)
        PL_EACH_CODE (code, function->code->body, function->code->end)
            if (pl_token_is(code->first, "return"))
                pl_queue_line(tracer, code);
}

static void queue_readers(pl_tracer *tracer, pl_taint_fact kind, pl_location at) {
    if (kind == PL_FACT_RETURNED) {
        queue_callers(tracer, at.owner);
    } else if (kind == PL_FACT_FILLED) {
        queue_returns(tracer, pl_functions_named(tracer->index, at.name, true));
        queue_returns(tracer, pl_functions_named(tracer->index, at.name, false));
    } else if (kind > PL_FACT_IN_LINE) {
        queue_mentions(tracer, at.name, at.owner);
        if (at.is_attribute) {
            queue_mentions(tracer, pl_intern(tracer->study->arena, "getattr"), NULL);
            queue_mentions(tracer, pl_intern(tracer->study->arena, "vars"), NULL);
        }
        if (kind == PL_FACT_MUTATED && at.owner && pl_has_parameter(at.owner, at.name))
            queue_callers(tracer, at.owner);
    }
}

bool pl_add_taint(pl_tracer *tracer, pl_taint_fact kind, pl_location at, pl_taint taint) {
    tracer->steps++;
    /* What outlives a call is no longer that caller's alone. */
    if (!at.owner) {
        taint.own |= taint.from_caller;
        taint.from_caller = 0;
    }
    if (!pl_graph_of(taint))
        taint.unrun = NULL;
    pl_taint old = pl_taint_at(tracer, kind, at), all = pl_taint_union(old, taint);
    if (all.own == old.own && all.from_caller == old.from_caller &&
        all.callbacks == old.callbacks && all.unrun == old.unrun)
        return false;
    if (!pl_map_get(&tracer->fact_numbers, key_of(kind, at))) {
        pl_push(&tracer->facts, all);
        pl_map_put(&tracer->fact_numbers, key_of(kind, at), tracer->facts.count);
    }
    tracer->facts.items[pl_map_get(&tracer->fact_numbers, key_of(kind, at)) - 1] = all;
    queue_readers(tracer, kind, at);
    return true;
}

void pl_spread_taint(pl_tracer *tracer, const pl_code *scope, uint32_t point, const char *name,
                     pl_taint taint) {
    const pl_script *script = scope->script;
    pl_indexes points = {0};
    PL_EACH_WAY (way, script, point)
        pl_push(&points, way->to);
    while (points.count) {
        uint32_t at = points.items[--points.count];
        const pl_code *code = script->codes.items[at / PL_SIDES];
        bool is_line = at % PL_SIDES == PL_AT;
        if (is_line && !pl_add_taint(tracer, PL_FACT_AT_LINE, (pl_location){name, code, 0}, taint))
            continue;
        unsigned uses = is_line ? pl_name_uses(code, name) : 0;
        if (uses)
            pl_queue_line(tracer, code);
        PL_EACH_WAY (way, script, at)
            if (!(uses & PL_BINDS) || !pl_way_binds(code, way))
                pl_push(&points, way->to);
    }
    pl_array_free(&points);
}

void pl_enter_function(pl_tracer *tracer, const pl_code *function) {
    if (pl_map_get(&tracer->entered, (uintptr_t)function))
        return;
    pl_map_put(&tracer->entered, (uintptr_t)function, 1);
    bool is_lambda = function->kind != PL_LINE_DEF;
    PL_EACH_CODE (code, is_lambda ? function : function->body, is_lambda ? 0 : function->end) {
        if (!is_lambda && code->scope != function)
            continue;
        pl_queue_line(tracer, code);
        if (tracer->entered_lines)
            pl_push(tracer->entered_lines, code);
    }
}

/* The run has shown that no backward pass went through these graphs. So a mere guess counts only
 * if it leads through a line that did not run. */
void pl_reaches_backward(const pl_line_walk *walk, pl_taint taint, const char *reason) {
    pl_study *study = walk->tracer->study;
    pl_edit *edit = walk->tracer->edit;
    const pl_code *unrun = taint.unrun ? taint.unrun : walk->ran ? NULL : walk->code;
    bool is_likely = pl_graph_of(taint) == PL_LIKELY_GRAPH;
    if (walk->tracer->entered_lines || !pl_graph_of(taint) || (!is_likely && !unrun))
        return;
    if (unrun && unrun != walk->code)
        reason = pl_intern_format(study->arena,
                                  "which was not seen to run, and leads to the backward pass at %s",
                                  pl_line_text(study, walk->code));
    if (is_likely && (unrun || edit->change.action == PL_DETACH))
        pl_withhold_for(study, edit, unrun ? unrun : walk->code, reason);
    else
        pl_doubt_line(study, edit, unrun ? unrun : walk->code, reason);
}

void pl_is_observed(const pl_line_walk *walk, pl_taint taint, const char *reason) {
    if (!walk->tracer->entered_lines && pl_graph_of(taint))
        pl_doubt_line(walk->tracer->study, walk->tracer->edit, walk->code, reason);
}

static void read_queued(pl_tracer *tracer) {
    while (tracer->queue.count && tracer->steps++ < MOST_STEPS) {
        const pl_code *code = tracer->queue.items[--tracer->queue.count];
        pl_map_remove(&tracer->queued, (uintptr_t)code);
        pl_trace_line(tracer, code);
    }
}

/* The run shows calls that the source does not, such as those of a generator or of a library. */
static void enter_functions_that_ran(pl_tracer *tracer) {
    PL_EACH (path, &tracer->study->visits.paths) {
        bool is_under = false;
        for (size_t i = 0; i < (*path)->count; i++) {
            const pl_code *code = (*path)->codes[i];
            if (code && is_under && code->scope->kind == PL_LINE_DEF)
                pl_enter_function(tracer, code->scope);
            is_under |= code && code->scope == tracer->first->scope &&
                        tracer->first->index <= code->index && code->index < tracer->end;
        }
    }
}

/* First finds where functions go as values, and then follows the graphs. */
static void trace(pl_tracer *tracer, const pl_code *first, uint32_t end, const pl_store *store) {
    PL_EACH (code, &tracer->index->callback_uses)
        pl_queue_line(tracer, *code);
    static const char *const going_back[] = {"backward", "manual_backward", "grad"};
    for (size_t i = 0; i < PL_COUNT(going_back); i++)
        queue_mentions(tracer, pl_intern(tracer->study->arena, going_back[i]), NULL);
    read_queued(tracer);
    tracer->first = first;
    tracer->end = end;
    tracer->store = store;
    PL_EACH_CODE (code, first, end) {
        if (code->scope != first->scope)
            continue;
        pl_queue_line(tracer, code);
        if (tracer->entered_lines)
            pl_push(tracer->entered_lines, code);
    }
    if (first)
        enter_functions_that_ran(tracer);
    if (store)
        pl_queue_line(tracer, store->code);
    read_queued(tracer);
    if (tracer->queue.count)
        pl_edit_doubt(
            tracer->edit, NULL, 0,
            pl_intern(tracer->study->arena,
                      "The source is too large to follow to every line that could notice."));
    pl_array_free(&tracer->facts);
    pl_array_free(&tracer->queue);
    pl_map *const maps[] = {&tracer->fact_numbers, &tracer->queued, &tracer->callers,
                            &tracer->calls, &tracer->entered};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
}

void pl_trace_graphs(pl_study *study, pl_edit *edit, const pl_code *first, uint32_t end,
                     const pl_store *store) {
    trace(&(pl_tracer){.study = study, .index = &study->index, .edit = edit}, first, end, store);
}

void pl_lines_under(pl_study *study, pl_edit *edit, const pl_code *first, uint32_t end,
                    pl_codes *lines) {
    trace(
        &(pl_tracer){.study = study, .index = &study->index, .edit = edit, .entered_lines = lines},
        first, end, NULL);
}
