/* Patches that take an allocation away from where it is: to make it later, or not at all. The lines
 * that initialise the buffer go with it. */
#include "analysis/patches/patcher.h"

#include "source/semantics/cfg.h"

/* ---- What goes ---- */

static bool is_set_by(const pl_patcher *patcher, const pl_ast *statement, const pl_var *var) {
    PL_EACH_OF_KIND (name, statement, PL_AST_NAME)
        if (pl_var_of(patcher->project, name) == var &&
            (name->flags & PL_STORED || name->parent->kind == PL_AST_ADDRESS))
            return true;
    return false;
}

static bool is_status(const pl_patcher *patcher, const pl_ast *name) {
    const pl_ast *declarator = pl_declarator_of(patcher, name);
    return declarator && !(declarator->flags & PL_POINTER) && pl_declared_type(declarator) &&
           pl_word_among(pl_type_name(pl_declared_type(declarator), false),
                         "int cl_int cudaError_t CUresult");
}

const pl_ast *pl_status_check_after(const pl_patcher *patcher, const pl_ast *statement) {
    const pl_ast *next = statement->parent->kind == PL_AST_BLOCK ? statement->next : NULL;
    if (!next || !pl_ast_is(next, PL_AST_EXPRESSION, PL_AST_IF) || next->tree->python ||
        pl_ast_child(next, PL_ITS_ELSE) || pl_ast_find(next, PL_AST_BREAK, PL_AST_CONTINUE))
        return NULL;
    bool reads_status = false;
    PL_EACH_OWN_NODE (name, next) {
        const pl_var *var = pl_var_of(patcher->project, name);
        if (!var || name->role == PL_ITS_CALLEE || !var->is_bound)
            continue;
        if (!is_status(patcher, name) || !is_set_by(patcher, statement, var) ||
            is_set_by(patcher, next, var))
            return NULL;
        reads_status = true;
    }
    return reads_status ? next : NULL;
}

static bool is_dropped(const pl_patch *patch, const pl_ast *statement) {
    PL_EACH (step, patch)
        if (step->kind == PL_PATCH_REMOVE && step->statement == statement)
            return true;
    return false;
}

static bool take(const pl_patcher *patcher, const pl_node *node, const pl_ast *statement,
                 pl_asts *taken) {
    if (!statement)
        return pl_fail(patcher->why, "line %u has other work too", node->first_line);
    if (is_dropped(patcher->earlier, statement))
        return true;
    const pl_ast *check = pl_status_check_after(patcher, statement);
    pl_asts_include(taken, statement);
    if (check)
        pl_asts_include(taken, check);
    return pl_keep_wait_of(patcher, node, statement);
}

/* Lists the allocation, and then the statements that go with it. */
static bool take_all(const pl_patcher *patcher, const pl_buffer_source *buffer, pl_asts *taken) {
    bool is_taken = take(patcher, buffer->group->named, buffer->statement, taken);
    PL_EACH (node, &patcher->change->moves)
        is_taken = is_taken && take(patcher, *node, pl_statement_about(*node, buffer->name), taken);
    return is_taken;
}

static bool lies_in_any(const pl_ast *node, const pl_asts *statements) {
    PL_EACH (statement, statements)
        if (pl_ast_within(node, *statement))
            return true;
    return false;
}

/* The first mention of a variable that stays where it is, or NULL. */
static const pl_ast *first_mention_left(const pl_patcher *patcher, const pl_ast *name,
                                        const pl_asts *taken) {
    PL_EACH (mention, &pl_var_of(patcher->project, name)->mentions)
        if (!lies_in_any(*mention, taken))
            return *mention;
    return NULL;
}

/* How a variable that has no buffer is written, or NULL if it must have one from the start. */
static const char *nothing_for(const pl_patcher *patcher, const pl_buffer_source *buffer) {
    if (buffer->name->tree->python)
        return "None";
    const pl_ast *declarator = pl_declarator_of(patcher, buffer->name);
    const pl_ast *type = pl_declared_type(declarator);
    if (!type || pl_is_const(patcher, buffer->name) ||
        strcmp(pl_type_name(type, false), "auto") == 0)
        return NULL;
    if (buffer->kind && buffer->kind->is_owner)
        return "{}";
    return declarator->flags & PL_POINTER || (buffer->kind && buffer->kind->retain) ? "NULL" : NULL;
}

/* Where the statement must stay, since it declares the name or makes other objects too, only the
 * buffer is taken out of it: `cl_mem a = make(), b = make();` gets `a = NULL`. */
static bool leave_empty(const pl_patcher *patcher, const pl_buffer_source *buffer) {
    const pl_ast *value = buffer->name ? pl_value_given(buffer->name) : NULL;
    const char *nothing = value ? nothing_for(patcher, buffer) : NULL;
    if (!nothing)
        return pl_fail(patcher->why, "its declaration at line %u must stay, and has no empty form",
                       buffer->statement->line);
    pl_patch_replace(patcher->patch, value, nothing);
    return true;
}

/* ---- Making it later ---- */

/* A declaration can move down its own block, past lines that neither mention it nor are labels. */
static bool can_move_whole(const pl_patcher *patcher, const pl_ast *statement, const pl_asts *taken,
                           pl_anchor anchor) {
    if (statement->kind != PL_AST_DECLARATION)
        return true;
    if (statement->parent != anchor.statement->parent || statement > anchor.statement ||
        pl_ast_is(anchor.statement->previous, PL_AST_LABEL))
        return false;
    PL_EACH_IN_ROLE (declarator, statement, PL_ITS_ITEM) {
        const pl_ast *left = first_mention_left(patcher, declarator->first, taken);
        if (left && left < anchor.statement)
            return false;
    }
    return true;
}

static bool can_go_to(const pl_patcher *patcher, const pl_ast *code, pl_anchor anchor) {
    return (code->tree == anchor.statement->tree && pl_means_the_same_at(patcher, code, anchor)) ||
           pl_fail(patcher->why, "the names of line %u mean other things at the new place",
                   code->line);
}

static bool move_allocation(const pl_patcher *patcher, const pl_buffer_source *buffer,
                            const pl_asts *taken, pl_anchor anchor) {
    if (!pl_changes_shared_line(patcher->edit) &&
        can_move_whole(patcher, buffer->statement, taken, anchor)) {
        pl_patch_move(patcher->patch, buffer->statement, anchor.placement, anchor.statement);
        return can_go_to(patcher, buffer->statement, anchor);
    }
    if (!leave_empty(patcher, buffer) || !can_go_to(patcher, buffer->name, anchor) ||
        !can_go_to(patcher, pl_value_given(buffer->name), anchor))
        return false;
    bool python = buffer->name->tree->python;
    if (python && pl_function_of(buffer->name) != pl_function_of(anchor.statement))
        return pl_fail(patcher->why, "it would move to another function");
    pl_patch_insert(patcher->patch, anchor.placement, anchor.statement,
                    PL_CODE_FOR(patcher, "%s = %s%s", pl_code_of(buffer->name),
                                pl_code_of(pl_value_given(buffer->name)), python ? "" : ";"));
    return true;
}

static bool move_other(const pl_patcher *patcher, const pl_ast *statement, const pl_asts *taken,
                       pl_anchor anchor) {
    if (!can_move_whole(patcher, statement, taken, anchor))
        return pl_fail(patcher->why, "line %u declares a name that other lines need",
                       statement->line);
    pl_patch_move(patcher->patch, statement, anchor.placement, anchor.statement);
    return can_go_to(patcher, statement, anchor);
}

bool pl_patch_make(const pl_patcher *patcher) {
    const pl_source_change *change = patcher->change;
    pl_buffer_source buffer;
    pl_anchor anchor;
    pl_asts taken = {0};
    bool is_done = pl_anchor_at(patcher, change->insertion, &anchor) &&
                   pl_find_buffer(patcher, patcher->edit->group, &buffer) &&
                   take_all(patcher, &buffer, &taken);
    PL_EACH (statement, &taken)
        is_done = is_done && (*statement == buffer.statement
                                  ? move_allocation(patcher, &buffer, &taken, anchor)
                                  : move_other(patcher, *statement, &taken, anchor));
    pl_array_free(&taken);
    pl_claim(patcher, patcher->edit->group, PL_MAKE);
    bool waits = patcher->waits && (change->must_wait || !change->wait_moves);
    return is_done && (!waits || pl_wait_at(patcher, &patcher->edit->effects.queues, anchor));
}

/* ---- Not making it ---- */

/* Whether a statement binds a name that lines outside some others still mention. */
static bool is_still_named(const pl_patcher *patcher, const pl_ast *statement,
                           const pl_asts *gone) {
    PL_EACH_OF_KIND (name, statement, PL_AST_NAME) {
        bool binds = name->tree->python
                         ? name->flags & PL_STORED
                         : pl_ast_parent_if(name, PL_AST_DECLARATOR, PL_ITS_TARGET) != NULL;
        if (binds && first_mention_left(patcher, name, gone))
            return true;
    }
    return false;
}

/* Once `cudaMalloc(&p, n)` has gone, a compiler would warn of `float *p;`. */
static void remove_unused_declaration(const pl_patcher *patcher, const pl_ast *name,
                                      pl_asts *gone) {
    const pl_ast *declarator =
        pl_ast_is(name, PL_AST_NAME) ? pl_declarator_of(patcher, name) : NULL;
    const pl_ast *statement = declarator ? declarator->parent : NULL;
    if (!statement || statement->kind != PL_AST_DECLARATION ||
        !(statement->flags & PL_IS_STATEMENT) || pl_ast_scope(statement)->kind != PL_AST_FUNCTION ||
        pl_asts_have(gone, statement) || pl_ast_count(statement, PL_ITS_ITEM) > 1 ||
        pl_ast_find(statement, PL_AST_CALL))
        return;
    pl_push(gone, statement);
    if (!first_mention_left(patcher, name, gone))
        pl_patch_remove(patcher->patch, statement);
}

/* Takes `, b = make()` out of `cl_mem a = make(), b = make();`. The first has no comma before it.
 */
static bool remove_declarator(const pl_patcher *patcher, const pl_ast *name, const pl_asts *gone) {
    const pl_ast *declarator = pl_ast_parent_if(name, PL_AST_DECLARATOR, PL_ITS_TARGET);
    if (!declarator || !pl_ast_is(declarator->previous, PL_AST_DECLARATOR) ||
        first_mention_left(patcher, name, gone))
        return false;
    pl_patch_replace_span(patcher->patch, name->tree, declarator->previous->end, declarator->end,
                          "");
    return true;
}

bool pl_patch_removal(const pl_patcher *patcher) {
    pl_buffer_source buffer;
    pl_asts taken = {0}, gone = {0};
    bool is_done = pl_find_buffer(patcher, patcher->edit->group, &buffer) &&
                   pl_remove_old_releases(patcher, &buffer, &patcher->edit->objects) &&
                   take_all(patcher, &buffer, &taken);
    PL_EACH (step, patcher->patch)
        if (step->kind == PL_PATCH_REMOVE)
            pl_push(&gone, step->statement);
    PL_EACH (statement, &taken)
        pl_push(&gone, *statement);
    PL_EACH (statement, &taken) {
        bool is_needed = is_still_named(patcher, *statement, &gone);
        if (*statement == buffer.statement && (is_needed || pl_changes_shared_line(patcher->edit)))
            is_done = is_done && (remove_declarator(patcher, buffer.name, &gone) ||
                                  leave_empty(patcher, &buffer));
        else if (is_needed)
            is_done = pl_fail(patcher->why, "line %u gives a name that other lines need",
                              (*statement)->line);
        else
            pl_patch_remove(patcher->patch, *statement);
    }
    if (is_done && !pl_changes_shared_line(patcher->edit))
        remove_unused_declaration(patcher, buffer.name, &gone);
    pl_array_free(&taken);
    pl_array_free(&gone);
    pl_claim(patcher, patcher->edit->group, PL_MAKE);
    pl_claim(patcher, patcher->edit->group, PL_RELEASE);
    return is_done;
}

/* ---- Not writing to it ---- */

/* `zeros(queue, n, dtype)` becomes `empty(queue, n, dtype)`. */
static bool make_uninitialised(const pl_patcher *patcher, const pl_buffer_source *buffer) {
    const pl_ast *call = buffer->name ? pl_value_given(buffer->name) : NULL;
    if (!call || buffer->group->made != buffer->group->named ||
        !pl_is_call_to(call, "zeros zeros_like") || call->first->kind != PL_AST_MEMBER)
        return pl_fail(patcher->why,
                       "the call that makes it has no known form that does not write");
    uint32_t start = call->first->end - (uint32_t)strlen(call->first->text);
    pl_patch_replace_span(patcher->patch, call->tree, start, start + (uint32_t)strlen("zeros"),
                          "empty");
    return true;
}

bool pl_patch_dropped_write(const pl_patcher *patcher) {
    const pl_node *write = patcher->change->insertion.statement;
    pl_buffer_source buffer;
    if (!pl_find_buffer(patcher, patcher->edit->group, &buffer))
        return false;
    if (pl_node_holds(write, buffer.group->made))
        return make_uninitialised(patcher, &buffer) &&
               pl_keep_wait_of(patcher, write, pl_ast_statement(buffer.name));
    const pl_ast *statement = pl_statement_about(write, buffer.name);
    pl_asts taken = {0};
    bool is_done = take(patcher, write, statement, &taken);
    PL_EACH (one, &taken) {
        if (!pl_ast_is(statement, PL_AST_EXPRESSION) ||
            (statement->tree->python && is_still_named(patcher, *one, &taken)))
            is_done = pl_fail(patcher->why, "line %u has other work too", statement->line);
        pl_patch_remove(patcher->patch, *one);
    }
    pl_array_free(&taken);
    return is_done;
}
