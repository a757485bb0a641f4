/* Proposes `del` wherever a variable that holds large objects is dead.
 *
 *     logits = model(x)                    logits = model(x)
 *     loss = criterion(logits, y)    ->    loss = criterion(logits, y)
 *     loss.backward()                      del logits
 *                                          loss.backward()
 *
 * It is withheld if a line that was not seen to run can read the variable later, or if one can read
 * it at any time, as a closure does. */
#include "analysis/findings/largest.h"
#include "analysis/tensors/study.h"
#include "source/semantics/fields.h"

static pl_statement_shape shape_of(const pl_ast *statement) {
    if (pl_ast_is(statement, PL_AST_FOR, PL_AST_WHILE))
        return PL_LOOP_STATEMENT;
    return pl_is_simple(statement) ? PL_SIMPLE_STATEMENT : PL_BLOCK_STATEMENT;
}

pl_edit *pl_add_deletion(pl_study *study, pl_deletion **last, const pl_ast *statement,
                         const char *holder, const char *code) {
    pl_deletion *deletion = *last = (*last)->next = pl_arena_new(study->arena, pl_deletion, 1);
    pl_edit *edit = deletion->edit =
        pl_propose(study, PL_DELETE, pl_first_on_line(statement), statement, true);
    edit->change.holder = holder;
    edit->change.code = code;
    edit->change.deletes_after = shape_of(statement);
    pl_find_executions(&study->visits, statement, PL_CFG_AFTER, &deletion->executions);
    pl_push(&study->deletions, deletion);
    return edit;
}

static pl_edit *propose(pl_study *study, pl_deletion **last, const pl_ast *statement,
                        const char *name) {
    return pl_add_deletion(study, last, statement, name,
                           pl_intern_format(study->arena, "del %s", name));
}

static bool has_weak_containers(const pl_project *project) {
    PL_EACH_PYTHON_NODE (node, project)
        if (pl_calls_one_of(node, PL_NAMES_WEAK_CONTAINER))
            return true;
    return false;
}

/* An address or a weak reference does not keep the memory, so it relies on the name doing that. The
 * run knows of the addresses that it saw taken. */
static bool may_rely_on(pl_study *study, const pl_ast *mention) {
    const pl_ast *statement = pl_statement_of(mention);
    /* Another object may get the id of one that has been freed. */
    if (mention->role == PL_ITS_ARGUMENT &&
        pl_is_builtin(study->project, mention->parent->first, "id"))
        return true;
    bool is_stored = false;
    PL_EACH_OWN_NODE (node, statement) {
        if ((node->role == PL_ITS_CALLEE &&
             pl_name_has_role(pl_qualified_name(study->project, node), PL_NAMES_WEAK_REFERENCE)) ||
            (pl_names_one_of(node, PL_NAMES_RAW_ADDRESS) && !pl_surely_ran(study, statement)))
            return true;
        is_stored |=
            (node->kind == PL_AST_INDEX && node->flags & PL_STORED) || pl_is_storing_call(node);
    }
    return is_stored && mention->role != PL_ITS_OBJECT && has_weak_containers(study->project);
}

/* The run shows the finalizers that an object had. With other options it may have more:
 *
 *     if spills:
 *         self.folder = TemporaryDirectory()    # `del dataset` would remove the folder.
 */
static void doubt_finalizers(pl_study *study, pl_edit *edit, const pl_var *var) {
    pl_asts makers = {0};
    pl_has_own_object(study->project, var, &makers);
    for (size_t i = 0, count = makers.count; i < count; i++)
        pl_find_related_classes(study->project, makers.items[i], &makers);
    PL_EACH (mention, &var->mentions)
        if (pl_is_simple(pl_statement_of(*mention)))
            pl_push(&makers, pl_statement_of(*mention));
    PL_EACH (maker, &makers)
        PL_EACH_OF_KIND (call, *maker, PL_AST_CALL)
            if (pl_calls_one_of(call, PL_NAMES_FINALIZED) && call->parent->kind != PL_AST_ALIAS)
                pl_doubt_line(study, edit, call,
                              pl_intern_format(study->arena,
                                               "whose result may last only as long as %s",
                                               var->name));
    pl_array_free(&makers);
}

static void judge(pl_study *study, pl_edit *edit, const pl_var *var) {
    doubt_finalizers(study, edit, var);
    PL_EACH (mention, &var->mentions)
        if ((*mention)->flags & PL_LOADED && may_rely_on(study, *mention))
            pl_doubt_line(
                study, edit, *mention,
                pl_intern_format(study->arena, "which may rely on %s staying alive", var->name));
    const pl_ast *call = pl_var_is_global(var)
                             ? pl_find_call_of_unseen_code(study->project, edit->change.last)
                             : NULL;
    if (call)
        pl_doubt_line(study, edit, call, "which calls code that exec may have defined");
}

/* Where the source deletes the variable later, or it may be unbound, `del` could raise. */
static void add_clearings(pl_study *study, pl_deletion **last, const pl_var *var, pl_asts *places) {
    pl_asts all = {0};
    bool is_wanted = !places->count;
    PL_EACH (mention, &var->mentions)
        is_wanted |= ((*mention)->flags & PL_DELETED) != 0;
    if (is_wanted)
        pl_find_last_reads(study->project, var, &all);
    PL_EACH (statement, &all) {
        if (pl_asts_have(places, *statement) ||
            ((*statement)->next &&
             pl_uses_in(study->project, (*statement)->next, var) & PL_VAR_UNBOUND))
            continue;
        judge(study,
              pl_add_deletion(study, last, *statement, var->name,
                              pl_intern_format(study->arena, "%s = None", var->name)),
              var);
        pl_push(places, *statement);
    }
    pl_array_free(&all);
}

/* Of the readers that can follow a statement, the nearest below it, or else the first. */
static const pl_ast *next_reader(const pl_project *project, const pl_ast *statement,
                                 const pl_asts *readers) {
    const pl_cfg_point *after = pl_cfg_point_at(project, statement, PL_CFG_AFTER);
    const pl_ast *found = NULL;
    PL_EACH (reader, readers)
        if ((!found || (found<statement && * reader> statement)) &&
            pl_cfg_may_follow(after, pl_cfg_point_at(project, *reader, PL_CFG_AT), NULL))
            found = *reader;
    return found ? found : readers->items[0];
}

/* The places at which the variable was dead in this run, but need not be in another. */
static void add_withheld(pl_study *study, pl_deletion **last, const pl_var *var,
                         const pl_ast *hidden, const pl_asts *safe) {
    pl_asts unseen = {0}, places = {0};
    PL_EACH (mention, &var->mentions)
        if (pl_use_by(*mention) & PL_VAR_READ && pl_ast_scope(*mention) == var->scope &&
            !pl_did_work(&study->visits, *mention) && !pl_surely_ran(study, *mention))
            pl_push(&unseen, pl_statement_of(*mention));
    if (hidden || unseen.count)
        pl_find_last_uses(study->project, var, &unseen, &places);
    PL_EACH (place, &places)
        if (!pl_asts_have(safe, *place))
            pl_withhold_for(study, propose(study, last, *place, var->name),
                            hidden ? hidden : next_reader(study->project, *place, &unseen),
                            hidden ? "which can read it at any time"
                                   : "which reads it, and was not seen to run");
    pl_array_free(&unseen);
    pl_array_free(&places);
}

const pl_deletion *pl_deletions_of(pl_study *study, const pl_variable *variable) {
    static const pl_deletion none;
    if (!study->deletions_by_variable.count)
        study->analysis->has_passed_over |=
            pl_mark_smaller_variables(study->heap, &study->deletions_by_variable, &none);
    pl_deletion *list = pl_map_get_pointer(&study->deletions_by_variable, (uintptr_t)variable);
    if (list)
        return list->next;
    pl_deletion *last = list = pl_arena_new(study->arena, pl_deletion, 1);
    pl_map_put_pointer(&study->deletions_by_variable, (uintptr_t)variable, list);
    const pl_var *var = pl_source_var(study->project, variable);
    if (!var || pl_word_among(var->name, "self ctx") ||
        (variable->flags & (PL_VARIABLE_DELICATE | PL_VARIABLE_INSTALLED)))
        return NULL;
    const pl_ast *hidden = pl_find_hidden_reader(study->project, var);
    pl_asts places = {0};
    if (!hidden)
        pl_find_last_uses(study->project, var, NULL, &places);
    PL_EACH (statement, &places)
        judge(study, propose(study, &last, *statement, var->name), var);
    if (!hidden)
        add_clearings(study, &last, var, &places);
    /* The run does not show whether a host object was read, so it suggests nothing more. */
    if (study->heap->kind != PL_HEAP_HOST)
        add_withheld(study, &last, var, hidden, &places);
    pl_array_free(&places);
    return list->next;
}
