#include "source/tree.h"

static const pl_ast *first_in_role(const pl_ast *node, pl_ast_role role) {
    while (node && node->role != role)
        node = node->next;
    return node;
}

const pl_ast *pl_ast_child(const pl_ast *node, pl_ast_role role) {
    return node ? first_in_role(node->first, role) : NULL;
}

const pl_ast *pl_ast_next(const pl_ast *node) {
    return node ? first_in_role(node->next, node->role) : NULL;
}

const pl_ast *pl_ast_nth(const pl_ast *node, pl_ast_role role, unsigned position) {
    PL_EACH_IN_ROLE (child, node, role)
        if (!position--)
            return child;
    return NULL;
}

unsigned pl_ast_count(const pl_ast *node, pl_ast_role role) {
    unsigned count = 0;
    PL_EACH_IN_ROLE (child, node, role)
        count++;
    return count;
}

unsigned pl_ast_position(const pl_ast *node) {
    unsigned position = 0;
    for (const pl_ast *earlier = node->previous; earlier; earlier = earlier->previous)
        position += earlier->role == node->role;
    return position;
}

/* Matching. */

bool pl_ast_is_among(const pl_ast *node, const pl_ast_kind *kinds) {
    for (; node && *kinds; kinds++)
        if (node->kind == *kinds)
            return true;
    return false;
}

const pl_ast *pl_ast_enclosing_among(const pl_ast *node, const pl_ast_kind *kinds) {
    for (node = node ? node->parent : NULL; node && !pl_ast_is_among(node, kinds);)
        node = node->parent;
    return node;
}

const pl_ast *pl_ast_find_among(const pl_ast *node, const pl_ast_kind *kinds) {
    for (const pl_ast *inner = node; node && inner < node->limit; inner++)
        if (pl_ast_is_among(inner, kinds))
            return inner;
    return NULL;
}

bool pl_word_among(const char *word, const char *words) {
    size_t size = word ? strlen(word) : 0;
    for (const char *at = words; size && (at = strstr(at, word)); at++)
        if ((at == words || at[-1] == ' ') && (!at[size] || at[size] == ' '))
            return !strchr(word, ' ');
    return false;
}

bool pl_ast_matches(const pl_ast *node, pl_ast_kind kind, const char *words) {
    return node && node->kind == kind && pl_word_among(node->text, words);
}

const pl_ast *pl_ast_parent_if(const pl_ast *node, pl_ast_kind kind, pl_ast_role role) {
    return node && node->role == role && pl_ast_is(node->parent, kind) ? node->parent : NULL;
}

bool pl_same_syntax(const pl_ast *left, const pl_ast *right) {
    const unsigned ignored =
        PL_LOADED | PL_STORED | PL_DELETED | PL_PARENTHESIZED | PL_IS_STATEMENT;
    if (!left || !right || left->limit - left != right->limit - right)
        return false;
    PL_EACH_NODE (one, left) {
        const pl_ast *other = right + (one - left);
        if (one->kind != other->kind || (one != left && one->role != other->role) ||
            one->limit - one != other->limit - other || (one->flags ^ other->flags) & ~ignored ||
            strcmp(one->text, other->text) != 0)
            return false;
    }
    return true;
}

/* Places. */

uint32_t pl_line_at(const pl_tree *tree, uint32_t offset) {
    return (uint32_t)pl_count_below(tree->line_starts, tree->line_count, offset + 1);
}

bool pl_is_first_on_line(const pl_ast *node) {
    const char *line = node->tree->text + node->tree->line_starts[node->line - 1];
    return line + strspn(line, " \t\f") >= node->tree->text + node->start;
}

const pl_ast *pl_ast_statement(const pl_ast *node) {
    while (node && !(node->flags & PL_IS_STATEMENT))
        node = node->parent;
    return node;
}

const pl_ast *pl_ast_at(const pl_tree *tree, uint32_t offset) {
    /* Source order sorts the nodes by their starts. */
    size_t count = tree ? PL_FIRST_WHERE(i, tree->node_count, tree->nodes[i].start > offset) : 0;
    const pl_ast *node = count ? &tree->nodes[count - 1] : NULL;
    while (node && node->end <= offset)
        node = node->parent;
    return node;
}

const pl_ast *pl_ast_scope(const pl_ast *node) {
    for (; node && node->parent; node = node->parent)
        if (node->parent->kind == PL_AST_FILE ||
            (node->role == PL_ITS_BODY &&
             pl_ast_is(node->parent, PL_AST_FUNCTION, PL_AST_LAMBDA, PL_AST_CLASS, PL_AST_MACRO)))
            return node->parent;
    return NULL;
}

/* Names and calls. */

const char *pl_ast_source(const pl_ast *node) {
    return node ? pl_intern_bytes(node->tree->arena, node->tree->text + node->start,
                                  node->end - node->start)
                : NULL;
}

const char *pl_dotted_name(const pl_ast *node) {
    if (!pl_ast_is(node, PL_AST_MEMBER))
        return pl_ast_is(node, PL_AST_NAME) ? node->text : NULL;
    const char *object = pl_dotted_name(pl_ast_child(node, PL_ITS_OBJECT));
    return object ? pl_intern_format(node->tree->arena, "%s.%s", object, node->text) : NULL;
}

const pl_ast *pl_path_root(const pl_ast *node) {
    if (pl_ast_is(node, PL_AST_MEMBER, PL_AST_INDEX))
        return pl_path_root(pl_ast_child(node, PL_ITS_OBJECT));
    if (pl_ast_is(node, PL_AST_ADDRESS, PL_AST_DEREFERENCE, PL_AST_CAST))
        return pl_path_root(pl_ast_child(node, PL_ITS_VALUE));
    return node;
}

static const pl_ast *callee_of(const pl_ast *call) {
    return pl_ast_is(call, PL_AST_CALL) ? pl_ast_child(call, PL_ITS_CALLEE) : NULL;
}

const char *pl_unqualified(const pl_ast *node) {
    const char *colon = strrchr(node->text, ':');
    return colon ? pl_intern(node->tree->arena, colon + 1) : node->text;
}

const char *pl_called_name(const pl_ast *call) {
    const pl_ast *callee = callee_of(call);
    return pl_ast_is(callee, PL_AST_NAME, PL_AST_MEMBER) ? pl_unqualified(callee) : NULL;
}

bool pl_is_call_to(const pl_ast *node, const char *words) {
    return pl_word_among(pl_called_name(node), words);
}

const pl_ast *pl_receiver(const pl_ast *call) {
    const pl_ast *callee = callee_of(call);
    return pl_ast_is(callee, PL_AST_MEMBER) ? pl_ast_child(callee, PL_ITS_OBJECT) : NULL;
}

const pl_ast *pl_call_argument(const pl_ast *call, unsigned position, const char *keyword) {
    PL_EACH_IN_ROLE (argument, call, PL_ITS_ARGUMENT) {
        if (argument->kind == PL_AST_KEYWORD) {
            if (keyword && strcmp(argument->text, keyword) == 0)
                return argument->first;
        } else if (argument->kind == PL_AST_STARRED) {
            position = PL_NONE;
        } else if (position != PL_NONE && !position--) {
            return argument;
        }
    }
    return NULL;
}

static const pl_ast *parameter_named(const pl_ast *function, const char *name) {
    PL_EACH_IN_ROLE (parameter, function, PL_ITS_PARAMETER)
        if (parameter->flags & PL_VARIADIC_KEYWORDS ||
            (!(parameter->flags & (PL_VARIADIC | PL_POSITIONAL_ONLY)) &&
             strcmp(parameter->text, name) == 0))
            return parameter;
    return NULL;
}

const pl_ast *pl_parameter_taking(const pl_ast *function, const pl_ast *argument,
                                  unsigned skipped) {
    if (!argument || argument->role != PL_ITS_ARGUMENT)
        return NULL;
    if (argument->kind == PL_AST_KEYWORD)
        return parameter_named(function, argument->text);
    for (const pl_ast *earlier = argument; earlier; earlier = earlier->previous)
        if (earlier->kind == PL_AST_STARRED)
            return NULL;
    unsigned position = skipped + pl_ast_position(argument);
    PL_EACH_IN_ROLE (parameter, function, PL_ITS_PARAMETER) {
        if (parameter->flags & (PL_KEYWORD_ONLY | PL_VARIADIC_KEYWORDS))
            break;
        if (parameter->flags & PL_VARIADIC || !position--)
            return parameter;
    }
    return NULL;
}
