/* Follows the arrays of a donated argument through the source, to any line that could keep one for
 * later. A short run does not show that
 *
 *     state = step(state)
 *     if loss < lowest:
 *         best = state.params
 *
 * leaves `best` with deleted arrays after the next step. What the run did show is trusted: a line
 * that ran before the loop kept nothing, or else the arrays would have had another holder. */
#include "analysis/tensors/donation.h"
#include "source/semantics/liveness.h"
#include "source/semantics/values.h"

enum {
    DEEPEST_CALL = 4
};

/* The stack of one call of the compiled function. */
typedef struct {
    pl_donation *donation;
    const pl_project *project;
    const pl_path *path;
    pl_asts *arguments; /* The NAMEs and MEMBERs that are donated, here or in a caller. */
} setting;

/* How an expression came to have the arrays. */
typedef struct flow {
    const pl_ast *origin;      /* A mention of the argument, or of an alias of it. */
    const pl_ast *via;         /* A step that may or may not pass them on, or NULL. */
    const pl_ast *call;        /* Within a function that they were passed to: that call. */
    const struct flow *caller; /* And how they came to it. */
    unsigned depth;
} flow;

static void doubt(const setting *in, const pl_ast *node, const char *reason) {
    pl_doubt_line(in->donation->study, in->donation->edit, node, reason);
}

/* The element of a comprehension without an `if` counts as having run with it. */
static bool has_run(const setting *in, const pl_ast *node) {
    const pl_ast *branch = pl_ast_enclosing(node, PL_AST_COMPREHENSION, PL_AST_CONDITIONAL,
                                            PL_AST_LOGICAL, PL_AST_LAMBDA);
    if (pl_ast_is(branch, PL_AST_COMPREHENSION) && !pl_ast_child(branch->last, PL_ITS_TEST))
        return has_run(in, branch);
    pl_study *study = in->donation->study;
    return !pl_is_conditional(node) &&
           (pl_did_work(&study->visits, node) || pl_surely_ran(study, node));
}

/* The statement that a function is running in a path, or NULL. */
static const pl_ast *statement_in(const pl_path *path, const pl_ast *function) {
    for (size_t i = path->count; i-- > 0;)
        if (path->statements[i] && pl_function_of(path->statements[i]) == function)
            return path->statements[i];
    return NULL;
}

bool pl_is_dead_during(const pl_project *project, const pl_var *var, const pl_path *path) {
    const pl_ast *statement = var ? statement_in(path, var->scope) : NULL;
    return statement && !pl_is_live_after(project, var, statement) &&
           !pl_find_hidden_reader(project, var);
}

static bool shares_loop(const pl_ast *node, const pl_ast *statement) {
    for (const pl_ast *loop = pl_loop_around(statement); loop; loop = pl_loop_around(loop->parent))
        if (pl_ast_within(node, loop))
            return true;
    return false;
}

static bool leads_to(const setting *in, const pl_ast *node, const pl_ast *statement) {
    return pl_statement_of(node) == statement ||
           pl_cfg_may_follow(pl_cfg_point_at(in->project, node, PL_CFG_AT),
                             pl_cfg_point_at(in->project, statement, PL_CFG_AT), NULL);
}

/* Whether a node may run between two calls. The run may have reached it only after its last. */
static bool repeats(const setting *in, const pl_ast *node) {
    const pl_ast *function = pl_function_of(node), *own = statement_in(in->path, function);
    if (!own)
        return function->parent && !pl_is_constructor(function);
    for (const pl_ast *const *outer = in->path->statements; *outer != own; outer++)
        if (*outer && pl_loop_around(*outer) && !leads_to(in, node, own))
            return true;
    return shares_loop(node, own);
}

/* Whether a call may come after a node. Only a function's locals start afresh in its next call. */
static bool can_precede(const setting *in, const pl_ast *node) {
    const pl_ast *function = pl_function_of(node), *own = statement_in(in->path, function);
    const pl_var *var = pl_var_of(in->project, node);
    return !own || !var || var->scope != function || repeats(in, node) || leads_to(in, node, own);
}

/* ---- Where the arrays go ---- */

static void follow(const setting *in, const pl_ast *node, flow so_far);

/* Reads every line that may use a variable or an attribute while it has the arrays. */
static void follow_alias(const setting *in, const pl_ast *name) {
    pl_asts mentions = {0};
    pl_find_mentions_of(in->project, name, &mentions);
    PL_EACH (mention, &mentions)
        if ((*mention)->flags & PL_LOADED && pl_is_first_visit(in->donation, *mention, in->path) &&
            can_precede(in, *mention))
            follow(in, *mention, (flow){.origin = *mention});
    pl_array_free(&mentions);
}

static void report_keeper(const setting *in, const pl_ast *keeper, flow so_far) {
    bool is_repeated = repeats(in, so_far.origin);
    if (is_repeated && !so_far.via && !so_far.call &&
        statement_in(in->path, pl_function_of(keeper)))
        pl_withhold_for(in->donation->study, in->donation->edit, keeper,
                        "which keeps the argument");
    else if (is_repeated || !has_run(in, keeper) || !has_run(in, so_far.origin) ||
             (so_far.via && !has_run(in, so_far.via)))
        doubt(in, so_far.via && !so_far.call ? so_far.via : keeper, "which may keep the argument");
}

/* Follows the arrays through a local variable of a function that they were passed to. */
static void follow_local(const setting *in, const pl_var *var, flow so_far) {
    if (!pl_is_first_visit(in->donation, var, so_far.origin))
        return;
    PL_EACH (mention, &var->mentions)
        if ((*mention)->flags & PL_LOADED)
            follow(in, *mention, so_far);
}

/* Whether a target is the argument, or a part of it such as `state["step"]`. */
static bool is_argument(const setting *in, const pl_ast *target) {
    PL_EACH (argument, in->arguments)
        if (pl_same_syntax(target, *argument) &&
            pl_var_of(in->project, target) == pl_var_of(in->project, *argument))
            return true;
    return pl_ast_is(target, PL_AST_MEMBER, PL_AST_INDEX) && is_argument(in, target->first);
}

/* Whether a store may leave one array twice among the arguments, and then the call fails:
 *
 *     params["head"] = params["embed"]
 *     state = state.replace(target=state.params)
 *     target = params    # If both are donated.
 */
static bool may_duplicate(const setting *in, const pl_ast *target, const pl_ast *origin) {
    if (!is_argument(in, target) || has_run(in, origin) || origin->parent->role == PL_ITS_CALLEE ||
        pl_statement_of(origin) != pl_statement_of(target))
        return false;
    size_t reads = 0;
    PL_EACH_OWN_NODE (node, pl_statement_of(origin))
        reads += node->flags & PL_LOADED && pl_same_syntax(node, origin);
    return reads > 1 || (is_argument(in, origin) && !pl_same_syntax(origin, target));
}

static void follow_store(const setting *in, const pl_ast *target, flow so_far) {
    const pl_var *var = pl_var_of(in->project, target);
    const pl_ast *statement = pl_statement_of(target);
    if (may_duplicate(in, target, so_far.origin))
        doubt(in, target, "after which one array may be donated twice");
    if (var && !pl_var_is_global(var) && !statement_in(in->path, var->scope) &&
        (var->scope == pl_function_of(target) || var->scope->kind == PL_AST_COMPREHENSION)) {
        follow_local(in, var, so_far);
    } else if (statement != statement_in(in->path, pl_function_of(target)) &&
               pl_is_dead_during(in->project, var, in->path)) {
        follow_alias(in, target);
    } else if (!is_argument(in, target)) {
        report_keeper(in, target, so_far);
    }
}

static void follow_assignment(const setting *in, const pl_ast *value, const pl_ast *node,
                              flow so_far) {
    PL_EACH_IN_ROLE (targets, value->parent, PL_ITS_TARGET) {
        PL_EACH_NODE (target, targets) {
            if (!pl_ast_is(target, PL_AST_TUPLE, PL_AST_LIST, PL_AST_STARRED) &&
                pl_ast_within(node, pl_assigned_value(target)))
                follow_store(in, target, so_far);
        }
    }
}

static void follow_parameter(const setting *in, const pl_ast *parameter, const pl_ast *call,
                             const flow *caller) {
    flow inner = {caller->origin, NULL, call, caller, caller->depth + 1};
    if (parameter && inner.depth <= DEEPEST_CALL)
        follow_local(in, pl_var_of(in->project, pl_ast_child(parameter, PL_ITS_TARGET)), inner);
    else if (parameter)
        report_keeper(in, parameter, inner);
}

static void follow_into(const setting *in, const pl_ast *function, const pl_ast *argument,
                        const flow *caller) {
    const pl_ast *taker = pl_parameter_for_argument(in->project, function, argument);
    /* What is unpacked, or comes after that, may go to any parameter. */
    bool is_unknown = !taker && pl_ast_find(argument->parent, PL_AST_STARRED);
    PL_EACH_IN_ROLE (parameter, function, PL_ITS_PARAMETER)
        if (parameter == taker || is_unknown)
            follow_parameter(in, parameter, argument->parent, caller);
}

/* Whether a callee is a variable or an attribute that the user's code assigns, such as a hook. */
static bool is_assigned(const pl_project *project, const pl_ast *callee) {
    pl_asts mentions = {0};
    pl_find_mentions_of(project, callee, &mentions);
    bool is_stored = callee->kind == PL_AST_INDEX;
    PL_EACH (mention, &mentions)
        is_stored |= (*mention)->flags & PL_STORED && (*mention)->parent->kind != PL_AST_ALIAS;
    pl_array_free(&mentions);
    return is_stored;
}

/* Whether the result of a library's call may have the very arrays that it was given. That of
 * `tree.map(lambda a: a, state)` does, and that of `tree.map(jnp.copy, state)` does not. */
static bool may_share(const setting *in, const pl_ast *call) {
    if (pl_calls_one_of(call, PL_NAMES_MAY_GIVE_RECEIVER))
        return !pl_did_work(&in->donation->study->visits, pl_statement_of(call));
    if (!pl_calls_one_of(call, PL_NAMES_MAPS_ARRAYS))
        return pl_calls_one_of(call, PL_NAMES_SHARES_ARRAYS);
    const pl_ast *function = call->first->next;
    pl_asts held = {0};
    if (pl_ast_is(function, PL_AST_LAMBDA))
        pl_find_held(in->project, pl_body_of(function), &held);
    bool shares = !pl_did_work(&in->donation->study->visits, pl_statement_of(call));
    PL_EACH (one, &held)
        shares |= (*one)->kind == PL_AST_NAME;
    pl_array_free(&held);
    return shares;
}

static void follow_library_call(const setting *in, const pl_ast *call, flow so_far) {
    if (may_share(in, call)) {
        so_far.via = so_far.via ? so_far.via : call;
        follow(in, call, so_far);
    } else if (!has_run(in, call) && !pl_calls_one_of(call, PL_NAMES_SHOWS_ARGUMENTS) &&
               !(call->first->kind == PL_AST_NAME &&
                 pl_calls_one_of(call, PL_NAMES_PLAIN_RESULT))) {
        doubt(in, call, "which names the argument, was not seen to run, and must not keep it");
    }
}

static bool calls_compiled(const setting *in, const pl_ast *call) {
    PL_EACH (known, &in->donation->calls)
        if (known->call == call || known->partial == call)
            return true;
    return pl_is_transformed(in->project, call->first);
}

static void follow_argument(const setting *in, const pl_ast *argument, flow so_far) {
    const pl_ast *call = argument->parent;
    if (calls_compiled(in, call))
        return;
    pl_asts functions = {0};
    pl_find_functions(in->project, call->first, &functions);
    PL_EACH (function, &functions)
        if (!statement_in(in->path, *function) || !has_run(in, call))
            follow_into(in, *function, argument, &so_far);
    /* An optimizer's `update(model, grads)` is no dictionary's. */
    if ((pl_is_storing_call(call) || pl_calls_one_of(call, PL_NAMES_STORES_IN_ARGUMENT)) &&
        !functions.count && !(pl_is_call_to(call, "update") && call->first->next != call->last))
        report_keeper(in, call, so_far);
    else if (!functions.count)
        follow_library_call(in, call, so_far);
    /* Hooks that call hooks are not followed, since each could be any of them. */
    if (!functions.count && !so_far.depth && is_assigned(in->project, call->first))
        PL_EACH (hook, &in->donation->hooks)
            follow_into(in, *hook, argument, &so_far);
    pl_array_free(&functions);
}

static void follow_receiver(const setting *in, const pl_ast *call, flow so_far) {
    pl_asts methods = {0};
    pl_find_functions(in->project, call->first, &methods);
    PL_EACH (method, &methods)
        if (pl_is_method(*method) && !statement_in(in->path, *method))
            follow_parameter(in, pl_ast_child(*method, PL_ITS_PARAMETER), call, &so_far);
    if (!methods.count)
        follow_library_call(in, call, so_far);
    pl_array_free(&methods);
}

static void follow_result(const setting *in, const pl_ast *node, flow so_far) {
    if (so_far.call) {
        flow outer = *so_far.caller;
        outer.via = node;
        follow(in, so_far.call, outer);
    } else if (!statement_in(in->path, pl_function_of(node))) {
        so_far.via = node;
        report_keeper(in, node, so_far);
    }
}

/* `node` is an expression whose value may be, or hold, some of the arrays. */
static void follow(const setting *in, const pl_ast *node, flow so_far) {
    const pl_ast *whole = pl_outermost_holder(in->project, node), *outer = whole->parent;
    const pl_ast *argument = pl_ast_is(outer, PL_AST_KEYWORD, PL_AST_STARRED) ? outer : whole;
    if (pl_ast_parent_if(argument, PL_AST_CALL, PL_ITS_ARGUMENT))
        follow_argument(in, argument, so_far);
    else if (outer->kind == PL_AST_MEMBER && outer->role == PL_ITS_CALLEE)
        follow_receiver(in, outer->parent, so_far);
    else if (outer->kind == PL_AST_MEMBER && !pl_names_one_of(outer, PL_NAMES_DESCRIBES_ARRAY))
        follow(in, outer, so_far);
    else if (pl_ast_is(outer, PL_AST_RETURN, PL_AST_YIELD, PL_AST_LAMBDA))
        follow_result(in, whole, so_far);
    else if (whole->role == PL_ITS_VALUE && outer->kind == PL_AST_PARAMETER)
        report_keeper(in, whole, so_far);
    else if (whole->role == PL_ITS_VALUE)
        follow_assignment(in, whole, node, so_far);
}

/* ---- Where they come from ---- */

/* A `return` that was not seen to run, in a function of the user's that a call may mean. */
static void doubt_unseen_returns(const setting *in, const pl_ast *call) {
    pl_asts functions = {0};
    pl_find_functions(in->project, call->first, &functions);
    PL_EACH (function, &functions) {
        const pl_ast *body = pl_body_of(*function);
        PL_EACH_NODE_RUN (node, body, body->limit)
            if (node->kind == PL_AST_RETURN && node->first && node->parent != body &&
                !has_run(in, node))
                doubt(in, node, "which may give an argument that is also kept elsewhere");
    }
    pl_array_free(&functions);
}

static void check_sources_of(const setting *in, const pl_ast *name);

/* `value` may become the argument. */
static void check_source(const setting *in, const pl_ast *value) {
    pl_asts held = {0};
    pl_find_held(in->project, value, &held);
    PL_EACH (one, &held) {
        const pl_ast *node = *one, *type = pl_call_argument(node, 0, "dtype");
        bool is_call = node->kind == PL_AST_CALL;
        if (is_call && calls_compiled(in, node))
            continue;
        bool is_own = is_call
                          ? pl_import_origin(in->project, node->first) == PL_ORIGIN_LIBRARY &&
                                !may_share(in, node)
                          : pl_is_dead_during(in->project, pl_var_of(in->project, node), in->path);
        if (!is_own && !has_run(in, node))
            doubt(in, node, "which may give an argument that is also kept elsewhere");
        /* `x.astype(kind)` is x itself in a run where that has the type already. */
        if (pl_is_call_to(node, "astype") && type && type->kind != PL_AST_STRING &&
            pl_import_origin(in->project, type) != PL_ORIGIN_LIBRARY)
            doubt(in, node, "where astype may give the same array, which is also kept elsewhere");
        if (is_call)
            doubt_unseen_returns(in, node);
        else
            check_sources_of(in, node);
    }
    pl_array_free(&held);
}

static void check_argument(const setting *in, const pl_ast *call, const pl_ast *argument) {
    size_t first = in->arguments->count;
    pl_find_held(in->project, argument, in->arguments);
    for (size_t i = first; i < in->arguments->count; i++)
        PL_EACH_OWN_NODE (later, pl_statement_of(call))
            if (later >= call->limit && later->flags & PL_LOADED &&
                pl_same_syntax(later, in->arguments->items[i]))
                pl_withhold_for(in->donation->study, in->donation->edit, later,
                                "which also reads the argument after the call");
    check_source(in, argument);
}

/* The first arrays that a parameter has are its caller's, who may want them afterwards. */
static void check_callers(const setting *in, const pl_var *var) {
    pl_asts references = {0};
    pl_find_references_to(in->project, var->scope, &references);
    PL_EACH (reference, &references) {
        const pl_ast *statement = pl_statement_of(*reference);
        if ((*reference)->role != PL_ITS_CALLEE || !has_run(in, *reference) ||
            !pl_map_get(&in->donation->running, (uintptr_t)statement))
            doubt(in, statement,
                  "which was not seen to run, and may keep the array that it passes on");
        else if (statement == statement_in(in->path, pl_function_of(statement)))
            PL_EACH_IN_ROLE (argument, (*reference)->parent, PL_ITS_ARGUMENT)
                if (argument->kind == PL_AST_STARRED ||
                    pl_parameter_for_argument(in->project, var->scope, argument) == var->parameter)
                    check_argument(in, argument->parent, pl_argument_value(argument));
    }
    pl_array_free(&references);
}

/* Reads every line that may give the arrays to a variable or an attribute, and then its uses. */
static void check_sources_of(const setting *in, const pl_ast *name) {
    const pl_var *var = pl_var_of(in->project, name);
    if (!pl_is_first_visit(in->donation, var ? (const void *)var : name->text, in->path))
        return;
    if (var && var->parameter && statement_in(in->path, var->scope))
        check_callers(in, var);
    if (!var && !pl_is_self(pl_path_root(name)))
        check_source(in, name->first);
    pl_asts mentions = {0};
    pl_find_mentions_of(in->project, name, &mentions);
    PL_EACH (mention, &mentions) {
        const pl_ast *target = *mention;
        while (pl_ast_parent_if(target, PL_AST_INDEX, PL_ITS_OBJECT))
            target = target->parent;
        if (target->flags & PL_STORED && can_precede(in, *mention))
            check_source(in, pl_assigned_value(target));
    }
    pl_array_free(&mentions);
    follow_alias(in, name);
}

/* ---- The call itself ---- */

static void check_call(const setting *in, pl_compiled_call site, uint32_t passed,
                       uint32_t positions) {
    pl_asts arguments = {0};
    bool is_unpacked = false;
    const pl_ast *lists[] = {pl_ast_nth(site.partial, PL_ITS_ARGUMENT, 1), site.call->first->next};
    for (size_t i = 0; i < PL_COUNT(lists); i++) {
        for (const pl_ast *one = lists[i]; one && one->kind != PL_AST_KEYWORD; one = one->next) {
            is_unpacked |= one->kind == PL_AST_STARRED;
            pl_push(&arguments, pl_argument_value(one));
        }
    }
    /* A compiled method also gets `self`. */
    if (!is_unpacked && arguments.count + 1 == passed && pl_receiver(site.call)) {
        pl_push(&arguments, NULL);
        memmove(arguments.items + 1, arguments.items, (passed - 1) * pl_item_size(&arguments));
        arguments.items[0] = pl_receiver(site.call);
    }
    size_t donated = 0;
    for (size_t i = 0; i < arguments.count; i++)
        if (is_unpacked || arguments.count != passed || (i < 32 && positions >> i & 1))
            arguments.items[donated++] = arguments.items[i];
    arguments.count = donated;
    /* All must be known before any is followed, since one may be stored in another. */
    PL_EACH (one, &arguments)
        pl_find_held(in->project, *one, in->arguments);
    PL_EACH (one, &arguments)
        check_argument(in, site.call, *one);
    pl_array_free(&arguments);
}

void pl_check_donated_arguments(pl_donation *donation, const pl_call *call, uint32_t positions,
                                const pl_vars *holders) {
    pl_study *study = donation->study;
    pl_asts arguments = {0};
    setting in = {donation, study->project, pl_path_of(&study->visits, call->stack), &arguments};
    if (!pl_is_first_visit(donation, in.path, NULL))
        return;
    size_t sites = 0;
    PL_EACH (site, &donation->calls) {
        if (pl_statement_of(site->call) != pl_innermost(in.path))
            continue;
        if (sites++ || pl_is_conditional(site->call))
            doubt(&in, site->call, "of which only a part was seen to run");
        check_call(&in, *site, call->positional, positions);
    }
    if (!sites)
        pl_withhold_for(study, donation->edit, pl_innermost(in.path),
                        "a call whose source was not understood");
    PL_EACH (holder, holders)
        if (pl_is_dead_during(in.project, *holder, in.path))
            check_sources_of(&in, (*holder)->mentions.items[0]);
    pl_array_free(&arguments);
}
