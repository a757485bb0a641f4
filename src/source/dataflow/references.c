/* Finds the mentions of a variable, and then those of each alias that they lead to. */
#include "source/dataflow/search.h"
#include "source/semantics/values.h"

enum {
    MOST_REFERENCES = 50000,
    DEEPEST_CALLS = 8,
    DEEPEST_MACROS = 4,
};

void pl_add_alias(pl_reference_search *search, pl_alias alias) {
    alias.meaning = pl_meaning_of(search->flow, alias.name);
    alias.hold.depth = PL_MIN(alias.hold.depth, PL_DEEPEST_HOLD);
    if (!alias.meaning.local_to)
        alias.call = alias.outer = NULL;
    bool is_member = alias.name->kind == PL_AST_MEMBER;
    uint64_t key = pl_hash(is_member ? (uintptr_t)alias.name->text : (uintptr_t)alias.meaning.var,
                           pl_hash((uintptr_t)alias.call, (uintptr_t)alias.outer));
    /* An alias is followed again only at a greater depth: after `b = a`, and then `b = [a]`, the
     * items of b are aliases too. */
    if (pl_map_get(&search->seen, key) > alias.hold.depth)
        return;
    pl_map_put(&search->seen, key, alias.hold.depth + 1);
    alias.hold.alias = (uint32_t)search->aliases.count;
    alias.hold.element = PL_NONE;
    pl_push(&search->aliases, alias);
    is_member |= (alias.meaning.traits & PL_IS_FIELD) != 0;
    search->found.reaches_member |= is_member;
    search->found.reaches_global |=
        !alias.meaning.local_to && !is_member && !(alias.meaning.traits & PL_IS_STATIC);
}

/* ---- Which mentions of a name may mean a variable ---- */

/* Whether a macro is expanded in a function, and so can name that function's variables. */
static bool is_expanded_in(pl_dataflow *flow, const pl_ast *macro, const pl_ast *function,
                           unsigned depth) {
    if (macro->kind != PL_AST_MACRO || macro == function)
        return macro == function;
    PL_EACH (call, &pl_callers_of(flow, macro)->calls)
        if (depth == DEEPEST_MACROS ||
            is_expanded_in(flow, pl_runner_of(*call), function, depth + 1))
            return true;
    return false;
}

static bool may_mean(pl_dataflow *flow, const pl_alias *alias, const pl_ast *mention) {
    if (mention->kind == PL_AST_KEYWORD)
        return false;
    pl_meaning own = alias->meaning, other = pl_meaning_of(flow, mention);
    bool is_member = mention->kind == PL_AST_MEMBER,
         own_is_member = alias->name->kind == PL_AST_MEMBER;
    if (is_member == own_is_member && other.var == own.var)
        return true;
    if (other.var && !pl_ast_is(other.var->scope, PL_AST_FILE, PL_AST_CLASS))
        return false;
    if (own.var && !pl_ast_is(own.var->scope, PL_AST_FILE, PL_AST_CLASS))
        return !is_member && pl_runner_of(mention)->kind == PL_AST_MACRO &&
               is_expanded_in(flow, pl_runner_of(mention), pl_runner_of(alias->name), 0);
    /* C++ reaches a member by its bare name, and so does the body of a Python class. */
    if ((own.traits | other.traits) & PL_IS_FIELD)
        return true;
    if (!mention->tree->python)
        return !(other.traits & PL_IS_DECLARED);
    /* A global is a member to other modules, or a name that `import *` gives them. */
    return mention->tree != alias->name->tree &&
           (!other.var || own_is_member || !other.var->is_bound);
}

/* ---- What a variable was assigned from ---- */

static void add_source(pl_reference_search *search, const pl_ast *name, pl_hold hold) {
    pl_add_alias(search, (pl_alias){.name = name, .hold = hold, .is_source = true});
}

/* After `same = rows`, what is appended to `same` is in `rows` too. */
static void add_same_containers(pl_reference_search *search, const pl_ast *value, pl_hold hold) {
    const pl_ast *name = pl_last_name(value);
    if (name && !pl_is_upper_case_name(name->text))
        add_source(search, name, hold);
    if (pl_ast_is(value, PL_AST_CONDITIONAL, PL_AST_LOGICAL))
        PL_EACH_CHILD (choice, value)
            if (choice->role != PL_ITS_TEST)
                add_same_containers(search, choice, hold);
}

/* After `row = table[i]`, a write to `table` changes `row`, and one to `i` does not. */
static void add_viewed_data(pl_reference_search *search, const pl_ast *value) {
    pl_call_kind kind =
        value->kind == PL_AST_CALL ? pl_kind_of_call(search->flow, value) : PL_CALL_UNKNOWN;
    bool makes_new = kind == PL_CALL_PURE || kind == PL_CALL_BORROWS || kind == PL_CALL_USERS;
    if (value->kind == PL_AST_MEMBER && pl_is_plain_member(value) &&
        (value->tree->python || value->role == PL_ITS_CALLEE) &&
        !pl_word_among(value->text, "c_str copy get"))
        return;
    if (value->role != PL_ITS_CALLEE && !pl_ast_matches(value, PL_AST_NAME, "self this") &&
        (value->kind == PL_AST_MEMBER ||
         (value->kind == PL_AST_NAME && pl_meaning_of(search->flow, value).traits & PL_IS_DATA)))
        add_source(search, value, (pl_hold){0});
    PL_EACH_CHILD (part, value)
        if (part->role != PL_ITS_INDEX && !(makes_new && part->role == PL_ITS_ARGUMENT))
            add_viewed_data(search, part);
}

static void add_sources_in(pl_reference_search *search, const pl_ast *value, pl_hold hold) {
    if (value && search->mode == PL_TRACE_INPUT)
        add_viewed_data(search, value);
    else if (value)
        add_same_containers(search, value, hold);
}

static void add_sources(pl_reference_search *search, const pl_ast *mention, pl_hold hold) {
    const pl_ast *parameter = pl_ast_parent_if(mention, PL_AST_PARAMETER, PL_ITS_TARGET);
    if (parameter)
        PL_EACH (call, &pl_callers_of(search->flow, parameter->parent)->calls)
            add_sources_in(search, pl_argument_for(search->flow, *call, parameter), hold);
    else if (!(mention->flags & PL_LOADED))
        add_sources_in(search, pl_assigned_value(mention), hold);
}

/* ---- The search ---- */

static bool only_declares(const pl_ast *mention) {
    const pl_ast *outer = mention->parent;
    if (mention->tree->python && !(mention->flags & (PL_LOADED | PL_STORED | PL_DELETED)))
        return true; /* `global a`, or `a: int` */
    if (!pl_is_declared_here(mention) || outer->kind == PL_AST_PARAMETER)
        return pl_is_declared_here(mention);
    return !pl_ast_child(outer, PL_ITS_VALUE) && !pl_ast_child(outer, PL_ITS_ARGUMENT) &&
           outer->parent->role != PL_ITS_TARGET;
}

static void follow_alias(pl_reference_search *search, uint32_t index) {
    pl_dataflow *flow = search->flow;
    const pl_alias alias = search->aliases.items[index];
    const pl_ast *name = alias.name;
    bool python = name->tree->python, is_first = index == 0;
    bool has_sources =
        (alias.is_source || (is_first && (search->mode == PL_TRACE_INPUT || alias.hold.depth))) &&
        (name->kind == PL_AST_MEMBER || alias.meaning.traits & PL_IS_DATA);
    search->found.is_incomplete |= alias.calls_deep > DEEPEST_CALLS;
    const pl_var *var = alias.meaning.var;
    const char *text = var ? var->name : name->text;
    const pl_asts *mentions = python && var && alias.meaning.local_to
                                  ? &var->mentions
                                  : pl_mentions(flow->project, python, text);
    PL_EACH (entry, mentions) {
        const pl_ast *mention = *entry;
        search->found.is_incomplete |= search->found.all.count > MOST_REFERENCES;
        if (search->found.is_incomplete)
            return;
        if (!may_mean(flow, &alias, mention) || (is_first && pl_are_other_elements(name, mention)))
            continue;
        pl_push(&search->found.all, (pl_reference){.mention = mention,
                                                   .outer = alias.outer ? alias.outer : mention,
                                                   .local_to = alias.meaning.local_to,
                                                   .is_alias = !is_first});
        if (has_sources)
            add_sources(search, mention, alias.hold);
        if (!only_declares(mention))
            pl_follow_value((pl_cursor){.search = search, .node = mention, .hold = alias.hold});
    }
    if (python && !alias.meaning.local_to)
        PL_EACH (import, &flow->imports)
            if ((*import)->text == text && *(*import)->parent->text &&
                (*import)->tree != name->tree)
                pl_add_alias(search, (pl_alias){.name = (*import)->first, .hold = alias.hold});
}

bool pl_stores_in_own_object(pl_dataflow *flow, const pl_ast *target, bool is_element) {
    const pl_ast *root = pl_path_root(target);
    pl_meaning meaning = root->kind == PL_AST_NAME ? pl_meaning_of(flow, root) : (pl_meaning){0};
    if (!(meaning.traits & (PL_IS_PARAMETER | PL_IS_FIELD)) &&
        !pl_ast_matches(root, PL_AST_NAME, "this"))
        return meaning.local_to && root != target;
    return pl_builds_object(flow, pl_runner_of(target)) ||
           (!target->tree->python && (!is_element || (meaning.local_to && root == target)));
}

/* In `parts[i] = make()` and `*out = make()`, the variable holds the object at one remove. */
static unsigned count_indirections(const pl_ast *name) {
    bool is_indirect = pl_ast_parent_if(name, PL_AST_INDEX, PL_ITS_OBJECT) ||
                       name->parent->kind == PL_AST_DEREFERENCE;
    return is_indirect ? 1 + count_indirections(name->parent) : 0;
}

const pl_references *pl_find_references(pl_dataflow *flow, const pl_ast *name, pl_trace_mode mode,
                                        pl_work_test work) {
    const pl_var *var = pl_var_of(flow->project, name);
    unsigned depth =
        mode == PL_TRACE_INPUT ? 0 : count_indirections(name) + (mode == PL_TRACE_CONTAINER);
    const pl_ast *element = pl_ast_parent_if(name, PL_AST_INDEX, PL_ITS_OBJECT);
    uint64_t key = var ? (uintptr_t)var : pl_hash((uintptr_t)name->text, (uintptr_t)name->tree);
    key = pl_hash(pl_hash(key, (uintptr_t)work.context), depth << 8 | mode);
    if (element && pl_ast_is(element->last, PL_AST_NUMBER, PL_AST_STRING))
        key = pl_hash(key, (uintptr_t)pl_ast_source(element->last));
    pl_references *known = pl_map_get_pointer(&flow->references, key);
    if (known)
        return known;

    pl_reference_search search = {.flow = flow, .mode = mode, .work = work};
    pl_add_alias(&search,
                 (pl_alias){.name = name, .hold = {.depth = depth, .is_address = depth > 0}});
    for (uint32_t i = 0; i < search.aliases.count; i++)
        follow_alias(&search, i);
    known = pl_arena_new(flow->project->arena, pl_references, 1);
    *known = search.found;
    known->all.items = pl_arena_keep(flow->project->arena, &search.found.all);
    pl_map_put_pointer(&flow->references, key, known);
    pl_array_free(&search.aliases);
    pl_map_free(&search.seen);
    return known;
}
