#include "source/dataflow/calls.h"

#include "frameworks/framework.h"
#include "source/semantics/values.h"

void pl_find_called_functions(const pl_dataflow *flow, const pl_ast *call, pl_asts *functions) {
    if (call->kind == PL_AST_CALL) {
        pl_find_functions(flow->project, call->first, functions);
        return;
    }
    const pl_ast *type =
        pl_ast_child(call->kind == PL_AST_DECLARATOR ? call->parent : call, PL_ITS_TYPE);
    PL_EACH_IN_ROLE (name, type, PL_ITS_ITEM)
        pl_find_functions(flow->project, name, functions);
}

static bool calls_users_function(const pl_dataflow *flow, const pl_ast *call) {
    pl_asts functions = {0};
    pl_find_called_functions(flow, call, &functions);
    bool is_users = functions.count;
    pl_array_free(&functions);
    return is_users;
}

static pl_call_kind kind_in_c(const char *name) {
    if (pl_name_has_role(name, PL_NAMES_C_VIEWING))
        return PL_CALL_VIEWS;
    if (pl_name_has_role(name, PL_NAMES_C_BORROWING))
        return PL_CALL_BORROWS;
    bool is_pure = pl_name_has_role(name, PL_NAMES_DEVICE_API)
                       ? !pl_name_has_role(name, PL_NAMES_TAKES_CALLBACK)
                       : pl_name_has_role(name, PL_NAMES_C_PURE);
    return is_pure ? PL_CALL_PURE : PL_CALL_UNKNOWN;
}

/* As in `astype(kind, copy=False)`. */
static bool may_skip_copy(const pl_ast *call) {
    const pl_ast *copies = pl_call_argument(call, PL_NONE, "copy");
    return copies && !pl_ast_matches(copies, PL_AST_CONSTANT, "True");
}

typedef struct {
    bool is_known_module; /* It starts with NumPy, PyOpenCL or the like: `np.ones(n).sum()`. */
    bool is_random;       /* Some part of it has to do with random numbers. */
} callee_path;

static callee_path read_path(const pl_dataflow *flow, const pl_ast *callee) {
    callee_path path = {0};
    for (; pl_ast_is(callee, PL_AST_MEMBER, PL_AST_INDEX, PL_AST_CALL); callee = callee->first)
        path.is_random |= strcasestr(callee->text, "random") != NULL;
    const char *imported = pl_qualified_name(flow->project, callee);
    path.is_random |= strcasestr(imported ? imported : callee->text, "random") != NULL;
    path.is_known_module =
        imported && !path.is_random &&
        pl_framework_of_name(PL_NAMES_PURE_MODULE, imported, strcspn(imported, "."));
    return path;
}

static pl_call_kind kind_in_python(const pl_dataflow *flow, const pl_ast *call, callee_path path) {
    const char *name = pl_called_name(call);
    const pl_ast *argument = pl_ast_child(call, PL_ITS_ARGUMENT);
    bool is_method = pl_receiver(call);
    if (path.is_random)
        return PL_CALL_UNKNOWN;
    /* `max(a, b)` gives one of them. */
    if (path.is_known_module || is_method ? pl_name_has_role(name, PL_NAMES_VIEWING)
                                          : pl_word_among(name, "max min"))
        return PL_CALL_VIEWS;
    if (may_skip_copy(call))
        return pl_word_among(name, "array astype") ? PL_CALL_VIEWS : PL_CALL_UNKNOWN;
    if (path.is_known_module)
        return pl_name_has_role(name, PL_NAMES_IMPURE_IN_MODULE) ? PL_CALL_BORROWS : PL_CALL_PURE;
    /* `array.copy()` gives a new array, but `copy.copy(array)` shares its buffer. */
    if (is_method)
        return pl_name_has_role(name, PL_NAMES_PURE_METHOD) &&
                       pl_import_origin(flow->project, call->first) != PL_ORIGIN_LIBRARY
                   ? PL_CALL_PURE
                   : PL_CALL_UNKNOWN;
    if (pl_names_class(flow->project, call->first) ||
        pl_name_has_role(name, PL_NAMES_WRAPS_FUNCTION) ||
        pl_is_builtin(flow->project, call->first, "map") ||
        (argument && pl_outermost_holder(flow->project, argument) != argument))
        return PL_CALL_PACKS;
    return pl_var_of(flow->project, call->first)->is_bound      ? PL_CALL_UNKNOWN
           : pl_name_has_role(name, PL_NAMES_PURE_BUILTIN)      ? PL_CALL_PURE
           : pl_name_has_role(name, PL_NAMES_BORROWING_BUILTIN) ? PL_CALL_BORROWS
                                                                : PL_CALL_UNKNOWN;
}

static pl_call_kind find_kind(const pl_dataflow *flow, const pl_ast *call) {
    const char *name = pl_called_name(call);
    if (!name)
        return PL_CALL_UNKNOWN;
    bool python = call->tree->python;
    callee_path path = python ? read_path(flow, call->first) : (callee_path){0};
    if (!path.is_known_module) {
        if (strcasestr(name, "swap"))
            return PL_CALL_SWAPS;
        if (python ? pl_is_storing_call(call)
                   : pl_receiver(call) && pl_name_has_role(name, PL_NAMES_C_STORING_METHOD))
            return PL_CALL_STORES;
        if (calls_users_function(flow, call))
            return PL_CALL_USERS;
    }
    if (pl_name_has_role(name, PL_NAMES_SETS_KERNEL_ARGUMENT))
        return PL_CALL_BINDS;
    return python ? kind_in_python(flow, call, path) : kind_in_c(name);
}

pl_call_kind pl_kind_of_call(pl_dataflow *flow, const pl_ast *call) {
    /* A map cannot hold 0, so it has each kind plus one. */
    if (!pl_map_get(&flow->call_kinds, (uintptr_t)call))
        pl_map_put(&flow->call_kinds, (uintptr_t)call, find_kind(flow, call) + 1);
    return (pl_call_kind)(pl_map_get(&flow->call_kinds, (uintptr_t)call) - 1);
}

bool pl_is_written_by_call(const pl_ast *argument) {
    const char *name = pl_called_name(argument->parent);
    if (argument->kind == PL_AST_KEYWORD)
        return pl_word_among(argument->text, "out ary dest");
    unsigned number = pl_ast_position(argument);
    if (!name || (!number && pl_name_has_role(name, PL_NAMES_COPIES_BYTES)))
        return name != NULL;
    return pl_name_has_role(pl_intern_format(argument->tree->arena, "%s:%u", name, number),
                            argument->tree->python ? PL_NAMES_WRITTEN_ARGUMENT
                                                   : PL_NAMES_C_WRITTEN_ARGUMENT);
}

bool pl_is_plain_member(const pl_ast *member) {
    if (!member->tree->python)
        return pl_name_has_role(member->text, PL_NAMES_C_PLAIN_METHOD);
    /* A method that is not called holds its object. */
    return member->role == PL_ITS_CALLEE ? pl_name_has_role(member->text, PL_NAMES_PLAIN_METHOD) &&
                                               !may_skip_copy(member->parent)
                                         : pl_name_has_role(member->text, PL_NAMES_PLAIN_ATTRIBUTE);
}

pl_kernel_argument pl_kernel_argument_of(const pl_ast *call) {
    const pl_ast *first = pl_ast_child(call, PL_ITS_ARGUMENT);
    if (!pl_receiver(call))
        return (pl_kernel_argument){first, pl_ast_next(first)};
    return (pl_kernel_argument){pl_receiver(call), pl_is_call_to(call, "set_args") ? NULL : first};
}

uint32_t pl_literal_number(const pl_ast *expression) {
    return pl_ast_is(expression, PL_AST_NUMBER) ? (uint32_t)strtoul(expression->text, NULL, 0)
                                                : PL_NONE;
}
