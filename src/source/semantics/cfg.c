/* Builds a file's control-flow graph. Each statement adds the edges to and from its own parts. */
#include "source/semantics/cfg.h"

#include "source/semantics/values.h"

enum {
    DEEPEST_MACROS = 3
};

typedef struct {
    const pl_project *project;
    pl_cfg *cfg;
    pl_asts labels; /* Those that a `goto` can name, in order. */
} builder;

static pl_cfg_point *point(const builder *state, const pl_ast *node, pl_cfg_side side) {
    return &state->cfg->points[state->cfg->first_point[pl_statement_of(node)->index] + side];
}

static pl_cfg_point *before(const builder *state, const pl_ast *node) {
    return point(state, node, PL_CFG_BEFORE);
}

static pl_cfg_point *after(const builder *state, const pl_ast *node) {
    return point(state, node, PL_CFG_AFTER);
}

static void add_edge(const builder *state, pl_cfg_point *from, pl_cfg_point *to,
                     pl_edge_kind kind) {
    pl_cfg_edge *edge = pl_arena_new(state->project->arena, pl_cfg_edge, 1);
    *edge = (pl_cfg_edge){from, to, kind, from->out, to->in};
    from->out = to->in = edge;
}

static void add_normal_edge(const builder *state, pl_cfg_point *from, pl_cfg_point *to) {
    add_edge(state, from, to, PL_EDGE_NORMAL);
}

/* Leads from a point into a part, and returns the point after that. With no part, nothing. */
static pl_cfg_point *through(const builder *state, pl_cfg_point *from, const pl_ast *part) {
    if (!part || !pl_has_points(part))
        return from;
    add_normal_edge(state, from, before(state, part));
    return after(state, part);
}

/* ---- Exceptions ---- */

/* Whether an expression gives one of the usual context managers, which let exceptions through. A
 * variable does if everything that is assigned to it does. */
static bool lets_exceptions_through(const pl_project *project, const pl_ast *manager,
                                    bool follows_variable) {
    if (pl_ast_is(manager, PL_AST_CONDITIONAL))
        return lets_exceptions_through(project, manager->first, follows_variable) &&
               lets_exceptions_through(project, manager->last, follows_variable);
    const pl_var *var = follows_variable ? pl_var_of(project, manager) : NULL;
    if (var && var->is_bound) {
        PL_EACH (mention, &var->mentions)
            if ((*mention)->flags & PL_STORED &&
                !lets_exceptions_through(project, pl_exact_value(*mention), false))
                return false;
        return true;
    }
    for (; pl_ast_is(manager, PL_AST_CALL, PL_AST_MEMBER, PL_AST_NAME); manager = manager->first)
        if (pl_name_has_role(manager->text, PL_NAMES_TRANSPARENT_CONTEXT))
            return true;
    return false;
}

static bool may_swallow_exceptions(const pl_project *project, const pl_ast *with) {
    PL_EACH_IN_ROLE (item, with, PL_ITS_ITEM)
        if (!lets_exceptions_through(project, pl_ast_child(item, PL_ITS_VALUE), true))
            return true;
    return false;
}

/* Adds an edge to every place that may catch what is raised in a node. */
static void add_exceptions(const builder *state, pl_cfg_point *from, const pl_ast *node) {
    for (; !pl_is_function_body(node); node = node->parent) {
        const pl_ast *outer = node->parent;
        if (outer->kind == PL_AST_WITH && may_swallow_exceptions(state->project, outer))
            add_edge(state, from, after(state, outer), PL_EDGE_EXCEPTION);
        if (outer->kind != PL_AST_TRY)
            continue;
        for (const pl_ast *part = node->next; part; part = part->next)
            if (part->role == PL_ITS_FINALLY ||
                (part->kind == PL_AST_HANDLER &&
                 (node->role == PL_ITS_BODY || pl_ast_matches(node, PL_AST_HANDLER, "except*"))))
                add_edge(state, from, before(state, part), PL_EDGE_EXCEPTION);
    }
}

/* ---- Jumps ---- */

/* Where a loop goes on once its body has ended. */
static pl_cfg_point *next_iteration(const builder *state, const pl_ast *loop) {
    const pl_ast *step = pl_ast_child(loop, PL_ITS_STEP);
    return step ? before(state, step) : point(state, loop, PL_CFG_AT);
}

/* Adds the edge that a RETURN, a BREAK or a CONTINUE within a node would take. */
static void add_jump(const builder *state, pl_cfg_point *from, const pl_ast *node, pl_ast_kind jump,
                     pl_edge_kind kind) {
    for (; !pl_is_function_body(node); node = node->parent) {
        const pl_ast *outer = node->parent;
        bool is_loop = node->role == PL_ITS_BODY && pl_ast_is(outer, PL_AST_FOR, PL_AST_WHILE);
        if (jump == PL_AST_CONTINUE && is_loop) {
            add_edge(state, from, next_iteration(state, outer), kind);
            return;
        }
        if (jump == PL_AST_BREAK && (is_loop || pl_ast_matches(outer, PL_AST_SWITCH, "switch"))) {
            add_edge(state, from, after(state, outer), kind);
            return;
        }
    }
    add_edge(state, from, after(state, node), kind);
}

/* An empty name stands for any label, as for a computed goto. */
static void add_goto(const builder *state, pl_cfg_point *at, const char *name, pl_edge_kind kind) {
    const pl_ast *body = at->statement;
    while (!pl_is_function_body(body))
        body = body->parent;
    const pl_ast *const *labels = state->labels.items;
    size_t count = state->labels.count;
    for (size_t i = PL_FIRST_WHERE(n, count, labels[n] > body);
         i < count && labels[i] < body->limit; i++)
        if ((labels[i]->text == name || !*name) &&
            pl_function_of(labels[i]) == pl_function_of(at->statement))
            add_edge(state, at, before(state, labels[i]), kind);
}

/* Adds the jumps that one node of a C statement hides: in code that was not understood, or in a
 * macro, such as `#define TRY(call) if (call) goto fail`. */
static void add_hidden_jumps(const builder *state, pl_cfg_point *at, const pl_ast *node,
                             unsigned macros_deep) {
    bool is_hidden = macros_deep || node->kind == PL_AST_OPAQUE;
    if (is_hidden && (node->kind == PL_AST_GOTO || node->flags & PL_MAY_GO_ANYWHERE))
        add_goto(state, at, "", PL_EDGE_EXCEPTION); /* Its label may be the macro's argument. */
    static const pl_ast_kind jumps[] = {PL_AST_BREAK, PL_AST_CONTINUE};
    for (size_t i = 0; is_hidden && i < PL_COUNT(jumps); i++)
        if (node->flags & PL_MAY_LEAVE || (node->kind == jumps[i] && !pl_loop_around(node)))
            add_jump(state, at, at->statement, jumps[i], PL_EDGE_EXCEPTION);
    if (node->kind != PL_AST_NAME || macros_deep == DEEPEST_MACROS)
        return;
    PL_EACH (macro, pl_definitions(state->project, false, node->text))
        if ((*macro)->kind == PL_AST_MACRO && !pl_ast_within(node, *macro))
            PL_EACH_NODE (inner, *macro)
                add_hidden_jumps(state, at, inner, macros_deep + 1);
}

/* ---- Compound statements ---- */

static void connect_loop(const builder *state, pl_cfg_point *at, const pl_ast *loop) {
    const pl_ast *test = pl_ast_child(loop, PL_ITS_TEST), *step = pl_ast_child(loop, PL_ITS_STEP);
    const pl_ast *otherwise = pl_ast_child(loop, PL_ITS_ELSE);
    add_normal_edge(state, through(state, through(state, at, pl_body_of(loop)), step), at);
    if (loop->kind == PL_AST_WHILE &&
        (!test || pl_ast_matches(test, PL_AST_CONSTANT, "True true") ||
         pl_ast_matches(test, PL_AST_NUMBER, "1")))
        return;
    add_edge(state, at, otherwise ? before(state, otherwise) : after(state, loop),
             loop->kind == PL_AST_FOR ? PL_EDGE_LOOP_END : PL_EDGE_NORMAL);
    if (otherwise)
        add_normal_edge(state, after(state, otherwise), after(state, loop));
}

static void connect_switch(const builder *state, pl_cfg_point *at, const pl_ast *node) {
    const pl_ast *body = pl_body_of(node);
    bool has_default = false;
    /* Python tries each case in turn, and C jumps to a label. */
    PL_EACH_IN_ROLE (clause, node, PL_ITS_CLAUSE) {
        add_normal_edge(state, through(state, at, clause), after(state, node));
        at = point(state, clause, PL_CFG_AT);
    }
    if (body) {
        PL_EACH_OF_KIND (label, body, PL_AST_LABEL) {
            if (!pl_word_among(label->text, "case default") ||
                pl_ast_enclosing(label, PL_AST_SWITCH) != node)
                continue;
            add_normal_edge(state, at, before(state, label));
            has_default |= *label->text == 'd';
        }
        add_normal_edge(state, after(state, body), after(state, node));
    }
    if (!has_default)
        add_normal_edge(state, at, after(state, node));
}

static void connect_try(const builder *state, pl_cfg_point *at, const pl_ast *node) {
    const pl_ast *cleanup = pl_ast_child(node, PL_ITS_FINALLY);
    pl_cfg_point *end = cleanup ? before(state, cleanup) : after(state, node);
    add_normal_edge(
        state,
        through(state, through(state, at, pl_body_of(node)), pl_ast_child(node, PL_ITS_ELSE)), end);
    PL_EACH_IN_ROLE (handler, node, PL_ITS_CLAUSE)
        add_normal_edge(state, after(state, handler), end);
    if (!cleanup)
        return;
    /* Control may have come into the `finally` by a jump or an exception, which then goes on. */
    add_normal_edge(state, after(state, cleanup), after(state, node));
    static const pl_ast_kind jumps[] = {PL_AST_RETURN, PL_AST_BREAK, PL_AST_CONTINUE};
    for (size_t i = 0; i < PL_COUNT(jumps); i++)
        if (pl_ast_find(node, jumps[i]))
            add_jump(state, after(state, cleanup), node, jumps[i], PL_EDGE_EXCEPTION);
    add_exceptions(state, after(state, cleanup), node);
}

static void connect_statement(const builder *state, const pl_ast *node) {
    pl_cfg_point *at = point(state, node, PL_CFG_AT), *end = after(state, node);
    const pl_ast *body = pl_ast_child(node, PL_ITS_BODY);
    const pl_ast *init = node->kind == PL_AST_FUNCTION ? NULL : pl_ast_child(node, PL_ITS_INIT);
    add_normal_edge(state, through(state, before(state, node), init),
                    body && pl_ast_matches(node, PL_AST_WHILE, "do") ? before(state, body) : at);
    if (node->kind != PL_AST_BLOCK)
        add_exceptions(state, at, node);
    if (node->flags & PL_MAYBE_COMPILED)
        add_normal_edge(state, before(state, node), end);
    if (!node->tree->python && node->kind != PL_AST_MACRO)
        PL_EACH_OWN_NODE (own, node)
            add_hidden_jumps(state, at, own, 0);
    switch (node->kind) {
    case PL_AST_FILE:
    case PL_AST_BLOCK:
        PL_EACH_CHILD (item, node)
            at = through(state, at, item);
        add_normal_edge(state, at, end);
        break;
    case PL_AST_IF:
        add_normal_edge(state, through(state, at, body), end);
        add_normal_edge(state, through(state, at, pl_ast_child(node, PL_ITS_ELSE)), end);
        break;
    case PL_AST_FOR:
    case PL_AST_WHILE:
        connect_loop(state, at, node);
        break;
    case PL_AST_SWITCH:
        connect_switch(state, at, node);
        break;
    case PL_AST_TRY:
        connect_try(state, at, node);
        break;
    case PL_AST_WITH:
        add_normal_edge(state, through(state, at, body), end);
        /* In `with a, b:`, entering b may raise an exception that a swallows, which skips the body.
         * And leaving either may raise, after the body has ended. */
        if (pl_ast_count(node, PL_ITS_ITEM) > 1 && may_swallow_exceptions(state->project, node))
            add_edge(state, at, end, PL_EDGE_EXCEPTION);
        add_exceptions(state, after(state, body), node);
        break;
    case PL_AST_RETURN:
    case PL_AST_RAISE: /* If nothing catches it, it ends the function as a return does. */
    case PL_AST_BREAK:
    case PL_AST_CONTINUE:
        add_jump(state, at, node, node->kind, PL_EDGE_NORMAL);
        break;
    case PL_AST_GOTO:
        add_goto(state, at, node->text, PL_EDGE_NORMAL);
        break;
    default:
        add_normal_edge(state, through(state, at, body && !pl_is_function_body(body) ? body : NULL),
                        end);
    }
}

static const pl_cfg *build(const pl_project *project, const pl_tree *tree) {
    pl_cfg *cfg = pl_arena_new(project->arena, pl_cfg, 1);
    cfg->first_point = pl_arena_new(project->arena, uint32_t, tree->node_count);
    PL_EACH_NODE (node, tree->nodes) {
        cfg->first_point[node->index] = cfg->count;
        cfg->count += pl_has_points(node) ? PL_CFG_SIDES : 0;
    }
    cfg->points = pl_arena_new(project->arena, pl_cfg_point, cfg->count);
    PL_EACH_NODE (node, tree->nodes) {
        for (pl_cfg_side side = 0; side < PL_CFG_SIDES && pl_has_points(node); side++) {
            uint32_t number = cfg->first_point[node->index] + side;
            cfg->points[number] = (pl_cfg_point){node, side, number, cfg, NULL, NULL};
        }
    }
    builder state = {.project = project, .cfg = cfg};
    PL_EACH_OF_KIND (label, tree->nodes, PL_AST_LABEL)
        if (!pl_word_among(label->text, "case default"))
            pl_push(&state.labels, label);
    PL_EACH_NODE (node, tree->nodes)
        if (pl_has_points(node))
            connect_statement(&state, node);
    pl_array_free(&state.labels);
    return cfg;
}

const pl_cfg_point *pl_cfg_point_at(const pl_project *project, const pl_ast *node,
                                    pl_cfg_side side) {
    pl_file *file = pl_file_of(project, node);
    if (!file->cfg)
        file->cfg = build(project, file->tree);
    return &file->cfg->points[file->cfg->first_point[pl_statement_of(node)->index] + side];
}

const pl_cfg_point *pl_cfg_entry(const pl_project *project, const pl_ast *function) {
    return pl_cfg_point_at(project, pl_body_of(function), PL_CFG_BEFORE);
}

const pl_cfg_point *pl_cfg_exit(const pl_project *project, const pl_ast *function) {
    return pl_cfg_point_at(project, pl_body_of(function), PL_CFG_AFTER);
}

static bool search(const pl_cfg_point *from, const pl_cfg_point *to, const pl_cfg_point *avoiding,
                   bool takes_exceptions) {
    bool *seen = pl_allocate(from->cfg->count), reached = false;
    PL_ARRAY(const pl_cfg_point *) pending = {0};
    if (from != avoiding)
        pl_push(&pending, from);
    while (pending.count && !reached) {
        const pl_cfg_point *next = pending.items[--pending.count];
        PL_EACH_EDGE_OUT (edge, next) {
            if (seen[edge->to->number] || (edge->kind == PL_EDGE_EXCEPTION && !takes_exceptions))
                continue;
            seen[edge->to->number] = true;
            reached |= edge->to == to;
            if (edge->to != avoiding)
                pl_push(&pending, edge->to);
        }
    }
    pl_array_free(&pending);
    pl_free(seen, 0);
    return reached;
}

bool pl_cfg_reaches(const pl_cfg_point *from, const pl_cfg_point *to,
                    const pl_cfg_point *avoiding) {
    return search(from, to, avoiding, false);
}

bool pl_cfg_may_follow(const pl_cfg_point *from, const pl_cfg_point *to,
                       const pl_cfg_point *avoiding) {
    return search(from, to, avoiding, true);
}
