/* Says what each statement has to do with graphs: what the run did under it, and what its source
 * may lead to through the user's own functions. A call of a method is matched with every method of
 * its name, so the answers err towards yes. */
#include "analysis/tensors/study.h"

#include <ctype.h>

/* ---- The framework's words ---- */

/* Whether the project has a call such as `getattr(weight, name)`, which any string may reach. */
static bool has_getter_of_any_name(const pl_project *project) {
    PL_EACH_PYTHON_NODE (call, project) {
        if (!pl_calls_one_of(call, PL_NAMES_ATTRIBUTE_GETTER))
            continue;
        const pl_ast *name = pl_call_argument(call, pl_is_call_to(call, "getattr hasattr"), NULL);
        if (!pl_ast_is(name, PL_AST_STRING) || name->first)
            return true;
    }
    return false;
}

static bool has_identifier_among(const char *text, const char *words) {
    for (const char *end; *text; text = end + (*end != 0)) {
        for (end = text; isalnum((unsigned char)*end) || *end == '_';)
            end++;
        if (end > text && pl_list_matches(words, text, (size_t)(end - text)))
            return true;
    }
    return false;
}

/* As in `attrgetter("bias.grad")`, `eval("weight.grad")` or `for name in ("data", "grad"):`. */
static bool may_name_attribute(const pl_project *project, const pl_ast *string) {
    return pl_calls_one_of(string->parent, PL_NAMES_ATTRIBUTE_GETTER) ||
           pl_reflection_of(project, string->parent).runs_code ||
           (!strchr(string->text, ' ') && !pl_ast_is(string->parent, PL_AST_EXPRESSION) &&
            !pl_ast_parent_if(string, PL_AST_PAIR, PL_ITS_LEFT) && string->role != PL_ITS_INDEX &&
            has_getter_of_any_name(project));
}

bool pl_is_word(const pl_study *study, const pl_ast *node, pl_word word) {
    const char *words = study->tensors->words[word];
    if (node->kind == PL_AST_STRING)
        return has_identifier_among(node->text, words) && may_name_attribute(study->project, node);
    return (node->kind == PL_AST_MEMBER ||
            (node->kind == PL_AST_NAME && node->role == PL_ITS_CALLEE)) &&
           pl_word_among(node->text, words);
}

bool pl_has_word(const pl_study *study, const pl_ast *statement, pl_word word) {
    PL_EACH_OWN_NODE (node, statement)
        if (pl_is_word(study, node, word))
            return true;
    return false;
}

/* ---- What the source may do ---- */

/* Returns whether that was news. */
static bool add_flags(pl_map *map, const void *key, unsigned flags) {
    uint64_t known = pl_map_get(map, (uintptr_t)key);
    return (flags & ~known) && pl_map_put(map, (uintptr_t)key, known | flags);
}

static bool is_guarded(const pl_ast *statement) {
    for (const pl_ast *outer = statement; outer != pl_function_of(statement); outer = outer->parent)
        PL_EACH_OWN_NODE (node, outer)
            if (pl_names_one_of(node, PL_NAMES_GRAPH_GUARD))
                return true;
    return false;
}

/* Notes what a node's statement may do. If that is news for its function, adds that to `changed`.
 */
static void add_source_work(pl_study *study, const pl_ast *node, unsigned work, pl_asts *changed) {
    const pl_ast *statement = pl_statement_of(node), *function = pl_function_of(statement);
    if (work & PL_GOES_BACK && !pl_did_work(&study->visits, pl_line_owner(study->project, node)))
        work |= PL_MIGHT_GO_BACK;
    study->may_go_back |= (work & PL_GOES_BACK) != 0;
    if (!add_flags(&study->graph_work, statement, work) || !function->parent)
        return;
    if (add_flags(&study->graph_work, pl_body_of(function), work))
        pl_push(changed, function);
    /* A model's `forward` and its hooks are called without being named. */
    if (work & PL_NEEDS_GRAPH && !is_guarded(statement) &&
        (pl_name_has_role(function->text, PL_NAMES_FORWARD_METHOD) ||
         pl_is_callback(study->project, function)))
        study->needs_graph = statement;
}

static void learn_from_source(pl_study *study) {
    pl_asts changed = {0}, references = {0};
    PL_EACH_PYTHON_NODE (node, study->project) {
        unsigned work = (pl_is_word(study, node, PL_WORD_BACKWARD) ? PL_GOES_BACK : 0) |
                        (pl_is_word(study, node, PL_WORD_NEEDS_GRAPH) ? PL_NEEDS_GRAPH : 0);
        /* A base class, as in `class Scale(torch.autograd.Function):`, runs nothing. */
        if (work && !pl_ast_is(pl_statement_of(node), PL_AST_FUNCTION, PL_AST_CLASS))
            add_source_work(study, node, work, &changed);
    }
    while (changed.count) {
        const pl_ast *function = changed.items[--changed.count];
        unsigned work = (unsigned)pl_map_get(&study->graph_work, (uintptr_t)pl_body_of(function));
        references.count = 0;
        pl_find_references_to(study->project, function, &references);
        PL_EACH (reference, &references)
            if ((*reference)->role == PL_ITS_CALLEE)
                add_source_work(study, *reference, work, &changed);
    }
    pl_array_free(&changed);
    pl_array_free(&references);
}

/* ---- What the run did ---- */

static void learn_from_operators(pl_study *study) {
    const pl_heap *heap = study->heap;
    pl_map seen = {0};
    for (uint32_t event = 0; event < heap->events.count; event++) {
        const pl_operator *one = pl_operator_at(heap, event);
        if (!one || !(one->makes_nodes || one->in_backward))
            continue;
        uint64_t key = heap->events.items[event].site * 2ULL + one->in_backward;
        if (pl_map_get(&seen, key) || !pl_map_put(&seen, key, 1))
            continue;
        study->may_go_back |= one->in_backward;
        const pl_path *path = pl_path_of(&study->visits, pl_stack_of(heap, event));
        add_flags(&study->graph_work, pl_innermost(path),
                  one->in_backward ? PL_RUNS_BACKWARD : PL_MAKES_NODES_ITSELF);
        for (size_t i = 0; i < path->count && !one->in_backward; i++)
            add_flags(&study->graph_work, path->statements[i], PL_MAKES_NODES);
    }
    pl_map_free(&seen);
}

static void learn_what_names_hold(pl_study *study) {
    PL_EACH (holder, &study->heap->holders->all) {
        unsigned seen = (holder->route & PL_ROUTE_SCALAR ? 0 : PL_SEEN_MANY_VALUES) |
                        (pl_is_container(holder) ? PL_SEEN_CONTAINER : 0);
        if (pl_is_users(holder))
            add_flags(&study->seen_holding, holder->variable->name,
                      PL_SEEN_TENSOR | (holder->route & PL_ROUTE_GRAPH ? 0 : seen));
    }
}

void pl_learn_graph_work(pl_study *study) {
    learn_from_source(study);
    learn_from_operators(study);
    if (study->heap->holders)
        learn_what_names_hold(study);
}

unsigned pl_graph_work_of(const pl_study *study, const pl_ast *statement) {
    const pl_ast *owner = pl_line_owner(study->project, statement);
    return (unsigned)(pl_map_get(&study->graph_work, (uintptr_t)statement) |
                      (pl_map_get(&study->graph_work, (uintptr_t)owner) & (PL_GOES_BACK - 1)));
}
