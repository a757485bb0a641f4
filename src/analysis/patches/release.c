/* Patches that release a buffer earlier. The program's own release is best, as
 * `CHECK(cudaFree(a));` keeps its checks and `drop(&a);` its bookkeeping, so that line is moved
 * where it can be. Otherwise the API's call is written, or the line that releases a like buffer is
 * copied. */
#include "analysis/patches/patcher.h"

#include "analysis/edits/old_releases.h"
#include "source/dataflow/calls.h"
#include "source/semantics/cfg.h"

/* ---- The old releases ---- */

static bool is_alone_in(const pl_ast *statement, const pl_ast *outer) {
    const pl_ast *body = pl_ast_child(outer, PL_ITS_BODY);
    return !pl_ast_child(outer, PL_ITS_ELSE) &&
           (body == statement || (body == statement->parent && body->first == body->last));
}

static const pl_ast *statement_around(const pl_ast *statement) {
    const pl_ast *outer = statement->parent;
    return outer->kind == PL_AST_BLOCK && outer->role == PL_ITS_BODY ? outer->parent : outer;
}

/* A release takes along an `if (a)` or a loop that is there for it alone. */
static const pl_ast *with_its_header(const pl_ast *statement, const pl_buffer_source *buffer) {
    const pl_ast *outer = statement_around(statement);
    const pl_ast *test = pl_ast_child(outer, PL_ITS_TEST);
    bool is_guard = outer->kind == PL_AST_IF && buffer->name && pl_find_same(test, buffer->name) &&
                    !pl_ast_find(test, PL_AST_CALL, PL_AST_ASSIGN);
    bool is_sweep = outer->kind == PL_AST_FOR ||
                    (pl_ast_matches(outer, PL_AST_WHILE, "for") &&
                     pl_ast_is(pl_ast_child(outer, PL_ITS_INIT), PL_AST_DECLARATION));
    return (is_guard || is_sweep) && outer->flags & PL_IS_STATEMENT && is_alone_in(statement, outer)
               ? with_its_header(outer, buffer)
               : statement;
}

/* Whether the calls that release some objects release any other, as a loop over an array may. */
static bool releases_others(const pl_patcher *patcher, const pl_node *release,
                            const pl_indexes *objects) {
    const pl_heap *heap = patcher->heap;
    /* The calls of `release(a); release(b);` have one stack, but there the name has told which. */
    if (release->lines->first != release->lines->last)
        return false;
    pl_map own = {0}, leaves = {0};
    PL_EACH (index, objects) {
        uint32_t event = heap->objects.items[*index].released;
        pl_map_put(&own, *index, 1);
        if (event != PL_NONE && pl_node_holds(release, pl_leaf_of(patcher->contexts, event)))
            pl_map_put(&leaves, (uintptr_t)pl_leaf_of(patcher->contexts, event), 1);
    }
    bool has_others = false;
    PL_EACH (object, &heap->objects)
        has_others |=
            object->released != PL_NONE &&
            pl_map_get(&leaves, (uintptr_t)pl_leaf_of(patcher->contexts, object->released)) &&
            !pl_map_get(&own, pl_object_index(patcher->contexts, object));
    pl_map_free(&own);
    pl_map_free(&leaves);
    return has_others;
}

/* The one call of an API's own release within a statement, or NULL. */
static const pl_ast *api_release_in(const pl_ast *statement) {
    const pl_ast *found = NULL;
    PL_EACH_OF_KIND (call, statement, PL_AST_CALL) {
        if (!pl_device_calls_by_releaser(pl_called_name(call)))
            continue;
        if (found)
            return NULL;
        found = call;
    }
    return found;
}

/* Whether it is only a call, perhaps under headers of its own, and so sets no status. */
static bool is_bare_call(const pl_ast *statement) {
    const pl_ast *body = pl_ast_child(statement, PL_ITS_BODY);
    if (body)
        return pl_ast_is(statement, PL_AST_IF, PL_AST_FOR, PL_AST_WHILE) &&
               !pl_ast_find(pl_ast_child(statement, PL_ITS_TEST), PL_AST_CALL) &&
               !pl_ast_child(statement, PL_ITS_ELSE) &&
               (body->kind != PL_AST_BLOCK || (body->first && body->first == body->last)) &&
               is_bare_call(body->kind == PL_AST_BLOCK ? body->first : body);
    return statement->kind == PL_AST_EXPRESSION && statement->first->kind == PL_AST_CALL &&
           !pl_ast_find(statement, PL_AST_ASSIGN);
}

/* A helper such as `clean_up()`, which is not given the buffer, has other work too. So the line to
 * change is then the one within it. */
static const pl_ast *releasing_statement(const pl_patcher *patcher, const pl_buffer_source *buffer,
                                         const pl_node *release, const pl_indexes *objects) {
    const pl_ast *statement = pl_statement_about(release, buffer->name);
    const pl_ast *root = pl_path_root(buffer->name);
    if (!statement || (root && pl_find_same(statement, root)))
        return statement;
    PL_EACH (index, objects) {
        uint32_t event = patcher->heap->objects.items[*index].released;
        const pl_node *inner =
            event == PL_NONE ? NULL : pl_leaf_of(patcher->contexts, event)->parent;
        if (inner && inner != release && pl_node_holds(release, inner))
            return pl_count_other_contexts(patcher->contexts, inner) <=
                           PL_MAX(patcher->edit->bindings.count, 1)
                       ? pl_statement_about(inner, buffer->name)
                       : NULL;
    }
    return statement;
}

/* Whether a statement calls a helper that always prints, as one that logs each release does. */
static bool always_prints(const pl_patcher *patcher, const pl_ast *statement) {
    pl_asts helpers = {0};
    PL_EACH_OF_KIND (call, statement, PL_AST_CALL)
        pl_find_functions(patcher->project, call->first, &helpers);
    bool prints = false;
    PL_EACH (helper, &helpers) {
        const pl_ast *body = pl_ast_child(*helper, PL_ITS_BODY);
        for (const pl_ast *line = body ? body->first : NULL; line; line = line->next)
            prints |= line->kind == PL_AST_EXPRESSION && pl_is_output_call(line->first);
    }
    pl_array_free(&helpers);
    return prints;
}

static bool find_old_releases(const pl_patcher *patcher, const pl_buffer_source *buffer,
                              const pl_indexes *objects, pl_asts *statements) {
    pl_statements releases = {0};
    pl_old_releases(patcher->contexts, objects, &releases);
    bool is_found = true;
    PL_EACH (release, &releases) {
        const pl_ast *statement = releasing_statement(patcher, buffer, *release, objects);
        if (statement && !always_prints(patcher, statement) &&
            !releases_others(patcher, *release, objects))
            pl_asts_include(statements, with_its_header(statement, buffer));
        else
            is_found = pl_fail(patcher->why, "line %u, which releases it now, has other work too",
                               (*release)->first_line);
    }
    pl_array_free(&releases);
    return is_found;
}

/* Later lines may read the status of `err = clReleaseMemObject(a);`, so that becomes a success. */
static bool remove_release(const pl_patcher *patcher, const pl_ast *statement) {
    const pl_ast *call = api_release_in(statement);
    if (is_bare_call(statement))
        pl_patch_remove(patcher->patch, statement);
    else if (call)
        pl_patch_replace(patcher->patch, call,
                         pl_device_calls_by_releaser(pl_called_name(call))->success);
    else
        return pl_fail(patcher->why, "line %u, which releases it now, has other work too",
                       statement->line);
    return true;
}

bool pl_remove_old_releases(const pl_patcher *patcher, const pl_buffer_source *buffer,
                            const pl_indexes *objects) {
    pl_asts old = {0};
    bool is_removed = find_old_releases(patcher, buffer, objects, &old);
    PL_EACH (statement, &old)
        is_removed = is_removed && remove_release(patcher, *statement);
    pl_array_free(&old);
    return is_removed;
}

/* ---- The new release ---- */

/* The loop that fills `all[i]` with buffers, if the anchor lies outside it. Otherwise NULL. */
static const pl_ast *filling_loop(const pl_buffer_source *buffer, pl_anchor anchor) {
    const pl_ast *loop =
        pl_ast_find(buffer->name, PL_AST_INDEX) ? pl_loop_around(buffer->name) : NULL;
    return loop && (loop == anchor.statement || !pl_ast_within(anchor.statement, loop)) ? loop
                                                                                        : NULL;
}

static bool is_list(const pl_buffer_source *buffer) {
    return pl_ast_is(pl_value_given(buffer->name), PL_AST_COMPREHENSION);
}

static bool can_move(const pl_patcher *patcher, const pl_buffer_source *buffer, const pl_ast *old,
                     pl_anchor anchor) {
    bool is_loop = pl_ast_find(old, PL_AST_FOR, PL_AST_WHILE);
    const pl_ast *name = is_loop ? pl_path_root(buffer->name) : buffer->name;
    /* A Python loop would rebind its variable at the new place. */
    return old->tree == anchor.statement->tree && is_bare_call(old) && pl_find_same(old, name) &&
           is_loop == (filling_loop(buffer, anchor) != NULL) && !(is_loop && old->tree->python) &&
           !pl_ast_within(anchor.statement, old) && pl_means_the_same_at(patcher, old, anchor) &&
           pl_keeps_its_value(patcher, old, name);
}

/* For a buffer that is never released, and is wrapped in a type of the program's own: the line that
 * releases another which the same helper made, with the names exchanged. */
static const char *copy_like_release(const pl_patcher *patcher, const pl_buffer_source *buffer,
                                     pl_anchor anchor) {
    const pl_ast *type = pl_declared_type(pl_declarator_of(patcher, buffer->name));
    const char *code = NULL;
    PL_EACH (group, &patcher->contexts->groups) {
        pl_buffer_source other;
        pl_asts old = {0};
        if (!code && type && (*group)->name && pl_find_buffer(patcher, *group, &other) &&
            other.name && other.name->kind == buffer->name->kind &&
            pl_same_syntax(type, pl_declared_type(pl_declarator_of(patcher, other.name))) &&
            find_old_releases(patcher, &other, &(*group)->objects, &old) && old.count) {
            const pl_ast *line = old.items[0], *name = pl_find_same(line, other.name);
            const pl_ast *call = line->kind == PL_AST_EXPRESSION ? line->first : NULL;
            const char *text = line->tree->text;
            if (name && is_bare_call(line) && pl_ast_count(call, PL_ITS_ARGUMENT) == 1 &&
                pl_means_the_same_at(patcher, call->first, anchor) &&
                call->first->kind == PL_AST_NAME)
                code =
                    PL_CODE_FOR(patcher, "%.*s@%.*s", (int)(name->start - line->start),
                                text + line->start, (int)(line->end - name->end), text + name->end);
        }
        pl_array_free(&old);
    }
    return code;
}

static const char *unused_name(const pl_patcher *patcher, pl_anchor anchor, const char *name) {
    name = pl_intern(patcher->arena, name);
    return pl_var_at(patcher->project, anchor.statement, name)
               ? unused_name(patcher, anchor, PL_CODE_FOR(patcher, "%s_", name))
               : name;
}

/* Releases what a loop has made, under that loop's own header. */
static const char *release_in_loop(const pl_patcher *patcher, const pl_ast *loop,
                                   const char *release, pl_anchor anchor) {
    const pl_ast *body = pl_ast_child(loop, PL_ITS_BODY), *last = body->previous;
    bool is_counted = loop->tree->python
                          ? pl_is_call_to(pl_ast_child(loop, PL_ITS_VALUE), "range")
                          : pl_ast_is(pl_ast_child(loop, PL_ITS_INIT), PL_AST_DECLARATION) &&
                                pl_ast_child(loop, PL_ITS_STEP);
    if (!is_counted || pl_ast_find(body, PL_AST_BREAK, PL_AST_CONTINUE))
        return NULL;
    const pl_ast *counter = pl_ast_find(loop->first, PL_AST_DECLARATOR);
    counter = counter ? counter->first : loop->first;
    const pl_ast *bound = pl_ast_child(loop, loop->tree->python ? PL_ITS_VALUE : PL_ITS_TEST);
    if (!bound || !pl_keeps_its_value(patcher, bound, counter) ||
        pl_function_of(loop) != pl_function_of(anchor.statement) ||
        !pl_ast_within(anchor.statement, loop->parent))
        return NULL;
    /* Python's counter outlives its loop, and must not be one that a loop at the anchor is using.
     */
    PL_EACH_ANCESTOR (outer, anchor.statement)
        if (loop->tree->python && outer->kind == PL_AST_FOR && pl_find_same(outer->first, counter))
            return NULL;
    return PL_CODE_FOR(patcher, "%.*s%s\n    %s", (int)(last->end - loop->start),
                       loop->tree->text + loop->start, loop->tree->python ? ":" : ")", release);
}

static const char *new_release(const pl_patcher *patcher, const pl_buffer_source *buffer,
                               const char *code, pl_anchor anchor) {
    const pl_ast *name = buffer->name, *loop = filling_loop(buffer, anchor);
    if (!pl_means_the_same_at(patcher, loop ? pl_path_root(name) : name, anchor))
        return NULL;
    if (loop)
        return strchr(code, '\n')
                   ? NULL
                   : release_in_loop(patcher, loop, pl_fill_in(patcher->arena, code, name), anchor);
    if (is_list(buffer)) {
        const char *item = unused_name(patcher, anchor, "buffer");
        return PL_CODE_FOR(patcher, "for %s in %s:\n    %s%s", item, pl_code_of(name), item,
                           code + 1);
    }
    if (name->kind != PL_AST_TUPLE)
        return pl_fill_in(patcher->arena, code, name);
    const char *all = "";
    PL_EACH_CHILD (item, name)
        all = PL_CODE_FOR(patcher, "%s%s%s", all, *all ? "\n" : "",
                          pl_fill_in(patcher->arena, code, item));
    return all;
}

/* `code` may be NULL, for that of the buffer's kind. */
static bool write_release(const pl_patcher *patcher, const pl_buffer_source *buffer,
                          const char *code, pl_anchor anchor) {
    if (!code)
        code = buffer->kind ? buffer->kind->release : copy_like_release(patcher, buffer, anchor);
    if (!code)
        return pl_fail(patcher->why, "the source does not show how to release %s",
                       buffer->group->name);
    if (strstr(code, " = ") && pl_is_const(patcher, buffer->name))
        return pl_fail(patcher->why, "%s is const", buffer->group->name);
    code = new_release(patcher, buffer, code, anchor);
    if (!code)
        return pl_fail(patcher->why, "%s has another meaning at line %u, or none",
                       buffer->group->name, anchor.statement->last_line);
    pl_patch_insert(patcher->patch, anchor.placement, anchor.statement, code);
    return true;
}

/* The statement of a destructor that releases the objects, unless their owner is a library's. */
static const pl_node *own_destructor(const pl_patcher *patcher, const pl_buffer_source *buffer,
                                     const pl_indexes *objects) {
    if (buffer->name->tree->python ||
        (buffer->kind && buffer->kind->release && *buffer->kind->release == '@'))
        return NULL;
    PL_EACH (index, objects) {
        const pl_object *object = &patcher->heap->objects.items[*index];
        if (object->released != PL_NONE && !pl_is_released_by_hand(patcher->contexts, object))
            return pl_leaf_of(patcher->contexts, object->released)->parent;
    }
    return NULL;
}

/* The destructor will still run. So `struct Owner { float *data; ~Owner() { cudaFree(data); } }`
 * has its member released and cleared, if that is public and the destructor then does no harm. */
static const char *release_of_member(const pl_patcher *patcher, const pl_buffer_source *buffer,
                                     const pl_node *destructor) {
    const pl_ast *statement = pl_statement_about(destructor, NULL);
    const pl_ast *call = statement ? api_release_in(statement) : NULL;
    const pl_ast *member = pl_call_argument(call, 0, NULL);
    const pl_ast *class = pl_ast_enclosing(call, PL_AST_CLASS);
    const pl_ast *owner = pl_declarator_of(patcher, buffer->name);
    if (!class || !pl_ast_is(member, PL_AST_NAME) || !pl_declared_type(owner) ||
        owner->flags & PL_POINTER || pl_type_name(pl_declared_type(owner), false) != class->text ||
        pl_ast_scope(pl_declarator_of(patcher, member)) != class || pl_is_const(patcher, member))
        return NULL;
    const char *text = pl_ast_source(class);
    const pl_device_calls *kind = pl_device_calls_by_releaser(pl_called_name(call));
    const pl_ast *guard = pl_ast_child(pl_ast_enclosing(call, PL_AST_IF), PL_ITS_TEST);
    if (!pl_starts_with(text, "struct") || strstr(text, "private") || strstr(text, "protected") ||
        !kind->release || !(kind->ignores_null || (guard && pl_same_syntax(guard, member))))
        return NULL;
    return PL_CODE_FOR(patcher, "%s(@.%s);\n@.%s = {};", pl_called_name(call), member->text,
                       member->text);
}

bool pl_release_at(const pl_patcher *patcher, const pl_buffer_source *buffer,
                   const pl_indexes *objects, pl_anchor anchor) {
    if (!buffer->name)
        return pl_fail(patcher->why, "the object has no name to release it by");
    const pl_node *destructor = own_destructor(patcher, buffer, objects);
    const char *code = destructor ? release_of_member(patcher, buffer, destructor) : NULL;
    if (destructor && !code)
        return pl_fail(patcher->why, "a destructor releases %s, and would do so again",
                       buffer->group->name);
    pl_claim(patcher, buffer->group, PL_RELEASE);
    pl_asts old = {0};
    bool is_done = find_old_releases(patcher, buffer, objects, &old);
    const pl_ast *moved = NULL;
    PL_EACH (statement, &old) {
        if (is_done && !moved && can_move(patcher, buffer, *statement, anchor))
            pl_patch_move(patcher->patch, moved = *statement, anchor.placement, anchor.statement);
        else
            is_done = is_done && remove_release(patcher, *statement);
    }
    pl_array_free(&old);
    return is_done && (moved || write_release(patcher, buffer, code, anchor));
}

bool pl_patch_release(const pl_patcher *patcher) {
    const pl_edit *edit = patcher->edit;
    pl_buffer_source buffer;
    pl_anchor anchor;
    if (patcher->change->is_renamed)
        return pl_fail(patcher->why, "its name may mean another object by then");
    return pl_anchor_at(patcher, patcher->change->insertion, &anchor) &&
           pl_find_buffer(patcher, edit->group, &buffer) &&
           (!patcher->waits || pl_wait_at(patcher, &edit->effects.queues, anchor)) &&
           pl_release_at(patcher, &buffer, &edit->objects, anchor);
}
