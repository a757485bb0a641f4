#include "source/semantics/liveness.h"

unsigned pl_use_by(const pl_ast *name) {
    bool is_sure = !pl_is_conditional(name);
    if (name->flags & PL_DELETED)
        return PL_VAR_READ | PL_VAR_UNBOUND;
    unsigned uses = name->flags & PL_LOADED ? PL_VAR_READ | (is_sure ? PL_VAR_SURELY_READ : 0) : 0;
    if (!(name->flags & PL_STORED))
        return uses;
    const pl_ast *binder = name->parent; /* An ASSIGN, a FOR, an ALIAS, a PARAMETER and so on. */
    while (pl_ast_is(binder, PL_AST_TUPLE, PL_AST_LIST, PL_AST_STARRED))
        binder = binder->parent;
    if (binder->kind == PL_AST_HANDLER && name->tree->python)
        return PL_VAR_STORED | PL_VAR_UNBOUND;
    bool replaces = is_sure && !uses && !pl_ast_matches(binder, PL_AST_ASSIGN, ": :=");
    return uses | PL_VAR_STORED | (replaces ? PL_VAR_REPLACED : 0);
}

unsigned pl_uses_in(const pl_project *project, const pl_ast *statement, const pl_var *var) {
    unsigned uses = 0;
    PL_EACH_OWN_NODE (node, statement)
        if (var && node->text == var->name && pl_var_of(project, node) == var)
            uses |= pl_use_by(node);
    return uses;
}

typedef struct {
    uint8_t uses;    /* At a statement's own point: its pl_var_use. */
    bool is_live;    /* Some path from here reads the variable before it replaces its value. */
    bool is_unbound; /* On some path to here, it has no value. */
} point_facts;

typedef struct {
    const pl_project *project;
    const pl_var *var;
    point_facts *at; /* By the number of a point. */
    PL_ARRAY(const pl_cfg_point *) pending;
} dataflow;

static bool replaces_along(const dataflow *flow, const pl_cfg_edge *edge) {
    return edge->kind == PL_EDGE_NORMAL && flow->at[edge->from->number].uses & PL_VAR_REPLACED;
}

static void mark(dataflow *flow, const pl_cfg_point *point, bool *fact) {
    if (!*fact)
        pl_push(&flow->pending, point);
    *fact = true;
}

/* Goes backwards from each read, until a statement replaces the value. */
static void find_live_points(dataflow *flow) {
    PL_EACH (mention, &flow->var->mentions) {
        const pl_cfg_point *point = pl_cfg_point_at(flow->project, *mention, PL_CFG_AT);
        if (flow->at[point->number].uses & PL_VAR_READ)
            mark(flow, point, &flow->at[point->number].is_live);
    }
    while (flow->pending.count) {
        const pl_cfg_point *point = flow->pending.items[--flow->pending.count];
        PL_EACH_EDGE_IN (edge, point)
            if (!replaces_along(flow, edge))
                mark(flow, edge->from, &flow->at[edge->from->number].is_live);
    }
}

/* Goes forwards from the scope's start and from each `del`, until a statement binds the variable or
 * proves that it is bound: after `f(x)` has returned, x has a value. */
static void find_unbound_points(dataflow *flow) {
    const pl_cfg_point *entry = pl_cfg_entry(flow->project, flow->var->scope);
    if (!flow->var->parameter)
        mark(flow, entry, &flow->at[entry->number].is_unbound);
    PL_EACH (mention, &flow->var->mentions) {
        if (!((*mention)->flags & PL_DELETED))
            continue;
        PL_EACH_EDGE_OUT (edge, pl_cfg_point_at(flow->project, *mention, PL_CFG_AT))
            mark(flow, edge->to, &flow->at[edge->to->number].is_unbound);
    }
    while (flow->pending.count) {
        const pl_cfg_point *point = flow->pending.items[--flow->pending.count];
        bool proves = flow->at[point->number].uses & PL_VAR_SURELY_READ;
        PL_EACH_EDGE_OUT (edge, point)
            if (!replaces_along(flow, edge) && !(proves && edge->kind != PL_EDGE_EXCEPTION))
                mark(flow, edge->to, &flow->at[edge->to->number].is_unbound);
    }
}

static bool is_used_between(const dataflow *flow, const pl_ast *first, const pl_ast *last) {
    const pl_cfg_point *point = pl_cfg_point_at(flow->project, first, PL_CFG_AT);
    for (; point < point->cfg->points + point->cfg->count - PL_CFG_SIDES &&
           point[PL_CFG_SIDES].statement < last->limit;
         point += PL_CFG_SIDES)
        if (flow->at[point->number].uses)
            return true;
    return flow->at[point->number].uses;
}

static void add_last_uses(const dataflow *flow, const pl_ast *block, pl_asts *statements);

static void add_last_uses_within(const dataflow *flow, const pl_ast *statement,
                                 pl_asts *statements) {
    PL_EACH_CHILD (part, statement) {
        if (part->kind == PL_AST_BLOCK)
            add_last_uses(flow, part, statements);
        else if (pl_is_statement(part))
            add_last_uses_within(flow, part, statements);
    }
}

/* A compound statement that needs the value from before it is taken whole:
 *
 *     x = make()
 *     if rare:
 *         use(x)     # `del x` goes after the `if`, and not here.
 *
 * Any other is searched inside, since there the variable both gets its value and loses it. So no
 * path passes two of the results without binding the variable in between. */
static void add_last_uses(const dataflow *flow, const pl_ast *block, pl_asts *statements) {
    for (const pl_ast *first = block->first, *last; first; first = last->next) {
        last = pl_last_on_line(first);
        if (!is_used_between(flow, first, last))
            continue;
        const pl_cfg_point *start = pl_cfg_point_at(flow->project, first, PL_CFG_BEFORE);
        const pl_cfg_point *end = pl_cfg_point_at(flow->project, last, PL_CFG_AFTER);
        bool is_definition = pl_ast_is(first, PL_AST_FUNCTION, PL_AST_CLASS);
        bool is_whole =
            is_definition || !pl_ast_find(first, PL_AST_BLOCK) || flow->at[start->number].is_live;
        if (is_whole && !pl_is_inline_body(first) && !flow->at[end->number].is_live &&
            !flow->at[end->number].is_unbound && pl_cfg_reaches(start, end, NULL))
            pl_push(statements, last);
        else if (!is_definition)
            add_last_uses_within(flow, first, statements);
    }
}

static void find_last(const pl_project *project, const pl_var *var, const pl_asts *ignored,
                      bool must_be_bound, pl_asts *statements) {
    if (!pl_ast_is(var->scope, PL_AST_FUNCTION, PL_AST_FILE))
        return;
    dataflow flow = {.project = project, .var = var};
    flow.at = pl_allocate(pl_cfg_entry(project, var->scope)->cfg->count * sizeof *flow.at);
    bool names_exception = false; /* Python deletes such a name itself, as its handler is left. */
    PL_EACH (mention, &var->mentions) {
        const pl_cfg_point *point = pl_cfg_point_at(project, *mention, PL_CFG_AT);
        names_exception |= pl_ast_parent_if(*mention, PL_AST_HANDLER, PL_ITS_TARGET) != NULL;
        if (pl_function_of(point->statement) == var->scope &&
            (must_be_bound || !((*mention)->flags & PL_DELETED)) &&
            !(ignored && pl_asts_have(ignored, point->statement)))
            flow.at[point->number].uses |= (uint8_t)pl_use_by(*mention);
    }
    find_live_points(&flow);
    if (must_be_bound)
        find_unbound_points(&flow);
    if (!names_exception)
        add_last_uses(&flow, pl_body_of(var->scope), statements);
    pl_array_free(&flow.pending);
    pl_free(flow.at, 0);
}

void pl_find_last_uses(const pl_project *project, const pl_var *var, const pl_asts *ignored,
                       pl_asts *statements) {
    find_last(project, var, ignored, true, statements);
}

void pl_find_last_reads(const pl_project *project, const pl_var *var, pl_asts *statements) {
    find_last(project, var, NULL, false, statements);
}

bool pl_is_live_after(const pl_project *project, const pl_var *var, const pl_ast *statement) {
    const pl_cfg_point *own = pl_cfg_point_at(project, statement, PL_CFG_AT);
    dataflow flow = {project, var, .at = pl_allocate(own->cfg->count * sizeof *flow.at)};
    size_t reads = 0;
    PL_EACH (mention, &var->mentions) {
        const pl_cfg_point *point = pl_cfg_point_at(project, *mention, PL_CFG_AT);
        unsigned uses = (*mention)->flags & PL_DELETED ? PL_VAR_REPLACED : pl_use_by(*mention);
        flow.at[point->number].uses |= (uint8_t)uses;
        if (point == own && uses & PL_VAR_READ)
            reads += 1 + pl_is_conditional(*mention);
    }
    find_live_points(&flow);
    bool is_read = reads > 1;
    PL_EACH_EDGE_OUT (edge, own)
        is_read |= !replaces_along(&flow, edge) && flow.at[edge->to->number].is_live;
    pl_array_free(&flow.pending);
    pl_free(flow.at, 0);
    return is_read;
}
