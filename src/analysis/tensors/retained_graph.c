/* Finds lists and running totals that keep a tensor with its graph from each iteration, and
 * proposes to store the number, or the tensor without its graph, instead. */
#include "analysis/tensors/study.h"

/* A container or a total, and what the searches saw in it. */
typedef struct {
    const pl_holder *holder;
    const pl_stack *made; /* Of one of the objects. */
    uint32_t objects, last_object;
    bool has_graph, all_scalar, is_needed;
} retainer;

/* A graph whose backward pass runs only after the next iteration has begun was kept on purpose. So
 * may one have been whose backward pass had not run when the program broke off. */
static bool is_needed_later(const pl_study *study, uint32_t object, uint32_t next_made) {
    const pl_heap *heap = study->heap;
    const pl_operator *maker = pl_operator_at(heap, study->tensors->all.items[object].made_by);
    bool ran = maker && maker->node_ran, waits = maker && maker->makes_nodes && !ran;
    PL_EACH_SAVE (save, study->tensors, object) {
        uint32_t began = study->tensors->nodes.items[save->node].began;
        if (began != PL_NONE && began > next_made)
            return true;
        waits |= began == PL_NONE;
    }
    return waits && heap->objects.items[object].unknown_future && next_made != PL_NONE;
}

/* Whether a statement prints, and would print a number as it does a tensor of one element. */
static bool only_prints_numbers(const pl_study *study, const pl_ast *statement,
                                const char *container) {
    PL_EACH_NODE (node, statement)
        if ((node->kind == PL_AST_MEMBER && node->text != container) ||
            (node->kind == PL_AST_CALL && !pl_calls_one_of(node, PL_NAMES_OF_NUMBERS)))
            return false;
    return statement->kind == PL_AST_EXPRESSION && statement->first->kind == PL_AST_CALL &&
           pl_is_builtin(study->project, statement->first->first, "print");
}

/* Whether `.item()` will do in place of `.detach()`. Numbers are summed in another precision and
 * print differently. So where dropping the graphs is the gain, nothing may even look at them. */
static bool will_a_number_do(const pl_study *study, const retainer *one, const pl_store *store) {
    pl_asts readers = {0};
    pl_find_container_readers(study->project, store, pl_home_of(study->project, one->holder),
                              &readers);
    bool will_do = one->all_scalar && store->kind != PL_STORES_SUM &&
                   !pl_outside_source(study->project, store);
    PL_EACH (reader, &readers)
        will_do &= only_prints_numbers(study, pl_statement_of(*reader), (*reader)->text) &&
                   !(one->has_graph && pl_looks_inside(*reader));
    pl_array_free(&readers);
    return will_do;
}

/* A residual sum, or a loss in parts, is added up in order to be differentiated. */
static bool is_differentiated(pl_study *study, const pl_store *store) {
    if (store->kind < PL_STORES_TERM)
        return false;
    const pl_ast *line = pl_line_owner(study->project, store->statement);
    PL_EACH (node, &study->tensors->nodes)
        if (node->began != PL_NONE && node->made_by != PL_NONE &&
            pl_innermost(pl_path_of(&study->visits, pl_stack_of(study->heap, node->made_by))) ==
                line)
            return true;
    return false;
}

/* A `return` that was not seen to run, in a function of the user's that ran under a node. */
static const pl_ast *unseen_return(pl_study *study, const pl_ast *node) {
    pl_asts functions = {0};
    const pl_ast *found = NULL;
    PL_EACH_OF_KIND (call, node, PL_AST_CALL)
        pl_find_functions(study->project, call->first, &functions);
    PL_EACH (function, &functions) {
        const pl_ast *body = pl_body_of(*function);
        bool ran = pl_has_work(study, body);
        PL_EACH_NODE_RUN (inner, body, body->limit)
            if (ran && !found && inner->kind == PL_AST_RETURN && inner->parent != body &&
                !pl_surely_ran(study, inner))
                found = inner;
    }
    pl_array_free(&functions);
    return found;
}

/* Whether a variable can keep its value from one statement to another. It cannot if some other
 * binding lies on every path between them. */
static bool may_last(const pl_study *study, const pl_var *var, const pl_ast *binding,
                     const pl_ast *until) {
    const pl_cfg_point *from = pl_cfg_point_at(study->project, binding, PL_CFG_AT);
    const pl_cfg_point *to = pl_cfg_point_at(study->project, until, PL_CFG_AT);
    PL_EACH (other, &var->mentions) {
        const pl_cfg_point *between = pl_cfg_point_at(study->project, *other, PL_CFG_AT);
        if (pl_use_by(*other) & PL_VAR_REPLACED && between != from && between != to &&
            !pl_cfg_reaches(from, to, between))
            return false;
    }
    return pl_cfg_reaches(from, to, NULL);
}

/* A node by which an assignment may give something else than the tensor that the run saw, or NULL.
 * `loss = loss * 2` gives a tensor whether it ran or not. */
static const pl_ast *source_of_other_value(pl_study *study, const pl_ast *assignment,
                                           const pl_var *var) {
    const pl_ast *value = assignment->last;
    bool is_derived = pl_uses_in(study->project, value, var) & PL_VAR_READ;
    PL_EACH_NODE (node, value)
        is_derived &=
            node->kind != PL_AST_CONDITIONAL && !pl_is_call_to(node, "item float int tolist");
    bool is_known = pl_ast_find(value, PL_AST_NAME) && (is_derived || pl_surely_ran(study, value));
    return is_known ? unseen_return(study, value) : assignment;
}

/* `loss.detach()` fails after `loss = 0.0`, which a branch that was not taken may do. */
static void doubt_other_values(pl_study *study, pl_edit *edit, const pl_store *store) {
    static const char reason[] = "which may give a value that is not a tensor";
    const pl_ast *other = pl_ast_find(store->value, PL_AST_CONDITIONAL, PL_AST_LOGICAL);
    other = other ? other : unseen_return(study, store->value);
    if (other)
        pl_doubt_line(study, edit, other, reason);
    PL_EACH_OF_KIND (operand, store->value, PL_AST_NAME) {
        const pl_var *var = pl_var_of(study->project, operand);
        if (operand->text == store->container->text ||
            !pl_map_get(&study->seen_holding, (uintptr_t)var->name))
            continue;
        PL_EACH (mention, &var->mentions) {
            const pl_ast *assignment = pl_ast_enclosing(*mention, PL_AST_ASSIGN);
            if (!assignment || !(pl_use_by(*mention) & PL_VAR_REPLACED) ||
                pl_ast_scope(assignment) != pl_ast_scope(operand))
                continue;
            other = source_of_other_value(study, assignment, var);
            if (other && may_last(study, var, assignment, operand))
                pl_doubt_line(study, edit, other, reason);
        }
    }
}

/* A meter's `update` gets tensors from one caller, and numbers from another. */
static bool may_be_a_number(const pl_study *study, const pl_store *store) {
    const pl_ast *function = pl_function_of(store->statement);
    bool is_given = false;
    PL_EACH_OF_KIND (name, store->value, PL_AST_NAME)
        is_given |= pl_var_of(study->project, name)->parameter && name->role != PL_ITS_CALLEE &&
                    name->parent->kind != PL_AST_MEMBER;
    pl_asts callers = {0};
    if (is_given)
        pl_find_references_to(study->project, function, &callers);
    bool has_several = callers.count > 1;
    pl_array_free(&callers);
    return has_several;
}

static void describe(const pl_study *study, pl_source_change *change, const retainer *one,
                     const pl_store *store) {
    const char *const *words = study->tensors->words, *quoted = pl_quote(store->value);
    bool is_doubtful = may_be_a_number(study, store);
    bool is_operand =
        pl_ast_is(store->value, PL_AST_NAME, PL_AST_MEMBER, PL_AST_INDEX, PL_AST_CALL);
    bool as_number = !is_doubtful && will_a_number_do(study, one, store);
    change->holder = one->holder->path;
    change->value = store->is_nested ? NULL : store->value;
    change->detach.container = store->container->text;
    change->detach.method = words[as_number ? PL_WORD_NUMBER : PL_WORD_DETACH];
    change->detach.keeps_graph =
        one->has_graph && !(quoted && strstr(quoted, words[PL_WORD_DETACH]));
    change->detach.needs_no_brackets = is_operand && !store->is_nested && !is_doubtful;
    change->detach.may_be_number = is_doubtful;
    if (quoted && !store->is_nested && !is_doubtful) {
        change->replaces = quoted;
        change->code = pl_intern_format(study->arena, is_operand ? "%s%s" : "(%s)%s", quoted,
                                        change->detach.method);
    }
}

static void propose(pl_study *study, const retainer *one) {
    pl_store store = pl_find_store(study->project, one->holder, one->made);
    if (!store.statement || is_differentiated(study, &store))
        return;
    /* Several variables may lead to one container. */
    pl_edit *edit = pl_map_get_pointer(&study->storing_edits, (uintptr_t)store.statement);
    if (!edit) {
        edit = pl_propose(study, PL_DETACH, store.statement, store.statement, false);
        describe(study, &edit->change, one, &store);
        if (!edit->change.detach.may_be_number)
            doubt_other_values(study, edit, &store);
        pl_trace_detached_value(study, edit, store.value);
        pl_map_put_pointer(&study->storing_edits, (uintptr_t)store.statement, edit);
    }
    pl_map_put_pointer(&study->storing_edits, pl_inner_container_key(study->arena, one->holder),
                       edit);
}

/* For each object, when the next of its allocation site was made. */
static uint32_t *find_successors(const pl_study *study) {
    const pl_heap *heap = study->heap;
    uint32_t *next_made = pl_allocate((heap->objects.count + 1) * sizeof *next_made);
    pl_map later = {0};
    for (size_t i = heap->objects.count; i-- > 0;) {
        uint64_t allocation_site = study->tensors->all.items[i].allocation_site;
        next_made[i] = (uint32_t)pl_map_get(&later, allocation_site) - 1;
        pl_map_put(&later, allocation_site, heap->objects.items[i].made + 1ULL);
    }
    pl_map_free(&later);
    return next_made;
}

/* When the node of the operator that made each object ran. */
static void find_runs(const pl_study *study, pl_map *began) {
    PL_EACH (node, &study->tensors->nodes)
        if (node->made_by != PL_NONE && node->began != PL_NONE)
            pl_map_put(began, node->made_by, node->began + 1ULL);
}

void pl_propose_detaching(pl_study *study) {
    const pl_heap *heap = study->heap;
    if (!(study->tensors->flags & PL_FRAMEWORK_GRAPHS) || !heap->holders)
        return;
    PL_ARRAY(retainer) all = {0};
    pl_map numbers = {0}, began = {0};
    uint32_t *next_made = find_successors(study);
    find_runs(study, &began);
    for (uint32_t object = 0; object < heap->objects.count; object++) {
        const pl_tensor *tensor = &study->tensors->all.items[object];
        const pl_operator *maker = pl_operator_at(heap, tensor->made_by);
        PL_EACH_SIGHTING (sighting, heap->holders, object) {
            PL_EACH_HOLDER (holder, heap->holders, sighting) {
                if (!pl_is_users(holder) || tensor->role >= PL_ROLE_STATE)
                    continue;
                uint64_t key = pl_inner_container_key(study->arena, holder);
                if (!pl_map_get(&numbers, key)) {
                    pl_push(&all, (retainer){holder, pl_origin_of(heap, object), 0, PL_NONE,
                                             .all_scalar = true});
                    pl_map_put(&numbers, key, all.count);
                }
                retainer *one = &all.items[pl_map_get(&numbers, key) - 1];
                one->objects += one->last_object != object;
                one->last_object = object;
                one->has_graph |= (holder->route & PL_ROUTE_GRAPH) || (maker && maker->makes_nodes);
                /* A batch of one has one element too, but the next batch may have more. */
                one->all_scalar &=
                    (holder->route & PL_ROUTE_SCALAR) &&
                    ((holder->route & PL_ROUTE_GRAPH) || !tensor->spec || !tensor->spec->rank);
                uint64_t ran_at = pl_map_get(&began, tensor->made_by);
                one->is_needed |= is_needed_later(study, object, next_made[object]) ||
                                  (ran_at && ran_at - 1 > next_made[object]);
            }
        }
    }
    PL_EACH (one, &all)
        if (!one->is_needed && (one->has_graph || (one->all_scalar && one->objects > 1)))
            propose(study, one);
    pl_array_free(&all);
    pl_map_free(&numbers);
    pl_map_free(&began);
    pl_free(next_made, 0);
}
