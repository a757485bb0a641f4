/* Proposes to clear an attribute or an entry that is dead, where its variable is still needed.
 *
 *     outputs = model(**batch)        outputs = model(**batch)
 *     outputs.loss.backward()    ->   outputs["logits"] = None
 *                                     outputs.loss.backward()
 *
 * Unlike `del`, that cannot fail where the field is missing. It is one to check if some code gets
 * the owner as a whole, as `pickle.dump(self, file)` does. */
#include "analysis/tensors/study.h"

#include "source/semantics/fields.h"

enum {
    DEEPEST_FIELD = 2, /* As in `self.outputs["logits"]`. */
    MOST_FIELDS = 256, /* Each takes a search through all of the source. */
};

/* One step of a holder's path. */
typedef struct {
    const pl_holder *holder;
    const pl_var *var;
    pl_access_path path; /* It ends with that step. */
    const char *name;
    const char *rest; /* The holder's text from that step on. */
} field;

static field field_at(pl_study *study, const pl_holder *holder, pl_access_path path, size_t step) {
    path.count = step + 1;
    return (field){holder, pl_source_var(study->project, holder->variable), path,
                   path.steps[step].name, holder->path + path.steps[step].start};
}

static bool is_candidate(const pl_hold *hold) {
    return hold->is_sole &&
           !(hold->holder->route & (PL_ROUTE_CLOSURE | PL_ROUTE_TRACEBACK | PL_ROUTE_CYCLE));
}

/* As from pl_field_path. NULL if a step has no name. */
static const char *owner_of(const pl_study *study, const field *of) {
    const char *owner = of->var->name;
    for (size_t i = 0; owner && i + 1 < of->path.count; i++)
        owner = of->path.steps[i].name
                    ? pl_intern_format(study->arena, "%s.%s", owner, of->path.steps[i].name)
                    : NULL;
    return owner;
}

/* After `self.previous = self.current`, the object is still held once the field has been cleared.
 */
static bool is_stored_elsewhere(const pl_project *project, const pl_ast *read) {
    const pl_ast *holder = pl_outermost_holder(project, read), *outer = holder->parent;
    return pl_ast_is(holder, PL_AST_LIST, PL_AST_DICT) || pl_is_storing_call(outer) ||
           (outer->kind == PL_AST_ASSIGN && pl_ast_is(outer->first, PL_AST_MEMBER, PL_AST_INDEX));
}

/* An entry can be set, since the search saw it in a dictionary. An attribute may be a frozen one,
 * unless the source sets it too. */
static bool can_be_cleared(const pl_study *study, const field *of, const char *owner) {
    bool can = of->path.steps[of->path.count - 1].is_entry;
    PL_EACH_PYTHON_NODE (node, study->project) {
        if (pl_field_name(node) != of->name || pl_field_path(node->first) != owner)
            continue;
        if (node->flags & PL_LOADED && is_stored_elsewhere(study->project, node))
            return false;
        can |= node->flags & PL_STORED && node->tree == of->var->scope->tree;
    }
    return can;
}

/* After `layer.weight = w`, no line of the user's reads the attribute, and yet `layer(x)` does. */
static bool is_users_own(const pl_study *study, const field *of) {
    pl_asts classes = {0};
    bool is_own =
        of->path.steps[0].is_entry || pl_has_own_object(study->project, of->var, &classes);
    pl_array_free(&classes);
    return is_own && (of->path.count == 1 || of->path.steps[1].is_entry);
}

/* The run saw a dictionary. What another line gives may be read-only, as `np.load(path)` is. */
static const pl_ast *unseen_origin(pl_study *study, const pl_var *var) {
    pl_asts origins = {0};
    if (var->parameter && var->scope->kind == PL_AST_FUNCTION)
        pl_find_references_to(study->project, var->scope, &origins);
    PL_EACH (mention, &var->mentions)
        pl_push(&origins, pl_exact_value(*mention));
    const pl_ast *found = NULL;
    PL_EACH (origin, &origins)
        if (!found && *origin && !pl_ast_is(*origin, PL_AST_DICT, PL_AST_CONSTANT) &&
            !pl_surely_ran(study, *origin))
            found = *origin;
    pl_array_free(&origins);
    return found;
}

static void propose(pl_study *study, pl_deletion *list, const field *of, const char *owner) {
    const char *text =
        pl_intern_bytes(study->arena, of->holder->path, of->path.steps[of->path.count - 1].end);
    pl_asts functions = {0}, places = {0};
    pl_push(&functions, of->var->scope);
    PL_EACH (mention, &of->var->mentions)
        if (pl_field_name((*mention)->parent) == of->path.steps[0].name &&
            pl_function_of(*mention)->kind == PL_AST_FUNCTION)
            pl_asts_include(&functions, pl_function_of(*mention));
    PL_EACH (function, &functions)
        pl_find_last_field_uses(study->project, *function, owner, of->name, &places);
    const pl_ast *origin = of->path.steps[0].is_entry ? unseen_origin(study, of->var) : NULL;
    PL_EACH (statement, &places) {
        pl_edit *edit = pl_add_deletion(study, &list, *statement, text,
                                        pl_intern_format(study->arena, "%s = None", text));
        if (origin)
            pl_doubt_line(study, edit, origin,
                          "which may give an object whose entries cannot be set");
    }
    pl_array_free(&functions);
    pl_array_free(&places);
}

/* Returns the first of a list, or NULL. */
static pl_deletion *deletions_of(pl_study *study, const field *of) {
    const char *owner = of->var && of->name && !strchr(of->name, '\\') ? owner_of(study, of) : NULL;
    /* A field that is not itself the tensor may also hold a file, or a model. */
    bool is_tensor = !of->holder->path[of->path.steps[of->path.count - 1].end];
    if (!owner || (!is_tensor && of->holder->variable->flags & PL_VARIABLE_DELICATE))
        return NULL;
    uint64_t key = pl_hash(pl_hash((uintptr_t)of->var, (uintptr_t)owner), (uintptr_t)of->name);
    pl_deletion *list = pl_map_get_pointer(&study->deletions_by_field, key);
    if (!list && study->deletions_by_field.count < MOST_FIELDS) {
        list = pl_arena_new(study->arena, pl_deletion, 1);
        pl_map_put_pointer(&study->deletions_by_field, key, list);
        if (is_users_own(study, of) && can_be_cleared(study, of, owner))
            propose(study, list, of, owner);
    }
    return list ? list->next : NULL;
}

/* Whether two classes that have nothing to do with each other both store an attribute. */
static bool has_namesakes(const pl_project *project, const char *name) {
    pl_asts related = {0};
    bool has = false;
    PL_EACH (mention, pl_mentions(project, true, name)) {
        const pl_ast *class = pl_ast_enclosing(*mention, PL_AST_CLASS);
        if (!class || (*mention)->kind != PL_AST_MEMBER || !((*mention)->flags & PL_STORED))
            continue;
        if (!related.count)
            pl_find_related_classes(project, class, &related);
        has |= !pl_asts_have(&related, class);
    }
    pl_array_free(&related);
    return has;
}

/* Whether two holders of an object have it through one field, as `trainer.out` and `self.out` do.
 */
static bool is_same_field(const pl_study *study, const field *left, const field *right) {
    return right->var && strcmp(left->rest, right->rest) == 0 &&
           (left->var == right->var || ((left->var->parameter || right->var->parameter) &&
                                        !has_namesakes(study->project, left->name)));
}

static void judge(pl_study *study, const pl_deletion *first, const field *ended) {
    uint64_t key =
        pl_hash(pl_hash((uintptr_t)first, (uintptr_t)ended->var), (uintptr_t)ended->holder->path);
    if (pl_map_get(&study->judged_paths, key))
        return;
    pl_map_put(&study->judged_paths, key, 1);
    const pl_ast *use = pl_find_whole_use(study->project, ended->var, &ended->path);
    for (const pl_deletion *one = first; one && use; one = one->next)
        pl_doubt_line(
            study, one->edit, use,
            pl_intern_format(study->arena, "which may read %s without naming it", ended->name));
}

static void add_those_that_end(pl_study *study, const field *cleared, const pl_hold *hold,
                               pl_deletions *found) {
    const pl_holder *holder = hold->holder;
    pl_deletion *first = deletions_of(study, cleared);
    pl_access_path path =
        first ? pl_parse_access_path(study->arena, holder->path) : (pl_access_path){0};
    for (size_t step = 0; step < path.count; step++) {
        field ended = field_at(study, holder, path, step);
        if (!is_same_field(study, cleared, &ended))
            continue;
        /* An unknown holder of a dictionary may be the library that made it, and that reads it. */
        if (hold->is_proxy && (holder->path[path.steps[step].end] || path.steps[step].is_entry))
            continue;
        judge(study, first, &ended);
        for (pl_deletion *one = first; one; one = one->next)
            pl_push(found, one);
    }
}

void pl_find_field_deletions(pl_study *study, const pl_holds *holds, const pl_hold *hold,
                             pl_deletions *found) {
    if (!is_candidate(hold) || hold->holder->path == hold->holder->variable->name)
        return;
    PL_EACH (other, holds) {
        if (!is_candidate(other))
            continue;
        pl_access_path path = pl_parse_access_path(study->arena, other->holder->path);
        for (size_t step = 0; step < PL_MIN(path.count, DEEPEST_FIELD); step++) {
            field cleared = field_at(study, other->holder, path, step);
            add_those_that_end(study, &cleared, hold, found);
        }
    }
}
