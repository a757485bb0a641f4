#include "source/dataflow/targets.h"

#include "base/text.h"

#include <ctype.h>

static const char status_names[] = "err errcode errNum error status ret rc ok _";

static bool is_status(const pl_ast *variable) {
    return pl_ast_matches(variable, PL_AST_NAME, status_names);
}

bool pl_is_error_handling(const char *name) {
    char part[sizeof "errcode"];
    size_t size = 0;
    /* A part ends at whatever is no letter, and where a capital follows a small letter. */
    for (const char *at = name; at && *at; at++) {
        if (isalpha((unsigned char)*at) && size++ < sizeof part - 1)
            part[size - 1] = (char)tolower((unsigned char)*at);
        if (isalpha((unsigned char)at[1]) && isalpha((unsigned char)*at) &&
            !(islower((unsigned char)*at) && isupper((unsigned char)at[1])))
            continue;
        part[size < sizeof part ? size : 0] = '\0';
        if (pl_word_among(part, "assert check err errchk errcode error safe status"))
            return true;
        size = 0;
    }
    return pl_word_among(name, status_names) ||
           pl_word_among(name, "CUDA_CALL CL_CALL res rv stat");
}

static void add_unpacked(const pl_ast *target, pl_asts *targets) {
    if (!pl_ast_is(target, PL_AST_TUPLE, PL_AST_LIST, PL_AST_STARRED))
        pl_push(targets, target);
    else
        PL_EACH_CHILD (item, target)
            add_unpacked(item, targets);
}

/* Of a compound statement, only what shares the header's line counts: `if (f()) a = make();`.
 * An assignment within another counts too, as b does in `a = wrap(b := make())`. */
static void add_targets(const pl_ast *node, uint32_t header_line, pl_asts *targets) {
    bool assigns = pl_ast_matches(node, PL_AST_ASSIGN, "= :=") ||
                   (node->kind == PL_AST_DECLARATOR &&
                    (pl_ast_child(node, PL_ITS_VALUE) || pl_ast_child(node, PL_ITS_ARGUMENT)));
    bool has_parts = assigns || pl_ast_is(node, PL_AST_EXPRESSION, PL_AST_DECLARATION) ||
                     pl_ast_matches(node, PL_AST_BINARY, ",") ||
                     pl_ast_within(pl_ast_enclosing(node, PL_AST_ASSIGN, PL_AST_DECLARATOR),
                                   pl_ast_statement(node));
    PL_EACH_CHILD (child, node) {
        bool is_body = child->kind == PL_AST_BLOCK || child->flags & PL_IS_STATEMENT;
        if (assigns && child->role == PL_ITS_TARGET && !is_status(child))
            add_unpacked(child, targets);
        else if (is_body
                     ? child->line == header_line && !pl_ast_is(node, PL_AST_FUNCTION, PL_AST_CLASS,
                                                                PL_AST_MACRO, PL_AST_LAMBDA)
                     : has_parts)
            add_targets(child, header_line, targets);
    }
}

void pl_find_targets(const pl_line_group *group, pl_asts *targets) {
    for (const pl_ast *statement = group->first; statement && statement <= group->last;
         statement = statement->next)
        add_targets(statement, statement->line, targets);
}

const pl_ast *pl_find_out_parameter(const pl_line_group *group) {
    const pl_ast *found = NULL;
    PL_EACH_NODE_OF_LINES (node, group) {
        const pl_ast *argument = node;
        while (argument->parent->kind == PL_AST_CAST)
            argument = argument->parent;
        if (node->kind != PL_AST_ADDRESS || argument->role != PL_ITS_ARGUMENT ||
            !pl_last_name(node) || is_status(node->first))
            continue;
        if (found)
            return NULL;
        found = node->first;
    }
    return found;
}

const pl_ast *pl_last_name(const pl_ast *expression) {
    while (pl_ast_is(expression, PL_AST_INDEX, PL_AST_ADDRESS, PL_AST_DEREFERENCE, PL_AST_CAST))
        expression = pl_ast_child(expression,
                                  expression->kind == PL_AST_INDEX ? PL_ITS_OBJECT : PL_ITS_VALUE);
    return pl_ast_is(expression, PL_AST_NAME, PL_AST_MEMBER) ? expression : NULL;
}

const pl_ast *pl_with_subscripts(const pl_ast *name) {
    while (pl_ast_parent_if(name, PL_AST_INDEX, PL_ITS_OBJECT))
        name = name->parent;
    return name;
}

bool pl_are_other_elements(const pl_ast *name, const pl_ast *other_name) {
    const pl_ast *own =
        pl_ast_child(pl_ast_parent_if(name, PL_AST_INDEX, PL_ITS_OBJECT), PL_ITS_INDEX);
    const pl_ast *other =
        pl_ast_child(pl_ast_parent_if(other_name, PL_AST_INDEX, PL_ITS_OBJECT), PL_ITS_INDEX);
    return pl_ast_is(own, PL_AST_NUMBER, PL_AST_STRING) && pl_ast_is(other, own->kind) &&
           !own->first && !other->first && own->text != other->text;
}

bool pl_mentions_any(const pl_line_group *group, const pl_asts *variables) {
    PL_EACH (variable, variables) {
        /* Subscripts may be spelled in any way, so of `a.b[i].c` only the `a.b` is compared. */
        const pl_ast *start = pl_last_name(*variable);
        for (const pl_ast *part = start; pl_ast_is(part, PL_AST_MEMBER, PL_AST_INDEX);
             part = part->first)
            start = part->kind == PL_AST_INDEX ? part->first : start;
        PL_EACH_NODE_OF_LINES (node, group)
            if (pl_same_syntax(node, start) && !pl_are_other_elements(start, node))
                return true;
    }
    return false;
}

unsigned pl_count_calls(const pl_line_group *group, const char *function) {
    size_t size;
    const char *bare = pl_bare_name(function, &size);
    unsigned count = 0;
    PL_EACH_NODE_OF_LINES (node, group) {
        const pl_ast *class = node->kind == PL_AST_NEW ? pl_ast_child(node, PL_ITS_TYPE) : NULL;
        const char *name = class ? class->text : pl_called_name(node);
        count += name && strncmp(name, bare, size) == 0 && !name[size];
    }
    return count;
}
