/* Proposes `del` wherever a variable that holds tensors is dead. */
#include "analysis/findings/largest.h"
#include "analysis/tensors/study.h"

static pl_statement_shape shape_of(const pl_code *statement) {
    if (statement->kind == PL_LINE_FOR || statement->kind == PL_LINE_WHILE)
        return PL_LOOP_STATEMENT;
    return statement->kind == PL_LINE_SIMPLE ? PL_SIMPLE_STATEMENT : PL_BLOCK_STATEMENT;
}

static pl_deletion *propose(pl_study *study, const pl_code *statement, const char *name) {
    pl_deletion *deletion = pl_arena_new(study->arena, pl_deletion, 1);
    pl_edit *edit = deletion->edit = pl_propose(study, PL_DELETE, statement, statement, true);
    edit->change.holder = name;
    edit->change.code = pl_intern_format(study->arena, "del %s", name);
    edit->change.deletes_after = shape_of(statement);
    pl_find_executions(&study->visits, statement, PL_AFTER, &deletion->executions);
    pl_push(&study->deletions, deletion);
    return deletion;
}

static bool is_named(const pl_study *study, const char *word) {
    return pl_lines_naming(&study->index, pl_intern(study->arena, word));
}

static bool may_refer_weakly(const pl_study *study, const pl_code *code, const char *name) {
    const pl_token *word = pl_code_token(code, name);
    if (pl_code_token(code, "weakref"))
        return true;
    if (!word || word < code->first + 2 || !is_named(study, "weakref"))
        return false;
    bool is_stored = pl_token_is(word - 2, "] add") && pl_token_is(word - 1, "= (");
    return pl_token_is(word - 2, "ref proxy finalize") ||
           (is_stored && (is_named(study, "WeakValueDictionary") || is_named(study, "WeakSet")));
}

/* An address or a weak reference does not keep the memory, so it relies on the name doing that. */
static void doubt_weak_uses(pl_study *study, pl_edit *edit, const pl_code *scope,
                            const char *name) {
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, name)) {
        const pl_code *code = line->code;
        if (code->scope == scope &&
            (may_refer_weakly(study, code, name) ||
             (pl_code_token(code, "data_ptr ptr") && !pl_surely_ran(&study->index, code))))
            pl_doubt_line(
                study, edit, code,
                pl_intern_format(study->arena, "which may rely on %s staying alive", name));
    }
}

/* The deaths that the run suggests, and that some line which it did not see stands against. */
static void add_withheld(pl_study *study, pl_deletion *last, const pl_code *scope, const char *name,
                         const pl_code *hidden, const pl_codes *safe) {
    pl_codes unseen = {0}, deaths = {0};
    PL_EACH_LISTED (line, pl_lines_naming(&study->index, name))
        if (line->code->scope == scope && !pl_code_works(&study->visits, line->code) &&
            (pl_name_uses(line->code, name) & PL_READS) &&
            !pl_surely_ran(&study->index, line->code))
            pl_push(&unseen, line->code);
    if (hidden || unseen.count)
        pl_find_deaths_despite(scope, name, &unseen, &deaths);
    PL_EACH (death, &deaths) {
        const pl_code *reader = hidden;
        PL_EACH (line, &unseen)
            if (!hidden && pl_can_reach(scope->script, pl_point(*death, PL_AFTER),
                                        pl_point(*line, PL_AT), PL_NONE))
                reader = reader && (*line)->index < (*death)->index ? reader : *line;
        if (pl_codes_have(safe, *death))
            continue;
        last = last->next = propose(study, *death, name);
        pl_withhold_for(study, last->edit, reader || !unseen.count ? reader : unseen.items[0],
                        hidden ? "which can read it at any time"
                               : "which reads it, and was not seen to run");
    }
    pl_array_free(&unseen);
    pl_array_free(&deaths);
}

const pl_deletion *pl_deletions_of(pl_study *study, const pl_variable *variable) {
    static const pl_deletion none;
    if (!study->deletions_by_variable.count)
        study->analysis->has_passed_over |=
            pl_mark_smaller_variables(study->heap, &study->deletions_by_variable, &none);
    pl_deletion *list = pl_map_get_pointer(&study->deletions_by_variable, (uintptr_t)variable);
    if (list)
        return list->next;
    list = pl_arena_new(study->arena, pl_deletion, 1);
    pl_map_put_pointer(&study->deletions_by_variable, (uintptr_t)variable, list);
    const pl_code *scope = pl_scope_of(study->visits.scripts, variable);
    const char *name = variable->name;
    if (!scope || strcmp(name, "self") == 0 || strcmp(name, "ctx") == 0 ||
        (variable->flags & (PL_VARIABLE_DELICATE | PL_VARIABLE_INSTALLED)))
        return NULL;
    const pl_code *hidden = pl_hidden_reader(scope, name);
    if (!hidden && !scope->index)
        hidden = pl_outside_reader(study, scope->script, name);
    pl_codes deaths = {0};
    if (!hidden)
        pl_find_deaths(scope, name, &deaths);
    pl_deletion *last = list;
    PL_EACH (statement, &deaths) {
        last = last->next = propose(study, *statement, name);
        doubt_weak_uses(study, last->edit, scope, name);
    }
    add_withheld(study, last, scope, name, hidden, &deaths);
    pl_array_free(&deaths);
    return list->next;
}
