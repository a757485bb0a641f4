/* What becomes of a value that is passed to a call. */
#include "frameworks/framework.h"
#include "source/dataflow/search.h"

/* The parameters that get it become aliases. Returns whether any function is known to take it. */
static bool enter_functions(const pl_cursor *at) {
    pl_dataflow *flow = at->search->flow;
    const pl_ast *call = at->node->parent;
    const pl_alias from = *pl_alias_at(at);
    bool is_taken = false;
    pl_asts functions = {0};
    pl_find_called_functions(flow, call, &functions);
    PL_EACH (function, &functions) {
        const pl_ast *parameter = pl_parameter_for_argument(flow->project, *function, at->node);
        pl_alias alias = {.name = pl_ast_child(parameter, PL_ITS_TARGET),
                          .hold = at->hold,
                          .call = call,
                          .outer = pl_reference_at(at)->outer,
                          .caller = at->hold.alias,
                          .calls_deep = from.calls_deep + 1};
        is_taken |= alias.name || (parameter && !(parameter->flags & PL_VARIADIC));
        /* A function that calls itself has been entered already. */
        if (!alias.name ||
            (from.call && from.meaning.var && from.meaning.var->parameter == parameter))
            continue;
        alias.hold.depth +=
            call->tree->python && parameter->flags & (PL_VARIADIC | PL_VARIADIC_KEYWORDS);
        alias.hold.is_address |= !at->hold.alias && parameter->flags & PL_REFERENCE;
        pl_add_alias(at->search, alias);
    }
    pl_array_free(&functions);
    return is_taken;
}

/* Replaces a parameter with the argument that it got on the way here. Within `set(k, 2, a)`, whose
 * body is `clSetKernelArg(kernel, slot, ...)`, `slot` gives the `2`. */
static const pl_ast *as_given_by_callers(const pl_cursor *at, const pl_ast *expression) {
    pl_dataflow *flow = at->search->flow;
    for (const pl_alias *alias = pl_alias_at(at); alias->call;
         alias = &at->search->aliases.items[alias->caller]) {
        const pl_var *var = pl_var_of(flow->project, expression);
        if (!var || !var->parameter)
            break;
        expression = pl_argument_for(flow, alias->call, var->parameter);
    }
    return expression;
}

static void note_binding(const pl_cursor *at, const pl_ast *kernel, uint32_t slot) {
    pl_reference *reference = pl_reference_at(at);
    reference->flags |= PL_REF_BINDS;
    reference->call = at->node->parent;
    reference->kernel = pl_last_name(kernel);
    reference->slot = slot;
}

enum {
    /* PyOpenCL's `kernel(queue, global_size, local_size, ...)` */
    ARGUMENTS_BEFORE_KERNELS = 3
};

static bool is_launch(const pl_ast *call) {
    if (!call->tree->python)
        return pl_ast_child(call, PL_ITS_LAUNCH);
    const pl_ast *queue = pl_last_name(pl_ast_child(call, PL_ITS_ARGUMENT));
    return queue && (strcasestr(queue->text, "queue") || pl_word_among(queue->text, "q")) &&
           pl_ast_count(call, PL_ITS_ARGUMENT) > ARGUMENTS_BEFORE_KERNELS;
}

static void pass_to_library(const pl_cursor *at) {
    const pl_ast *argument = at->node, *call = argument->parent;
    const char *name = pl_called_name(call);
    bool is_input = at->search->mode == PL_TRACE_INPUT;
    /* An address may be for a result, as is `&count` in clGetDeviceIDs, and a command's
     * `&event`. */
    bool gets_result =
        at->has_address && (pl_name_has_role(name, PL_NAMES_GIVES_BY_POINTER) ||
                            (!argument->next && pl_name_has_role(name, PL_NAMES_GIVES_EVENT)));
    bool is_copied = at->hold.depth && pl_name_has_role(name, PL_NAMES_COPIES_BYTES);
    bool is_kept = pl_ast_position(argument) && pl_name_has_role(name, PL_NAMES_DEVICE_API) &&
                   pl_name_has_role(name, PL_NAMES_KEEPS_IN_FIRST_ARGUMENT);
    if (at->has_address && pl_name_has_role(name, PL_NAMES_ALLOCATES_BY_POINTER))
        pl_reference_at(at)->flags = PL_REF_ASSIGNS | (at->hold.is_address ? PL_REF_RENAMES : 0);
    else if (gets_result || pl_is_written_by_call(argument))
        pl_flag_reference(
            at, PL_REF_WRITES |
                    (at->hold.is_address && at->hold.depth && !is_input ? PL_REF_RENAMES : 0));
    else if (!is_input && (is_copied || is_kept))
        pl_store_value(at, pl_last_name(pl_ast_child(call, PL_ITS_ARGUMENT)), 0);
}

static bool pass_to_unknown(const pl_cursor *at) {
    const pl_ast *call = at->node->parent;
    pl_work_test work = at->search->work;
    pl_flag_reference(at, pl_is_written_by_call(at->node) ? PL_REF_WRITES : 0);
    if (call->tree->python && is_launch(call))
        note_binding(at, call->first, pl_ast_position(at->node) - ARGUMENTS_BEFORE_KERNELS);
    const pl_ast *statement = pl_ast_statement(call);
    if (is_launch(call) ||
        (!pl_ast_child(statement, PL_ITS_BODY) && work.did_work(work.context, statement)))
        return false;
    pl_flag_reference(at, PL_REF_PASSES);
    return true;
}

static bool pass_to_function(pl_cursor *at) {
    pl_dataflow *flow = at->search->flow;
    const pl_ast *call = at->node->parent;
    switch (pl_kind_of_call(flow, call)) {
    case PL_CALL_USERS:
        pl_flag_reference(at, enter_functions(at) ? 0 : PL_REF_PASSES);
        at->hold.depth++;
        return pl_names_class(flow->project, call->first);
    case PL_CALL_PURE:
    case PL_CALL_BORROWS:
        pass_to_library(at);
        return false;
    case PL_CALL_VIEWS:
        return true;
    case PL_CALL_PACKS:
        at->hold.depth++;
        return true;
    case PL_CALL_STORES:
        enter_functions(at);
        pl_store_value(at, pl_last_name(pl_receiver(call)), 1);
        return false;
    case PL_CALL_BINDS: {
        pl_kernel_argument set = pl_kernel_argument_of(call);
        note_binding(at, as_given_by_callers(at, set.kernel),
                     set.slot ? pl_literal_number(as_given_by_callers(at, set.slot))
                              : pl_ast_position(at->node));
        return false;
    }
    case PL_CALL_SWAPS:
        pl_flag_reference(at, PL_REF_WRITES | PL_REF_RENAMES);
        at->hold.depth -= at->has_address && at->hold.depth;
        if (pl_last_name(pl_receiver(call)))
            pl_store_value(at, pl_last_name(pl_receiver(call)), 0);
        PL_EACH_IN_ROLE (other, call, PL_ITS_ARGUMENT)
            if (pl_last_name(other))
                pl_store_value(at, pl_last_name(other), 0);
        return false;
    default:
        return pass_to_unknown(at);
    }
}

bool pl_follow_into_call(pl_cursor *at) {
    const pl_ast *call = at->node->parent;
    /* NumPy's `add(x, y, out=a)` writes to a, and returns it. */
    bool is_output = at->node->kind == PL_AST_KEYWORD && pl_is_written_by_call(at->node);
    pl_flag_reference(at, is_output ? PL_REF_WRITES : 0);
    bool holds = true;
    if (call->kind == PL_AST_CALL) {
        holds = pass_to_function(at) || is_output;
    } else {
        /* A C++ object may keep whatever it is constructed from. */
        enter_functions(at);
        if (call->kind == PL_AST_DECLARATOR)
            pl_store_value(at, pl_ast_child(call, PL_ITS_TARGET), 0);
        holds = call->kind == PL_AST_NEW;
        at->hold.depth++;
    }
    at->is_member = at->is_indirect = false;
    at->hold.element = PL_NONE;
    return holds;
}
