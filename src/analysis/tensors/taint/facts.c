/* What is known of each location, and the statements that are still to be read. */
#include "analysis/tensors/taint/taint.h"
#include "base/keyed.h"

enum {
    MOST_WORK = 4000000,
    /* A vendored library has hundreds of each, and matching them all would connect everything with
     * everything. Beyond these numbers, only the files that did some work count. */
    MOST_NAMESAKES = 8,
    MOST_CALLBACKS = 64,
};

typedef struct reader {
    const pl_ast *statement;
    const struct reader *next;
} reader;

static uint64_t key_of(pl_location at) {
    return pl_hash(pl_hash(at.is_attribute, (uintptr_t)at.owner), (uintptr_t)at.name);
}

static void queue(pl_tracer *tracer, const pl_ast *statement) {
    tracer->work++;
    if (pl_map_get(&tracer->queued, (uintptr_t)statement))
        return;
    pl_map_put(&tracer->queued, (uintptr_t)statement, 1);
    pl_push(&tracer->queue, statement);
}

pl_taint pl_taint_at(const pl_reading *reading, pl_fact kind, pl_location at) {
    pl_tracer *tracer = reading->tracer;
    uint64_t key = key_of(at), pair = pl_hash(key, (uintptr_t)reading->statement);
    if (kind != PL_FACT_REACHING && !pl_map_get(&tracer->is_reader, pair)) {
        reader *added = pl_arena_new(tracer->study->arena, reader, 1);
        *added = (reader){reading->statement, pl_map_get_pointer(&tracer->readers, key)};
        pl_map_put_pointer(&tracer->readers, key, added);
        pl_map_put(&tracer->is_reader, pair, 1);
    }
    uint64_t number = pl_map_get(&tracer->fact_numbers, pl_hash(key, kind));
    return number ? tracer->facts.items[number - 1] : (pl_taint){0};
}

bool pl_add_taint(pl_tracer *tracer, pl_fact kind, pl_location at, pl_taint taint) {
    if (!pl_is_tainted(taint))
        return false;
    tracer->work++;
    /* What outlives a call is no longer that caller's alone. */
    if (!at.owner)
        taint = (pl_taint){pl_graph_of(taint), 0, taint.callbacks, taint.unrun};
    taint.unrun = pl_graph_of(taint) ? taint.unrun : NULL;
    uint64_t key = pl_hash(key_of(at), kind);
    pl_taint *known = pl_item_for(&tracer->facts, &tracer->fact_numbers, key, (pl_taint){0});
    pl_taint all = pl_taint_union(*known, taint);
    if (all.own == known->own && all.from_caller == known->from_caller &&
        all.callbacks == known->callbacks && all.unrun == known->unrun)
        return false;
    *known = all;
    for (const reader *one =
             kind == PL_FACT_REACHING ? NULL : pl_map_get_pointer(&tracer->readers, key_of(at));
         one; one = one->next)
        queue(tracer, one->statement);
    return true;
}

void pl_spread_taint(pl_tracer *tracer, const pl_cfg_point *from, const pl_var *var,
                     pl_taint taint) {
    PL_ARRAY(const pl_cfg_point *) pending = {0};
    PL_EACH_EDGE_OUT (edge, from)
        pl_push(&pending, edge->to);
    while (pending.count) {
        const pl_cfg_point *point = pending.items[--pending.count];
        unsigned uses = 0;
        if (point->side == PL_CFG_AT && pl_is_statement(point->statement)) {
            pl_location here = {var ? var->name : NULL, point->statement, false};
            if (!pl_add_taint(tracer, PL_FACT_REACHING, here, taint))
                continue;
            uses = pl_uses_in(tracer->study->project, point->statement, var);
            if (uses || !var)
                queue(tracer, point->statement);
        }
        PL_EACH_EDGE_OUT (edge, point)
            if (!(uses & PL_VAR_REPLACED) || edge->kind != PL_EDGE_NORMAL)
                pl_push(&pending, edge->to);
    }
    pl_array_free(&pending);
}

void pl_enter_function(pl_tracer *tracer, const pl_ast *function) {
    if (pl_add_taint(tracer, PL_FACT_ENTERED, pl_function_location(function),
                     (pl_taint){.from_caller = PL_LIKELY_GRAPH}))
        pl_push(&tracer->entered, function);
}

static bool is_in_working_file(const pl_tracer *tracer, const pl_ast *node) {
    return pl_map_get(&tracer->working_files, (uintptr_t)node->tree);
}

bool pl_is_model_code(const pl_tracer *tracer, const pl_ast *function) {
    return pl_name_has_role(function->text, PL_NAMES_FORWARD_METHOD) &&
           is_in_working_file(tracer, function);
}

pl_taint pl_callback_taint(const pl_reading *reading, const pl_ast *function) {
    pl_tracer *tracer = reading->tracer;
    if (!pl_map_get(&tracer->callback_numbers, (uintptr_t)function) &&
        (tracer->callbacks.count < MOST_CALLBACKS ||
         is_in_working_file(tracer, reading->statement))) {
        pl_push(&tracer->callbacks, function);
        pl_map_put(&tracer->callback_numbers, (uintptr_t)function, tracer->callbacks.count);
    }
    uint64_t number = pl_map_get(&tracer->callback_numbers, (uintptr_t)function);
    return (pl_taint){.callbacks = number ? 1ULL << (number - 1) % PL_CALLBACK_BITS : 0};
}

void pl_find_callees(const pl_reading *reading, const pl_ast *mention, pl_asts *functions) {
    pl_find_functions(reading->project, mention, functions);
    reading->tracer->work += functions->count / MOST_NAMESAKES;
    size_t kept = 0;
    PL_EACH (function, functions)
        if (kept < MOST_NAMESAKES || is_in_working_file(reading->tracer, *function))
            functions->items[kept++] = *function;
    functions->count = kept;
}

/* The run has shown that no backward pass went through these graphs. So a mere guess counts only
 * if it leads through a line that did not run. */
void pl_reaches_backward(const pl_reading *reading, pl_taint taint, const char *reason) {
    pl_study *study = reading->tracer->study;
    pl_edit *edit = reading->tracer->edit;
    const pl_ast *unrun = pl_passed_through(reading, taint).unrun;
    bool is_likely = pl_graph_of(taint) == PL_LIKELY_GRAPH;
    if (!edit || !pl_graph_of(taint) || (!is_likely && !unrun))
        return;
    if (unrun && unrun != reading->statement)
        reason = pl_intern_format(study->arena,
                                  "which was not seen to run, and leads to the backward pass at %s",
                                  pl_line_text(study, reading->statement));
    if (is_likely && (unrun || reading->tracer->detached))
        pl_withhold_for(study, edit, unrun ? unrun : reading->statement, reason);
    else
        pl_doubt_line(study, edit, unrun ? unrun : reading->statement, reason);
}

void pl_is_observed(const pl_reading *reading, pl_taint taint, const char *reason) {
    if (reading->tracer->edit && pl_graph_of(taint))
        pl_doubt_line(reading->tracer->study, reading->tracer->edit, reading->statement, reason);
}

/* Reads in the order of the queue, so that the reason given is the nearest to the edit. Returns
 * false if it had to give up. */
static bool read_queued(pl_tracer *tracer) {
    size_t done = 0;
    for (tracer->work = 0; done < tracer->queue.count && tracer->work++ < MOST_WORK;) {
        const pl_ast *statement = tracer->queue.items[done++];
        pl_map_remove(&tracer->queued, (uintptr_t)statement);
        pl_read_statement(tracer, statement);
    }
    bool is_done = done == tracer->queue.count;
    tracer->queue.count = 0;
    pl_map_free(&tracer->queued);
    return is_done;
}

static void queue_statements(pl_tracer *tracer, const pl_ast *first, const pl_ast *limit) {
    for (const pl_ast *node = first; node < limit; node++)
        if (pl_is_statement(node))
            queue(tracer, node);
}

/* Reads every statement once for all edits. That finds where functions go as values, and which
 * statements depend on which facts. */
static pl_tracer *new_tracer(pl_study *study) {
    pl_tracer *tracer = pl_arena_new(study->arena, pl_tracer, 1);
    tracer->study = study;
    PL_EACH (tree, &study->project->python_trees) {
        if (pl_has_work(study, (*tree)->nodes)) {
            pl_map_put(&tracer->working_files, (uintptr_t)*tree, 1);
            queue_statements(tracer, (*tree)->nodes, (*tree)->nodes->limit);
        }
    }
    PL_EACH (tree, &study->project->python_trees)
        queue_statements(tracer, (*tree)->nodes, (*tree)->nodes->limit);
    tracer->is_too_large = !read_queued(tracer);
    PL_EACH (fact, &tracer->facts)
        pl_push(&tracer->without_edit, *fact);
    return tracer;
}

/* The run shows calls that the source does not, such as those of a generator or of a library. */
static void enter_functions_that_ran(pl_tracer *tracer) {
    PL_EACH (path, &tracer->study->visits.paths) {
        bool is_under = false;
        for (size_t i = 0; i < (*path)->count; i++) {
            const pl_ast *statement = (*path)->statements[i];
            if (is_under && pl_ast_is(pl_ast_scope(statement), PL_AST_FUNCTION))
                pl_enter_function(tracer, pl_ast_scope(statement));
            is_under |= pl_range_runs(tracer->wrapped, statement);
        }
    }
}

static void trace(pl_study *study, pl_edit *edit, bool reports, pl_statement_range wrapped,
                  const pl_ast *detached) {
    pl_tracer *tracer = study->tracer = study->tracer ? study->tracer : new_tracer(study);
    for (size_t i = 0; i < tracer->facts.count; i++)
        tracer->facts.items[i] =
            i < tracer->without_edit.count ? tracer->without_edit.items[i] : (pl_taint){0};
    tracer->edit = reports ? edit : NULL;
    tracer->wrapped = wrapped;
    tracer->detached = detached;
    tracer->entered.count = 0;
    if (detached) {
        queue(tracer, pl_statement_of(detached));
    } else if (wrapped.last) {
        queue_statements(tracer, wrapped.first, wrapped.last->limit);
        enter_functions_that_ran(tracer);
    }
    if (!read_queued(tracer) || tracer->is_too_large)
        pl_edit_doubt(
            edit, NULL, 0,
            pl_intern(study->arena,
                      "The source is too large to follow to every line that could notice."));
}

void pl_trace_unbuilt_graphs(pl_study *study, pl_edit *edit, pl_statement_range range) {
    trace(study, edit, true, range, NULL);
}

void pl_trace_detached_value(pl_study *study, pl_edit *edit, const pl_ast *value) {
    trace(study, edit, true, (pl_statement_range){0}, value);
}

void pl_find_functions_under(pl_study *study, pl_edit *edit, pl_statement_range range,
                             pl_asts *functions) {
    trace(study, edit, false, range, NULL);
    PL_EACH (function, &study->tracer->entered)
        pl_push(functions, *function);
}

void pl_tracer_free(pl_tracer *tracer) {
    if (!tracer)
        return;
    pl_array_free(&tracer->callbacks);
    pl_array_free(&tracer->facts);
    pl_array_free(&tracer->without_edit);
    pl_array_free(&tracer->queue);
    pl_array_free(&tracer->entered);
    pl_map *const maps[] = {&tracer->callback_numbers, &tracer->working_files,
                            &tracer->fact_numbers, &tracer->readers, &tracer->is_reader};
    for (size_t i = 0; i < PL_COUNT(maps); i++)
        pl_map_free(maps[i]);
}
