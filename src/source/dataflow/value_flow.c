/* Follows a value outwards from one mention, to wherever it ends up. In `keep(n, [a])`, the `a` is
 * put in a list, which is passed to `keep`, whose second parameter is then an alias. */
#include "source/dataflow/search.h"
#include "source/semantics/cfg.h"
#include "source/semantics/values.h"

/* ---- Where a value ends up ---- */

void pl_store_value(const pl_cursor *at, const pl_ast *name, unsigned deeper) {
    pl_reference_search *search = at->search;
    unsigned traits = name ? pl_meaning_of(search->flow, name).traits : 0;
    if (name && search->mode == PL_TRACE_LEAKS &&
        pl_stores_in_own_object(search->flow, name, deeper))
        return;
    /* A store into a parameter's elements, or through a reference, lands in the caller's. */
    if (!name || (search->mode != PL_TRACE_LEAKS && traits & PL_IS_PARAMETER &&
                  (deeper || traits & PL_IS_REFERENCE)))
        pl_flag_reference(at, PL_REF_ESCAPES);
    pl_alias alias = *pl_alias_at(at);
    alias.name = name;
    alias.hold = at->hold;
    alias.hold.depth += deeper;
    alias.is_source = deeper > 0;
    if (name)
        pl_add_alias(search, alias);
}

/* Goes from a container or a pointer to one of the things that it holds. */
static void take_item(pl_cursor *at) {
    at->hold.depth -= at->hold.depth > 0;
    at->hold.element = PL_NONE;
}

/* In Python, `table[key] = a` and `owner.name = a` may call a method of the user's with `a`. */
static void pass_to_setters(const pl_cursor *at, const char *name) {
    const pl_project *project = at->search->flow->project;
    PL_EACH (setter, pl_definitions(project, true, pl_intern(project->arena, name))) {
        unsigned count = pl_ast_count(*setter, PL_ITS_PARAMETER);
        if (count > 1 && pl_is_method(*setter))
            pl_store_value(
                at, pl_ast_child(pl_ast_nth(*setter, PL_ITS_PARAMETER, count - 1), PL_ITS_TARGET),
                0);
    }
}

static void store_in_targets(const pl_cursor *at, const pl_ast *parent);

static void store_in(pl_cursor at, const pl_ast *target) {
    if (target->kind == PL_AST_DECLARATION) {
        PL_EACH_IN_ROLE (declarator, target, PL_ITS_ITEM)
            store_in_targets(&at, declarator);
    } else if (pl_ast_is(target, PL_AST_TUPLE, PL_AST_LIST)) {
        uint32_t element = pl_has_fixed_items(target) ? at.hold.element : PL_NONE, number = 0;
        take_item(&at);
        PL_EACH_CHILD (item, target)
            if (element == number++ || element == PL_NONE)
                store_in(at, item);
    } else if (target->kind == PL_AST_STARRED) {
        at.hold.depth++;
        store_in(at, target->first);
    } else {
        if (target->tree->python && target->kind != PL_AST_NAME) {
            pass_to_setters(&at, target->kind == PL_AST_INDEX ? "__setitem__" : "__setattr__");
            pass_to_setters(&at, target->text);
        }
        pl_store_value(&at, pl_last_name(target),
                       pl_ast_is(target, PL_AST_INDEX, PL_AST_DEREFERENCE));
    }
}

static void store_in_targets(const pl_cursor *at, const pl_ast *parent) {
    PL_EACH_IN_ROLE (target, parent, PL_ITS_TARGET)
        store_in(*at, target);
}

/* Follows a returned value. One that came in as an argument goes back only to that call, so in `b =
 * same(a); d = same(c)` d is no alias of a. Any other goes to every call. */
static void follow_return(const pl_cursor *at) {
    pl_reference_search *search = at->search;
    const pl_alias alias = *pl_alias_at(at);
    uint64_t key = pl_hash(pl_hash((uintptr_t)at->node, at->hold.alias),
                           pl_hash(PL_MIN(at->hold.depth, PL_DEEPEST_HOLD), at->hold.element));
    if ((search->mode == PL_TRACE_LEAKS && !alias.call && alias.meaning.local_to) ||
        !pl_map_add(&search->seen, key))
        return;
    pl_cursor result = {.search = search, .node = alias.call, .hold = at->hold};
    const pl_ast *function = pl_runner_of(at->node);
    if (alias.call && function == alias.meaning.local_to) {
        result.hold.alias = alias.caller;
        pl_follow_value(result);
        return;
    }
    const pl_callers *callers = pl_callers_of(search->flow, function);
    pl_flag_reference(at, callers->runs_any_time ? PL_REF_ESCAPES : 0);
    PL_EACH (call, &callers->calls) {
        result.node = *call;
        pl_follow_value(result);
    }
}

/* ---- Subscripts, members, casts and pointers around a mention ---- */

static void dereference(pl_cursor *at) {
    /* In Python, part of an array is a view of it. */
    at->is_content |= !at->hold.depth && !at->node->tree->python;
    at->is_indirect = true;
    take_item(at);
}

static void take_address(pl_cursor *at) {
    at->hold.is_address |= !at->hold.alias && !at->is_content;
    at->hold.depth += !at->is_content;
    at->has_address = true;
    at->is_content = false;
}

static void take_member(pl_cursor *at, const pl_ast *member) {
    bool is_plain = pl_is_plain_member(member) && (!at->hold.depth || !member->tree->python);
    at->is_content |= is_plain;
    at->is_member = true;
    at->hold.element = PL_NONE;
    if (is_plain || member->role != PL_ITS_CALLEE)
        return;
    pl_call_kind kind = pl_kind_of_call(at->search->flow, member->parent);
    if (kind != PL_CALL_VIEWS && kind != PL_CALL_USERS)
        pl_flag_reference(at, PL_REF_USES | PL_REF_WRITES);
    /* After `parts.pop(0)`, `parts[1]` is another object. */
    if (kind != PL_CALL_VIEWS && at->hold.is_address && at->hold.depth &&
        !pl_word_among(member->text, "append push_back emplace_back get items keys values"))
        pl_flag_reference(at, PL_REF_RENAMES);
}

static void widen(pl_cursor *at) {
    for (;; at->node = at->node->parent) {
        const pl_ast *outer = at->node->parent;
        if (outer->kind == PL_AST_DEREFERENCE ||
            pl_ast_parent_if(at->node, PL_AST_INDEX, PL_ITS_OBJECT))
            dereference(at);
        else if (outer->kind == PL_AST_MEMBER)
            take_member(at, outer);
        else if (outer->kind == PL_AST_ADDRESS)
            take_address(at);
        else if (outer->kind != PL_AST_CAST && at->node->role != PL_ITS_CALLEE)
            return;
    }
}

/* ---- Stores and tests ---- */

/* Whether C++ reads into the expression, as in `file >> x[i]`, but not in `size = total >> n`. */
static bool is_read_from_stream(const pl_cursor *at) {
    const pl_ast *shift = pl_ast_parent_if(at->node, PL_AST_BINARY, PL_ITS_RIGHT), *stream = shift;
    if (!pl_ast_matches(shift, PL_AST_BINARY, ">>") || shift->tree->python)
        return false;
    while (pl_ast_matches(stream, PL_AST_BINARY, ">>"))
        stream = stream->first;
    while (pl_ast_matches(shift->parent, PL_AST_BINARY, ">>"))
        shift = shift->parent;
    const pl_ast *name = pl_last_name(stream);
    return !pl_ast_is(shift->parent, PL_AST_ASSIGN, PL_AST_DECLARATOR, PL_AST_BINARY,
                      PL_AST_CALL) &&
           (name ? !pl_is_upper_case_name(name->text) &&
                       !(pl_meaning_of(at->search->flow, name).traits & PL_IS_NUMBER)
                 : stream->kind == PL_AST_CALL);
}

static bool is_incremented(const pl_ast *node) {
    return pl_ast_matches(node->parent, PL_AST_UNARY, "++ --");
}

/* Returns whether the expression is stored to. */
static bool note_store(const pl_cursor *at) {
    const pl_ast *node = at->node,
                 *assignment = pl_ast_parent_if(node, PL_AST_ASSIGN, PL_ITS_TARGET);
    bool python = node->tree->python;
    bool updates = (assignment && !pl_word_among(assignment->text, "= :=")) ||
                   is_incremented(node) || is_read_from_stream(at);
    if (!updates && node->role != PL_ITS_TARGET && !(node->flags & (PL_STORED | PL_DELETED)))
        return false;
    const pl_alias *alias = pl_alias_at(at);
    bool is_reference = at->hold.alias && alias->meaning.traits & PL_IS_REFERENCE;
    /* Python's `a += 1` changes the array that `a` names. */
    bool is_in_place = python && updates;
    bool is_variable = !at->is_indirect && !at->is_member && !is_in_place;
    /* With `p = &a` or `p = [a]`, `p[0] = b` replaces the value, and leaves its data alone. */
    bool is_holder = alias->hold.depth && at->is_indirect && !at->is_member && !at->is_content;
    unsigned flags = is_variable                         ? PL_REF_ASSIGNS
                     : is_holder                         ? PL_REF_ASSIGNS | PL_REF_WRITES
                     : at->is_member && !at->is_indirect ? PL_REF_SETS_MEMBER | PL_REF_USES
                                                         : PL_REF_WRITES | PL_REF_USES;
    if (is_variable ? !at->hold.alias || (at->hold.is_address && is_reference)
                    : is_holder && at->hold.is_address && !is_in_place)
        flags |= PL_REF_RENAMES;
    /* C++ changes the data with `delete[] p`, and with `v = 0` after `for (auto &v : values)`. */
    if (!python &&
        (node->parent->kind == PL_AST_DELETE ||
         (is_reference && !pl_is_declared_here(node) && pl_runner_of(node)->kind != PL_AST_MACRO)))
        flags |= PL_REF_WRITES;
    pl_flag_reference(at, flags | (updates ? PL_REF_USES : 0));
    return true;
}

static bool is_tested(const pl_ast *node) {
    const pl_ast *outer = node->parent;
    if (node->tree->python)
        return outer->kind == PL_AST_BINARY &&
               (strcmp(outer->text, "is") == 0 || strcmp(outer->text, "is not") == 0);
    return node->role == PL_ITS_TEST || outer->kind == PL_AST_LOGICAL ||
           pl_ast_matches(outer, PL_AST_BINARY, "== !=") ||
           pl_ast_matches(outer, PL_AST_UNARY, "! not sizeof") || pl_is_call_to(outer, "assert");
}

/* Whether an array's element is passed on by reference, so that it can be written through: by
 * `float &v = x[i]`, by `swap(x[i], y)`, or to a `float &` parameter. Otherwise it is copied. */
static bool is_taken_by_reference(const pl_cursor *at) {
    pl_dataflow *flow = at->search->flow;
    const pl_ast *node = at->node, *outer = node->parent;
    if (node->tree->python || at->search->mode != PL_TRACE_INPUT)
        return false;
    if (node->role != PL_ITS_ARGUMENT || outer->flags & PL_REFERENCE)
        return outer->kind == PL_AST_DECLARATOR && outer->flags & PL_REFERENCE;
    bool by_reference = pl_kind_of_call(flow, outer) == PL_CALL_SWAPS;
    pl_asts functions = {0};
    pl_find_called_functions(flow, outer, &functions);
    PL_EACH (function, &functions) {
        const pl_ast *parameter = pl_parameter_for_argument(flow->project, *function, node);
        by_reference |= parameter && parameter->flags & PL_REFERENCE;
    }
    pl_array_free(&functions);
    return by_reference;
}

/* Whether the value is a plain number, so that after `m = n`, a write to m does not change n. */
static bool is_copied_number(const pl_cursor *at) {
    return at->search->mode == PL_TRACE_INPUT && !at->hold.depth &&
           (pl_alias_at(at)->meaning.traits & (PL_IS_DECLARED | PL_IS_DATA)) == PL_IS_DECLARED;
}

/* ---- From an expression to its parent ---- */

static void put_in_container(pl_cursor *at) {
    const pl_ast *outer = at->node->parent;
    at->hold.depth++;
    at->hold.is_address &= at->has_address;
    at->hold.element = outer->kind == PL_AST_TUPLE && pl_has_fixed_items(outer)
                           ? pl_ast_position(at->node)
                           : PL_NONE;
}

/* Returns whether the parent's value may hold the traced one. */
static bool pass_to_parent(pl_cursor *at) {
    const pl_ast *node = at->node, *outer = node->parent;
    bool python = node->tree->python, is_value = node->role == PL_ITS_VALUE;
    if (node->role == PL_ITS_ARGUMENT && outer->kind != PL_AST_CLASS)
        return pl_follow_into_call(at);
    switch (outer->kind) {
    case PL_AST_ASSIGN: /* `total += a` computes, while `parts += [a]` stores. */
        if (is_value && (pl_word_among(outer->text, "= :=") ||
                         (pl_word_among(outer->text, "+= |=") && at->hold.depth)))
            store_in_targets(at, outer);
        return is_value;
    case PL_AST_FOR:
    case PL_AST_GENERATOR:
        take_item(at);
        if (is_value)
            store_in_targets(at, outer);
        /* After `lazy = (0 for _ in a)`, whoever reads `lazy` reads `a`. */
        return is_value && outer->kind == PL_AST_GENERATOR && pl_is_deferred(outer->parent->first);
    case PL_AST_DECLARATOR:
    case PL_AST_ALIAS:
        if (is_value)
            store_in_targets(at, outer);
        return false;
    case PL_AST_YIELD:
        put_in_container(at);
        /* fall through */
    case PL_AST_RETURN:
    case PL_AST_MACRO:
        follow_return(at);
        return false;
    case PL_AST_TUPLE:
    case PL_AST_LIST:
    case PL_AST_SET:
    case PL_AST_DICT:
    case PL_AST_COMPREHENSION:
        put_in_container(at);
        return true;
    case PL_AST_STARRED:
        take_item(at);
        return true;
    case PL_AST_BINARY: /* In Python an operator makes a new array, but `[a] + rest` holds a. */
        at->hold.element = PL_NONE;
        return (!python || at->hold.depth) && !pl_word_among(outer->text, "< > <= >= == != in") &&
               !(node->role == PL_ITS_LEFT && *outer->text == ',');
    case PL_AST_CONDITIONAL:
        return node->role != PL_ITS_TEST;
    case PL_AST_EXPRESSION: /* The last statement of `({ ...; a; })` gives its value. */
        return !outer->next && outer->parent->flags & PL_PARENTHESIZED;
    case PL_AST_FIELD:
        return outer->parent->flags & PL_TEMPLATE;
    case PL_AST_UNARY:
        return !python;
    case PL_AST_SWITCH: /* The names that the patterns of a `match` capture are not followed. */
    case PL_AST_PARAMETER:
    case PL_AST_RAISE:
        pl_flag_reference(at, python || outer->kind != PL_AST_SWITCH ? PL_REF_ESCAPES : 0);
        return false;
    case PL_AST_OPAQUE:
        pl_flag_reference(at,
                          PL_REF_ESCAPES | PL_REF_WRITES | (at->hold.alias ? 0 : PL_REF_RENAMES));
        return false;
    default:
        return pl_ast_is(outer, PL_AST_LOGICAL, PL_AST_AWAIT, PL_AST_PAIR, PL_AST_KEYWORD,
                         PL_AST_LAMBDA, PL_AST_STRING, PL_AST_BLOCK);
    }
}

void pl_follow_value(pl_cursor at) {
    for (;; at.node = at.node->parent) {
        widen(&at);
        /* `*p++ = 0` changes p, and then what p pointed to. */
        if (note_store(&at) && !is_incremented(at.node))
            return;
        if (is_tested(at.node)) {
            bool reads_data = at.is_content || (at.is_member && at.node->tree->python);
            pl_flag_reference(&at, reads_data ? PL_REF_USES : PL_REF_TESTS);
            return;
        }
        pl_flag_reference(&at, PL_REF_USES);
        if ((at.is_content && !is_taken_by_reference(&at)) || is_copied_number(&at) ||
            !pass_to_parent(&at))
            return;
    }
}
