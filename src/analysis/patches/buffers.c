/* Finds what the source calls a group's objects, and what kind of object that name holds. */
#include "analysis/patches/patcher.h"

#include "source/semantics/cfg.h"

#define INTEGER_TYPES "size_t int8_t int16_t int32_t int64_t uint8_t uint16_t uint32_t uint64_t"

/* Several targets are one name only as the tuple of `a, b = make(), make()`. */
static const pl_ast *name_of(const pl_group *group) {
    const pl_ast *first = group->targets.count ? group->targets.items[0] : NULL;
    return group->targets.count <= 1 ? first : pl_ast_parent_if(first, PL_AST_TUPLE, PL_ITS_ITEM);
}

static const pl_device_calls *kind_made_by(const pl_ast *call) {
    return pl_device_calls_by_maker(call->tree->python, false, pl_called_name(call));
}

/* Of several on a line, it is the one that mentions the name. */
static const pl_ast *find_maker(const pl_buffer_source *buffer) {
    bool is_direct = buffer->group->made == buffer->group->named;
    const pl_line_group *lines = buffer->group->made->lines;
    const pl_ast *value = is_direct && buffer->name ? pl_value_given(buffer->name) : NULL;
    if (value && kind_made_by(value))
        return value;
    if (!lines)
        return NULL;
    const pl_ast *found = NULL;
    PL_EACH_NODE_OF_LINES (node, lines)
        if (kind_made_by(node) &&
            (!found || (is_direct && buffer->name && pl_ast_within(buffer->name, node))))
            found = node;
    return found;
}

/* Whether a Python expression gives the very object that a statement makes, and no list or wrapper
 * of it. A helper does if it returns just that: `return make()`, or `b = make()` and `return b`. */
static bool gives_object(const pl_patcher *patcher, const pl_ast *value, const pl_node *statement,
                         const pl_node *made) {
    if (!pl_ast_is(value, PL_AST_CALL, PL_AST_BINARY, PL_AST_UNARY))
        return false;
    if (statement == made) {
        pl_asts functions = {0};
        if (value->kind == PL_AST_CALL)
            pl_find_functions(patcher->project, value->first, &functions);
        bool is_library =
            !functions.count && !pl_ast_find(value, PL_AST_LIST, PL_AST_COMPREHENSION);
        pl_array_free(&functions);
        return is_library || kind_made_by(value) ||
               pl_import_origin(patcher->project, value->first) == PL_ORIGIN_LIBRARY;
    }
    const pl_node *inner = made;
    while (pl_enclosing(inner, PL_BODY)->parent != statement)
        inner = pl_enclosing(inner, PL_BODY)->parent;
    const pl_ast *line = pl_statement_about(inner, NULL);
    const pl_ast *given = pl_ast_child(line, PL_ITS_VALUE);
    if (pl_ast_is(line, PL_AST_RETURN))
        return gives_object(patcher, given, inner, made);
    const pl_ast *target = pl_ast_child(given, PL_ITS_TARGET);
    const pl_ast *last = target ? pl_body_of(pl_function_of(line))->last : NULL;
    return last && last->kind == PL_AST_RETURN && last->first &&
           pl_same_syntax(last->first, target) &&
           gives_object(patcher, pl_value_given(target), inner, made);
}

static const pl_device_calls *python_kind(const pl_patcher *patcher,
                                          const pl_buffer_source *buffer) {
    const pl_group *group = buffer->group;
    bool is_tuple = buffer->name->kind == PL_AST_TUPLE;
    for (const pl_ast *name = is_tuple ? buffer->name->first : buffer->name; name;
         name = is_tuple ? name->next : NULL) {
        const pl_ast *value = pl_value_given(name);
        if (pl_ast_matches(value, PL_AST_COMPREHENSION, "list"))
            value = value->first;
        if (!gives_object(patcher, value, group->named, group->made))
            return NULL;
    }
    const pl_device_calls *kind = pl_device_calls_by_file(group->stack->callee_file);
    return kind || !buffer->maker ? kind : kind_made_by(buffer->maker);
}

/* In `cudaMalloc(&p, n)` the name holds the API's object, whatever it points to. So it does where a
 * helper gives a pointer to numbers, since that can be no wrapper. */
static const pl_device_calls *c_kind(const pl_patcher *patcher, const pl_buffer_source *buffer) {
    const pl_device_calls *declared = pl_kind_by_declaration(patcher, buffer->name, false);
    if (declared || !buffer->maker)
        return declared;
    const pl_device_calls *made = kind_made_by(buffer->maker);
    const pl_ast *declarator = pl_declarator_of(patcher, buffer->name);
    const pl_ast *type = pl_declared_type(declarator);
    bool is_plain_pointer = type && declarator->flags & PL_POINTER && !made->types &&
                            (!type->first || pl_word_among(type->first->text, INTEGER_TYPES));
    return pl_ast_within(buffer->name, buffer->maker) ||
                   pl_value_given(buffer->name) == buffer->maker || is_plain_pointer
               ? made
               : NULL;
}

bool pl_find_buffer(const pl_patcher *patcher, const pl_group *group, pl_buffer_source *buffer) {
    *buffer = (pl_buffer_source){.group = group, .name = name_of(group)};
    if (!group->named->lines)
        return pl_fail(patcher->why, "the run does not have the source that makes it");
    buffer->statement = pl_statement_about(group->named, buffer->name);
    buffer->maker = find_maker(buffer);
    if (buffer->name)
        buffer->kind = (buffer->name->tree->python ? python_kind : c_kind)(patcher, buffer);
    return true;
}

void pl_claim(const pl_patcher *patcher, const pl_group *group, pl_action action) {
    const char *what = PL_CODE_FOR(patcher, "%s:%u %s", pl_place_or_blank(group->named)->file,
                                   group->named->first_line, group->name ? group->name : "");
    pl_push(&patcher->result->claims, pl_hash_bytes(action, what, strlen(what)));
}
