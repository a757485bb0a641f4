/* Finds where a field is live, by going backwards from each of its reads until a statement stores
 * the field of the same owner:
 *
 *     def step(self, x):
 *         self.forward(x)     # It always stores self.out, so the search ends here.
 *         self.learn()        # It reads self.out, so the search comes out of it to here.
 *         self.log()          # self.out is dead before this line.
 *
 * From the start of a function, the search goes on at each call of it. It does not go into calls.
 * If it passes one that leads to the function in question, the field is live all through that. */
#include "source/semantics/fields.h"

#include "source/semantics/values.h"

const char *pl_field_name(const pl_ast *node) {
    if (pl_ast_is(node, PL_AST_INDEX))
        return node->last->kind == PL_AST_STRING && !node->last->first ? node->last->text : NULL;
    return pl_ast_is(node, PL_AST_MEMBER) ? node->text : NULL;
}

const char *pl_field_path(const pl_ast *node) {
    if (!pl_field_name(node))
        return pl_ast_is(node, PL_AST_NAME) ? node->text : NULL;
    const char *owner = pl_field_path(node->first);
    return owner ? pl_intern_format(node->tree->arena, "%s.%s", owner, pl_field_name(node)) : NULL;
}

/* A point from which the field of an owner is read. With a NULL owner, it may be any object's. */
typedef struct {
    const pl_cfg_point *point;
    const char *owner;
} demand;

typedef struct {
    const pl_project *project;
    const pl_ast *scope; /* The function in question. */
    const char *owner, *field;
    const char *root;  /* The variable that the owner's path starts with. */
    pl_asts callers;   /* The scope, and the functions that may lead to it. */
    pl_map calls;      /* By statement: how many of its calls may. */
    bool any_call_may; /* One of those functions is called without being named. */
    PL_ARRAY(demand) pending;
    pl_map seen, live; /* By demand, and by point. */
    bool is_always_live;
} search;

/* ---- Who can call the function ---- */

static bool is_called_unnamed(const pl_project *project, const pl_ast *function) {
    return function->kind == PL_AST_LAMBDA || pl_can_suspend(function) ||
           pl_is_callback(project, function) ||
           pl_name_has_role(function->text, PL_NAMES_FORWARD_METHOD) ||
           (strncmp(function->text, "__", 2) == 0 && !pl_is_constructor(function));
}

static void find_callers(search *state) {
    pl_asts references = {0};
    pl_push(&state->callers, state->scope);
    for (size_t i = 0; i < state->callers.count; i++) {
        const pl_ast *function = state->callers.items[i];
        if (!function->parent)
            continue;
        state->any_call_may |= is_called_unnamed(state->project, function);
        references.count = 0;
        pl_find_references_to(state->project, function, &references);
        PL_EACH (reference, &references) {
            uint64_t key = (uintptr_t)pl_statement_of(*reference);
            /* A comprehension may call it again and again. */
            pl_map_put(&state->calls, key,
                       pl_map_get(&state->calls, key) + 1 + pl_is_conditional(*reference));
            pl_asts_include(&state->callers, pl_function_of(*reference));
        }
    }
    pl_array_free(&references);
}

/* The search has come back over a statement, so the field is live after its calls. If one of those
 * may lead to the function in question, the field is live all through that function. `excepted` is
 * the number of calls that the search has just come out of, which do not count. */
static void pass_calls(search *state, const pl_ast *statement, unsigned excepted) {
    state->is_always_live |= pl_map_get(&state->calls, (uintptr_t)statement) > excepted;
    PL_EACH_OWN_NODE (
        node, state->any_call_may && pl_function_of(statement) != state->scope ? statement : NULL)
        state->is_always_live |= node->kind == PL_AST_CALL;
}

/* ---- What a statement does with the field ---- */

static bool stores_field(const search *state, const pl_ast *node, const char *owner) {
    return (node->flags & (PL_LOADED | PL_STORED)) == PL_STORED &&
           pl_field_name(node) == state->field && pl_field_path(node->first) == owner &&
           !pl_ast_matches(node->parent, PL_AST_ASSIGN, ":");
}

/* Whether a node calls a method that cannot return without having stored the field of `self`. */
static bool calls_setter(const search *state, const pl_ast *call) {
    const pl_project *project = state->project;
    const char *self = pl_intern(project->arena, "self");
    pl_asts methods = {0};
    pl_find_functions(project, call->first, &methods);
    size_t setters = 0;
    PL_EACH (method, &methods) {
        bool is_setter = false;
        PL_EACH_NODE_RUN (node, pl_body_of(*method), (*method)->limit)
            is_setter |=
                stores_field(state, node, self) && pl_is_simple(pl_statement_of(node)) &&
                !pl_cfg_reaches(pl_cfg_entry(project, *method), pl_cfg_exit(project, *method),
                                pl_cfg_point_at(project, node, PL_CFG_AT));
        setters += is_setter && !pl_can_suspend(*method);
    }
    bool are_all = setters && setters == methods.count;
    pl_array_free(&methods);
    return are_all;
}

/* Whether a node gives a path another meaning, as `self.out = y` does to `self.out.cache`. */
static bool rebinds_path(const pl_ast *node, const char *path) {
    const char *start = node->flags & (PL_STORED | PL_DELETED) ? pl_field_path(node) : NULL;
    size_t size = start ? strlen(start) : 0;
    return start && strncmp(start, path, size) == 0 && (!path[size] || path[size] == '.');
}

/* Whether a name gets a new object, as in `outputs = model(x)`. A call could return the old object
 * only if it had been given that as a whole, which pl_find_whole_use rules out. */
static bool gets_new_object(const pl_ast *name) {
    const pl_ast *value = pl_assigned_value(name);
    return pl_use_by(name) & PL_VAR_REPLACED && pl_statement_of(name)->kind == PL_AST_EXPRESSION &&
           pl_ast_is(value, PL_AST_CALL, PL_AST_DICT);
}

/* Carries a read of `owner.field` back over a statement. Returns false if the statement surely
 * stores the field. After `owner = other`, the owner is unknown, and becomes NULL. */
static bool pass_statement(const search *state, const pl_ast *statement, bool has_ended,
                           const char **owner) {
    bool is_renamed = false;
    PL_EACH_OWN_NODE (node, *owner ? statement : NULL) {
        bool rebinds = rebinds_path(node, *owner);
        if (has_ended && !pl_is_conditional(node) &&
            (stores_field(state, node, *owner) || (rebinds && gets_new_object(node)) ||
             (pl_field_path(pl_receiver(node)) == *owner && calls_setter(state, node))))
            return false;
        is_renamed |= rebinds && has_ended;
    }
    *owner = is_renamed ? NULL : *owner;
    return true;
}

/* ---- The search ---- */

/* An expression's path, if no call can make that mean another object. Otherwise NULL. */
static const char *stable_path(const pl_project *project, const pl_ast *expression) {
    const char *path = pl_field_path(expression);
    for (; path && expression->kind != PL_AST_NAME; expression = expression->first) {
        PL_EACH (mention, pl_mentions(project, true, pl_field_name(expression)))
            if ((*mention)->kind == PL_AST_MEMBER && (*mention)->flags & PL_STORED &&
                !pl_is_constructor(pl_function_of(*mention)) &&
                pl_function_of(*mention) != pl_function_of(expression))
                return NULL;
        if (expression->kind == PL_AST_INDEX)
            return NULL;
    }
    const pl_var *var = path ? pl_var_of(project, expression) : NULL;
    PL_EACH (mention, var ? &var->mentions : &(pl_asts){0})
        if ((*mention)->flags & PL_STORED && (*mention)->parent != var->parameter &&
            pl_ast_scope(*mention) != var->scope)
            return NULL;
    return path;
}

static void want(search *state, const pl_cfg_point *point, const char *owner) {
    if (!pl_map_add(&state->seen, pl_hash((uintptr_t)point, (uintptr_t)owner)))
        return;
    pl_map_put(&state->live, (uintptr_t)point, 1);
    pl_push(&state->pending, (demand){point, owner});
}

/* Translates an owner's path into a caller's names: within `model.step()`, `self.out` is the
 * caller's `model.out`. NULL if there is no telling. */
static const char *owner_at_call(const search *state, const pl_ast *function, const pl_ast *call,
                                 const char *owner) {
    const pl_project *project = state->project;
    const char *root = pl_intern_bytes(project->arena, owner, strcspn(owner, "."));
    const pl_var *var = pl_var_at(project, pl_body_of(function)->first, root);
    if (!var || var->scope != function)
        return var == pl_var_at(project, call, root) ? owner : NULL;
    const pl_ast *given = pl_is_self_var(var) ? pl_receiver(call) : NULL;
    PL_EACH_IN_ROLE (argument, call, PL_ITS_ARGUMENT)
        if (var->parameter &&
            pl_parameter_for_argument(project, function, argument) == var->parameter)
            given = pl_argument_value(argument);
    const char *path = stable_path(project, given);
    /* A method that calls itself on `self.next` would make ever longer paths. */
    return path && !(strchr(path, '.') && strchr(owner, '.'))
               ? pl_intern_format(project->arena, "%s%s", path, owner + strlen(root))
               : NULL;
}

static void go_on_at_calls(search *state, const pl_ast *function, const char *owner) {
    pl_asts references = {0};
    pl_find_references_to(state->project, function, &references);
    state->is_always_live |= is_called_unnamed(state->project, function);
    PL_EACH (reference, &references) {
        state->is_always_live |= pl_is_deferred(*reference) || (*reference)->role != PL_ITS_CALLEE;
        pass_calls(state, pl_statement_of(*reference), pl_asts_have(&state->callers, function));
        want(state, pl_cfg_point_at(state->project, *reference, PL_CFG_AT),
             owner ? owner_at_call(state, function, (*reference)->parent, owner) : NULL);
    }
    pl_array_free(&references);
}

static void go_back(search *state, demand from) {
    const pl_ast *block = from.point->statement;
    if (from.point->side == PL_CFG_BEFORE && pl_ast_parent_if(block, PL_AST_FUNCTION, PL_ITS_BODY))
        go_on_at_calls(state, block->parent, from.owner);
    PL_EACH_EDGE_IN (edge, from.point) {
        const pl_ast *statement = edge->from->statement;
        const char *owner = from.owner;
        bool is_passed = edge->from->side == PL_CFG_AT && pl_is_statement(statement);
        if (is_passed)
            pass_calls(state, statement, 0);
        if (!is_passed || pass_statement(state, statement, edge->kind == PL_EDGE_NORMAL, &owner))
            want(state, edge->from, owner);
    }
}

/* The object whose field a node reads, as in `a.x`, `a["x"]`, `a.get("x")` and `getattr(a, "x")`.
 */
static const pl_ast *object_read_by(const search *state, const pl_ast *node) {
    if (node->flags & PL_LOADED && pl_field_name(node) == state->field)
        return node->first;
    if (node->kind != PL_AST_STRING || node->text != state->field || node->role != PL_ITS_ARGUMENT)
        return NULL;
    return pl_calls_one_of(node->parent, PL_NAMES_ATTRIBUTE_GETTER)  ? node->parent->first->next
           : pl_calls_one_of(node->parent, PL_NAMES_FETCHING_METHOD) ? pl_receiver(node->parent)
                                                                     : NULL;
}

static void find_live_points(search *state) {
    PL_EACH_PYTHON_NODE (node, state->project) {
        /* A module's `state_dict()` reads a buffer, and `load_state_dict()` needs it. */
        state->is_always_live |=
            node->kind == PL_AST_STRING && node->text == state->field &&
            pl_calls_one_of(pl_ast_enclosing(node, PL_AST_CALL), PL_NAMES_REGISTERS_STATE);
        const pl_ast *object = object_read_by(state, node);
        if (!object || pl_import_origin(state->project, object) == PL_ORIGIN_LIBRARY)
            continue;
        state->is_always_live |= pl_is_deferred(node);
        pass_calls(state, pl_statement_of(node), 0);
        want(state, pl_cfg_point_at(state->project, node, PL_CFG_AT),
             stable_path(state->project, object));
    }
    while (state->pending.count && !state->is_always_live)
        go_back(state, state->pending.items[--state->pending.count]);
}

/* ---- Where a line can be added ---- */

static bool rebinds_owner(const search *state, const pl_ast *statement) {
    PL_EACH_NODE (node, statement)
        if (rebinds_path(node, state->owner))
            return true;
    return false;
}

/* Whether a statement would fail unless the owner were an object with fields. */
static bool proves_owner(const search *state, const pl_ast *statement) {
    PL_EACH_OWN_NODE (node, statement)
        if (pl_field_name(node) && pl_field_path(node->first) == state->owner &&
            !pl_is_conditional(node))
            return true;
    return false;
}

/* Looks up the block, and then those around it, for proof that the owner exists after a statement.
 * What `outputs = model(x)` gives is shown by a next line that uses `outputs.loss`. */
static bool has_owner_after(const search *state, const pl_ast *statement) {
    if (pl_is_simple(statement->next) && proves_owner(state, statement->next))
        return true;
    for (; statement != pl_body_of(state->scope); statement = statement->parent) {
        for (const pl_ast *earlier = statement; earlier && earlier->flags & PL_IS_STATEMENT;
             earlier = earlier->previous) {
            if (rebinds_owner(state, earlier))
                return false;
            if (proves_owner(state, earlier))
                return true;
        }
    }
    return state->owner == state->root && state->scope->parent &&
           pl_is_self_var(pl_var_in(state->project, state->scope, state->root));
}

static bool is_live(const search *state, const pl_ast *statement, pl_cfg_side side) {
    return pl_map_get(&state->live, (uintptr_t)pl_cfg_point_at(state->project, statement, side));
}

/* The field may have a value that has just died after a statement that read it, or that stored it
 * for nothing. */
static void add_last_uses(const search *state, pl_asts *statements) {
    const pl_ast *body = pl_body_of(state->scope), *covered = body;
    PL_EACH_NODE_RUN (statement, body, body->limit) {
        if (!(statement->flags & PL_IS_STATEMENT) || statement < covered ||
            pl_ast_scope(statement) != state->scope || pl_is_inline_body(statement))
            continue;
        const char *owner = state->owner;
        const pl_ast *last = pl_last_on_line(statement);
        bool is_stored = pl_is_simple(statement) && !pass_statement(state, statement, true, &owner);
        if ((is_stored || is_live(state, statement, PL_CFG_BEFORE)) &&
            !is_live(state, last, PL_CFG_AFTER) &&
            pl_cfg_reaches(pl_cfg_point_at(state->project, statement, PL_CFG_BEFORE),
                           pl_cfg_point_at(state->project, last, PL_CFG_AFTER), NULL) &&
            has_owner_after(state, last)) {
            pl_push(statements, last);
            covered = last->limit;
        }
    }
}

void pl_find_last_field_uses(const pl_project *project, const pl_ast *scope, const char *owner,
                             const char *field, pl_asts *statements) {
    search state = {project, scope, owner, field,
                    .root = pl_intern_bytes(project->arena, owner, strcspn(owner, "."))};
    find_callers(&state);
    find_live_points(&state);
    if (!state.is_always_live && !pl_can_suspend(scope))
        add_last_uses(&state, statements);
    pl_array_free(&state.callers);
    pl_array_free(&state.pending);
    pl_map_free(&state.calls);
    pl_map_free(&state.seen);
    pl_map_free(&state.live);
}
