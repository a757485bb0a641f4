/* Finds the statements of an edit, and tells whether code can be written at another place. */
#include "analysis/patches/patcher.h"

#include "source/semantics/cfg.h"

/* ---- Statements ---- */

bool pl_anchor_at(const pl_patcher *patcher, pl_insertion_point insertion, pl_anchor *anchor) {
    const pl_line_group *lines = insertion.statement->lines;
    if (!lines)
        return pl_fail(patcher->why, "the run does not have the source of that line");
    *anchor = insertion.after ? (pl_anchor){lines->last, PL_PUT_AFTER}
                              : (pl_anchor){lines->first, PL_PUT_BEFORE};
    return true;
}

const pl_ast *pl_find_same(const pl_ast *within, const pl_ast *expression) {
    PL_EACH_NODE (node, within)
        if (node->kind == expression->kind && pl_same_syntax(node, expression))
            return node;
    return NULL;
}

const pl_ast *pl_statement_about(const pl_node *node, const pl_ast *expression) {
    const pl_line_group *lines = node->lines;
    if (!lines || lines->first == lines->last)
        return lines ? lines->first : NULL;
    const pl_ast *found = NULL;
    for (const pl_ast *one = lines->first; expression && one != lines->last->next;
         one = one->next) {
        if (!pl_find_same(one, expression))
            continue;
        if (found)
            return NULL;
        found = one;
    }
    return found;
}

/* ---- Variables ---- */

static bool declares(const pl_ast *name) {
    return name->role == PL_ITS_TARGET && !pl_ast_is(name->parent, PL_AST_ASSIGN, PL_AST_DELETE);
}

static bool comes_before(const pl_ast *node, pl_anchor anchor) {
    return node < (anchor.placement == PL_PUT_AFTER ? anchor.statement->limit : anchor.statement);
}

/* Whether a statement is in a method of a class, be that within the class or as `Class::method`. */
static bool is_in_method_of(const pl_ast *statement, const pl_ast *class) {
    const char *function = pl_ast_source(pl_ast_child(pl_function_of(statement), PL_ITS_TARGET));
    return pl_ast_within(statement, class) ||
           (function &&
            strstr(function, pl_intern_format(class->tree->arena, "%s::", class->text)));
}

/* A header of the user's is taken to be included. Another file's variables are not in sight. */
static bool is_in_sight(const pl_ast *declared, pl_anchor anchor) {
    const pl_ast *scope = pl_ast_scope(declared->parent);
    if (pl_ast_is(scope, PL_AST_CLASS))
        return is_in_method_of(anchor.statement, scope);
    if (declared->tree == anchor.statement->tree)
        return comes_before(declared, anchor);
    return pl_word_among(strrchr(declared->tree->path, '.'), ".h .hh .hpp .hxx .cuh");
}

static bool is_c_name_at(const pl_ast *name, const pl_var *var, pl_anchor anchor) {
    /* A library's name needs its header, which the name's own file has. */
    if (!var->is_bound)
        return name->tree == anchor.statement->tree;
    PL_EACH (mention, &var->mentions)
        if (declares(*mention) && is_in_sight(*mention, anchor))
            return true;
    return false;
}

/* In Python, to assign to a name makes it local, unless the function says otherwise. */
static bool can_be_stored_at(const pl_var *var, const pl_ast *statement) {
    const pl_ast *scope = pl_ast_scope(statement);
    PL_EACH (mention, &var->mentions)
        if ((*mention)->parent->kind == PL_AST_GLOBAL && pl_ast_scope(*mention) == scope)
            return true;
    return var->scope == scope;
}

static bool is_same_self(const pl_ast *name, const pl_var *there, pl_anchor anchor) {
    return pl_is_self(name) && there && there->parameter &&
           pl_ast_enclosing(name, PL_AST_CLASS) == pl_ast_enclosing(anchor.statement, PL_AST_CLASS);
}

bool pl_means_the_same_at(const pl_patcher *patcher, const pl_ast *code, pl_anchor anchor) {
    PL_EACH_OF_KIND (name, code, PL_AST_NAME) {
        const pl_var *var = pl_var_of(patcher->project, name);
        const pl_var *there = pl_var_at(patcher->project, anchor.statement, name->text);
        bool is_own = name != code &&
                      (pl_ast_within(var->scope, code) || (!code->tree->python && declares(name)));
        if (is_own || is_same_self(name, there, anchor))
            continue;
        bool is_usable = code->tree->python
                             ? !(name->flags & PL_STORED && code->flags & PL_IS_STATEMENT) ||
                                   can_be_stored_at(var, anchor.statement)
                             : is_c_name_at(name, var, anchor);
        if (var != there || !is_usable)
            return false;
    }
    return true;
}

static bool is_nothing(const pl_ast *value) {
    return pl_ast_matches(value, PL_AST_NAME, "NULL") ||
           pl_ast_matches(value, PL_AST_CONSTANT, "None nullptr");
}

/* Whether a mention gives its variable or member a value: `q = f()` and `create(&q)` do, but not a
 * bare declaration or `q = NULL`. */
static bool gives_value(const pl_ast *mention) {
    if (mention->parent->kind == PL_AST_DECLARATOR && mention->role == PL_ITS_TARGET &&
        !pl_value_given(mention))
        return pl_ast_child(mention->parent, PL_ITS_ARGUMENT);
    return mention->parent->kind == PL_AST_ADDRESS ||
           (mention->flags & PL_STORED && !is_nothing(pl_value_given(mention)));
}

static bool is_given_once(const pl_patcher *patcher, const pl_ast *node) {
    const pl_ast *item = pl_ast_parent_if(node, PL_AST_INDEX, PL_ITS_OBJECT);
    const pl_asts *mentions = node->kind == PL_AST_NAME
                                  ? &pl_var_of(patcher->project, node)->mentions
                                  : pl_mentions(patcher->project, node->tree->python, node->text);
    unsigned values = 0, item_values = 0;
    PL_EACH (mention, mentions) {
        const pl_ast *other = pl_ast_parent_if(*mention, PL_AST_INDEX, PL_ITS_OBJECT);
        values += (*mention)->kind == node->kind && gives_value(*mention);
        item_values +=
            item && other && gives_value(other) && !pl_are_other_elements(node, *mention);
        if ((*mention)->flags & PL_DELETED || (gives_value(*mention) && pl_loop_around(*mention)))
            return false;
    }
    return values <= 1 && item_values <= 1;
}

bool pl_keeps_its_value(const pl_patcher *patcher, const pl_ast *code, const pl_ast *but) {
    PL_EACH_NODE (node, code) {
        if (but && node->kind == but->kind && pl_same_syntax(node, but))
            node = node->limit - 1;
        else if (pl_ast_is(node, PL_AST_NAME, PL_AST_MEMBER) && node->role != PL_ITS_CALLEE &&
                 !pl_is_self(node) &&
                 !(node->kind == PL_AST_NAME && node != code &&
                   pl_ast_within(pl_var_of(patcher->project, node)->scope, code)) &&
                 !is_given_once(patcher, node))
            return false;
    }
    return true;
}

const pl_ast *pl_declarator_of(const pl_patcher *patcher, const pl_ast *expression) {
    while (pl_ast_is(expression, PL_AST_INDEX))
        expression = expression->first;
    if (!pl_ast_is(expression, PL_AST_NAME, PL_AST_MEMBER) || expression->tree->python)
        return NULL;
    bool is_member = expression->kind == PL_AST_MEMBER;
    const pl_ast *found = NULL;
    PL_EACH (mention, is_member ? pl_mentions(patcher->project, false, expression->text)
                                : &pl_var_of(patcher->project, expression)->mentions) {
        const pl_ast *declarator = (*mention)->parent;
        if (!declares(*mention) || !pl_ast_is(declarator, PL_AST_DECLARATOR, PL_AST_PARAMETER) ||
            (is_member && !pl_ast_is(pl_ast_scope(declarator), PL_AST_CLASS)))
            continue;
        /* Members of two structs may share a name. */
        if (found && !pl_same_syntax(pl_declared_type(found), pl_declared_type(declarator)))
            return NULL;
        found = declarator;
    }
    return found;
}

const pl_ast *pl_declared_type(const pl_ast *declarator) {
    return pl_ast_child(pl_ast_is(declarator, PL_AST_DECLARATOR) ? declarator->parent : declarator,
                        PL_ITS_TYPE);
}

const char *pl_type_name(const pl_ast *type, bool of_item) {
    pl_arena *arena = type->tree->arena;
    const char *name = "", *at = of_item ? type->text + strcspn(type->text, "<") + 1 : type->text;
    /* A type's text has a space between any two tokens. */
    for (size_t size; *(at += strspn(at, " ")) && !strchr("<>,", *at); at += size) {
        const char *word = pl_intern_bytes(arena, at, size = strcspn(at, " "));
        bool is_joined = !*name || *word == ':' || pl_ends_with(name, ":");
        if (!pl_word_among(word, "const static extern struct class volatile"))
            name = pl_intern_format(arena, "%s%s%s", name, is_joined ? "" : " ", word);
    }
    return pl_intern(arena, name);
}

bool pl_is_const(const pl_patcher *patcher, const pl_ast *expression) {
    const pl_ast *declarator = pl_declarator_of(patcher, expression);
    if (!declarator)
        return false;
    /* In `const float *p` it is the numbers that are constant. */
    const char *text =
        pl_ast_source(declarator->flags & PL_POINTER ? declarator : pl_declared_type(declarator));
    const char *word = text ? strstr(text, "const ") : NULL;
    return word && word < text + strcspn(text, "=");
}

const pl_device_calls *pl_kind_by_declaration(const pl_patcher *patcher, const pl_ast *expression,
                                              bool is_queue) {
    const pl_ast *declarator = pl_declarator_of(patcher, expression);
    const pl_ast *type = pl_declared_type(declarator);
    if (!type)
        return NULL;
    /* `cl_mem *all` and `std::vector<cl_mem> all` say what `all[i]` is. */
    bool is_item = expression->kind == PL_AST_INDEX, is_array = declarator->flags & PL_POINTER;
    const char *name = pl_type_name(type, false);
    if (is_item && !is_array && pl_word_among(name, "std::vector std::array"))
        name = pl_type_name(type, true);
    else if (is_item != is_array)
        return NULL;
    return pl_device_calls_by_type(is_queue, name);
}

const pl_ast *pl_value_given(const pl_ast *target) {
    return pl_ast_is(target->parent, PL_AST_DECLARATOR, PL_AST_ALIAS)
               ? pl_ast_child(target->parent, PL_ITS_VALUE)
               : pl_exact_value(target);
}

/* ---- Code ---- */

const char *pl_code_of(const pl_ast *node) {
    const pl_tree *tree = node->tree;
    const char *line = tree->text + tree->line_starts[pl_ast_statement(node)->line - 1];
    size_t margin = strspn(line, " \t");
    if (node->line == node->last_line || pl_ast_find(node, PL_AST_STRING))
        return pl_ast_source(node);
    pl_text code = {0};
    for (const char *at = tree->text + node->start; at < tree->text + node->end; at++) {
        pl_text_add_bytes(&code, at, 1);
        if (*at == '\n' && strncmp(at + 1, line, margin) == 0)
            at += margin;
    }
    return pl_intern_text(tree->arena, &code);
}

const char *pl_fill_in(pl_arena *arena, const char *code, const pl_ast *expression) {
    const char *sign = strchr(code, '@');
    if (!sign)
        return code;
    bool needs_brackets = expression->kind == PL_AST_DEREFERENCE && sign[1] == '.';
    return pl_intern_format(arena, needs_brackets ? "%.*s(%s)%s" : "%.*s%s%s", (int)(sign - code),
                            code, pl_code_of(expression), pl_fill_in(arena, sign + 1, expression));
}
