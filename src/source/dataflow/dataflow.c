#include "source/dataflow/calls.h"

#include "base/text.h"
#include "frameworks/framework.h"
#include "source/semantics/values.h"

/* ---- Functions ---- */

const pl_ast *pl_runner_of(const pl_ast *node) {
    for (; node->parent; node = node->parent) {
        const pl_ast *outer = node->parent;
        if (node->tree->python ? outer->kind == PL_AST_FUNCTION && node->role == PL_ITS_BODY
                               : pl_ast_is(outer, PL_AST_FUNCTION, PL_AST_LAMBDA, PL_AST_MACRO) &&
                                     node->role != PL_ITS_CAPTURE)
            return outer;
    }
    return node;
}

bool pl_builds_object(const pl_dataflow *flow, const pl_ast *function) {
    if (function->tree->python)
        return pl_is_constructor(function);
    PL_EACH (namesake, pl_definitions(flow->project, false, pl_unqualified(function)))
        if ((*namesake)->kind == PL_AST_CLASS && *function->text)
            return true;
    return false;
}

/* C++ runs a constructor where its class is the type of a variable or of a `new`. For a base class,
 * a field or a `vector<T>`, there is no telling when. */
static void add_constructions_at(const pl_ast *mention, pl_callers *callers) {
    const pl_ast *type = mention->parent->kind == PL_AST_TYPE ? mention->parent : NULL;
    if (!type) {
        if (mention->role == PL_ITS_CALLEE)
            pl_push(&callers->calls, mention->parent);
        callers->runs_any_time |= mention->role != PL_ITS_CALLEE && mention->role != PL_ITS_TARGET;
        return;
    }
    const pl_ast *typed = type->parent;
    callers->runs_any_time |=
        strchr(type->text, '<') || pl_ast_is(typed, PL_AST_CLASS, PL_AST_TYPEDEF);
    if (typed->kind == PL_AST_NEW)
        pl_push(&callers->calls, typed);
    PL_EACH_IN_ROLE (declarator, typed->kind == PL_AST_DECLARATION ? typed : NULL, PL_ITS_ITEM) {
        pl_push(&callers->calls, declarator);
        callers->runs_any_time |= pl_ast_is(pl_ast_scope(typed), PL_AST_CLASS);
    }
}

static void find_callers(pl_dataflow *flow, const pl_ast *function, pl_callers *callers) {
    bool python = function->tree->python;
    if (!function->parent) {
        PL_EACH (alias, &flow->imports)
            if (python && (*alias)->tree != function->tree &&
                pl_imports_from(*alias, function->tree))
                pl_push(&callers->calls, *alias);
        return;
    }
    if (!python && pl_builds_object(flow, function)) {
        PL_EACH (mention, pl_mentions(flow->project, false, pl_unqualified(function)))
            add_constructions_at(*mention, callers);
        return;
    }
    pl_asts mentions = {0};
    if (function->kind != PL_AST_LAMBDA)
        pl_find_references_to(flow->project, function, &mentions);
    PL_EACH (mention, &mentions)
        pl_push(&callers->calls, (*mention)->role == PL_ITS_CALLEE ? (*mention)->parent : *mention);
    /* No other file can call a static function. */
    bool is_unused = function->flags & PL_STATIC && !mentions.count && !pl_is_method(function) &&
                     !pl_starts_with(function->text, "operator");
    callers->runs_any_time = !is_unused && pl_may_run_any_time(flow->project, function);
    pl_array_free(&mentions);
}

const pl_callers *pl_callers_of(pl_dataflow *flow, const pl_ast *function) {
    pl_callers *callers = pl_map_get_pointer(&flow->callers, (uintptr_t)function);
    if (!callers) {
        callers = pl_arena_new(flow->project->arena, pl_callers, 1);
        pl_map_put_pointer(&flow->callers, (uintptr_t)function, callers);
        find_callers(flow, function, callers);
    }
    return callers;
}

const pl_ast *pl_argument_for(const pl_dataflow *flow, const pl_ast *call,
                              const pl_ast *parameter) {
    PL_EACH_IN_ROLE (argument, call, PL_ITS_ARGUMENT)
        if (pl_parameter_for_argument(flow->project, parameter->parent, argument) == parameter)
            return argument->kind == PL_AST_KEYWORD ? argument->first : argument;
    return NULL;
}

/* ---- Variables ---- */

bool pl_is_declared_here(const pl_ast *name) {
    return name->role == PL_ITS_TARGET &&
           pl_ast_is(name->parent, PL_AST_DECLARATOR, PL_AST_PARAMETER);
}

/* Whether one of a type's words has a role. Those of `vector<int>` end at the bracket. */
static bool type_has(const pl_ast *type, pl_name_role role) {
    for (const char *word = type ? type->text : ""; *word && *word != '<';) {
        size_t size = strcspn(word, " ");
        if (pl_framework_of_name(role, word, size))
            return true;
        word += size + (word[size] == ' ');
    }
    return false;
}

static unsigned c_traits(const pl_ast *name) {
    const pl_ast *declarator = name->parent;
    bool is_parameter = declarator->kind == PL_AST_PARAMETER;
    const pl_ast *declaration = is_parameter ? declarator : declarator->parent;
    if (!pl_is_declared_here(name) || declaration->kind == PL_AST_TYPEDEF)
        return 0;
    if (declarator->flags & PL_PROTOTYPE)
        return PL_IS_PROTOTYPE;
    const pl_ast *type = pl_ast_child(declaration, PL_ITS_TYPE);
    unsigned kind = declarator->flags & PL_POINTER         ? PL_IS_DATA
                    : type_has(type, PL_NAMES_NUMBER_TYPE) ? PL_IS_NUMBER
                    : type_has(type, PL_NAMES_HANDLE_TYPE) ? 0
                                                           : PL_IS_DATA;
    bool is_field = !is_parameter && pl_ast_is(pl_ast_scope(declaration), PL_AST_CLASS);
    return PL_IS_DECLARED | kind | (is_field ? PL_IS_FIELD : 0) |
           (declarator->flags & PL_REFERENCE ? PL_IS_REFERENCE : 0) |
           (declaration->flags & PL_STATIC ? PL_IS_STATIC : 0);
}

/* As `1 << 20`, `4 * SIDE` and `len(rows)` are. */
static bool is_plainly_number(const pl_ast *value) {
    if (pl_ast_is(value, PL_AST_UNARY))
        return is_plainly_number(value->first);
    if (!pl_ast_is(value, PL_AST_BINARY))
        return pl_ast_is(value, PL_AST_NUMBER) || pl_is_call_to(value, "int len");
    return is_plainly_number(value->first) &&
           (is_plainly_number(value->last) ||
            (value->last->kind == PL_AST_NAME && pl_is_upper_case_name(value->last->text)));
}

static unsigned python_traits(const pl_ast *name) {
    if ((name->flags & (PL_STORED | PL_LOADED)) != PL_STORED ||
        pl_ast_is(name->parent, PL_AST_FUNCTION, PL_AST_CLASS) ||
        pl_ast_is(name->parent->parent, PL_AST_IMPORT))
        return 0;
    bool is_field = pl_ast_is(pl_ast_scope(name), PL_AST_CLASS) && !pl_is_declared_here(name);
    return PL_IS_DECLARED | (is_plainly_number(pl_exact_value(name)) ? 0 : PL_IS_DATA) |
           (is_field ? PL_IS_FIELD : 0);
}

static unsigned traits_of(pl_dataflow *flow, const pl_var *var) {
    enum {
        KNOWN = 1 << 16 /* A map cannot hold 0. */
    };
    unsigned traits = (unsigned)pl_map_get(&flow->traits, (uintptr_t)var);
    if (!traits) {
        traits = KNOWN | (var->parameter ? PL_IS_PARAMETER : 0);
        PL_EACH (name, &var->mentions)
            traits |= ((*name)->tree->python ? python_traits : c_traits)(*name);
        pl_map_put(&flow->traits, (uintptr_t)var, traits);
    }
    return traits & (KNOWN - 1);
}

pl_meaning pl_meaning_of(pl_dataflow *flow, const pl_ast *mention) {
    const pl_var *var = mention->kind == PL_AST_MEMBER && !mention->tree->python
                            ? pl_var_in(flow->project, mention->tree->nodes, mention->text)
                            : pl_var_of(flow->project, mention);
    pl_meaning meaning = {var, NULL, var ? traits_of(flow, var) : 0};
    if (!var || meaning.traits & PL_IS_STATIC || pl_ast_is(var->scope, PL_AST_FILE, PL_AST_CLASS))
        return meaning;
    bool is_function = pl_ast_is(var->scope, PL_AST_FUNCTION, PL_AST_LAMBDA, PL_AST_MACRO);
    meaning.local_to = pl_runner_of(is_function ? var->scope->last : var->scope);
    return meaning;
}

/* ---- The whole project ---- */

/* Whether a C call may be of the user's own function, in a file that the run lacks. Most library
 * functions are called for their results, so only `step();`, whose result is dropped, counts, or a
 * function that the user's files have a prototype of. */
static bool may_be_users(pl_dataflow *flow, const pl_ast *call) {
    const pl_ast *callee = call->first;
    if (callee->kind != PL_AST_NAME || callee->first || pl_is_upper_case_name(callee->text) ||
        pl_name_has_role(callee->text, PL_NAMES_C_OTHER_LIBRARY) || !pl_runner_of(call)->parent)
        return false;
    unsigned traits = pl_meaning_of(flow, callee).traits;
    bool is_dropped = call->parent->kind == PL_AST_EXPRESSION &&
                      !pl_is_error_handling(callee->text) && !pl_starts_with(callee->text, "std::");
    return (traits & PL_IS_PROTOTYPE || (is_dropped && !traits)) &&
           pl_kind_of_call(flow, call) == PL_CALL_UNKNOWN;
}

static void index_node(pl_dataflow *flow, const pl_ast *node) {
    const char *name = pl_called_name(node);
    if (pl_ast_parent_if(node, PL_AST_IMPORT, PL_ITS_ITEM))
        pl_push(&flow->imports, node);
    else if (node->kind == PL_AST_MACRO && strstr(pl_ast_source(node), "##"))
        pl_push(&flow->pasting_macros, node);
    else if (node->kind == PL_AST_GOTO)
        pl_push(&flow->gotos, node);
    else if (pl_name_has_role(name, PL_NAMES_LAUNCHES_KERNEL))
        pl_push(&flow->launches, node);
    else if (pl_name_has_role(name, PL_NAMES_SWITCHES_DEVICE))
        pl_push(&flow->device_switches, node);
    else if (name && !node->tree->python && may_be_users(flow, node))
        pl_push(&flow->unseen_calls, node);
}

void pl_dataflow_start(pl_dataflow *flow, pl_project *project) {
    *flow = (pl_dataflow){.project = project};
    pl_project_parse_all(project, true);
    pl_project_parse_all(project, false);
    PL_EACH (file, &project->files)
        if ((*file)->tree)
            PL_EACH_NODE (node, (*file)->tree->nodes)
                index_node(flow, node);
}

void pl_forget_marks(pl_dataflow *flow) {
    PL_EACH_ENTRY (entry, &flow->marks)
        pl_free((void *)(uintptr_t)entry->value, 0);
    pl_map_free(&flow->marks);
    flow->marked_points = 0;
}

void pl_dataflow_free(pl_dataflow *flow) {
    PL_EACH_ENTRY (entry, &flow->callers)
        pl_array_free(&((pl_callers *)(uintptr_t)entry->value)->calls);
    pl_array_free(&flow->launches);
    pl_array_free(&flow->device_switches);
    pl_array_free(&flow->unseen_calls);
    pl_array_free(&flow->gotos);
    pl_array_free(&flow->pasting_macros);
    pl_forget_marks(flow);
    pl_array_free(&flow->imports);
    pl_map_free(&flow->callers);
    pl_map_free(&flow->call_kinds);
    pl_map_free(&flow->traits);
    pl_map_free(&flow->references);
}
