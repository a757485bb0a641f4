/* The syntax tree of a file of Python, C, C++ or CUDA. Where the languages agree they share a kind
 * of node, so an analysis asks for calls, reads, stores and arguments once for all of them.
 *
 * `y = f(x, n=1)` is:   EXPRESSION
 *                         value: ASSIGN "="
 *                           target: NAME "y" (PL_STORED)
 *                           value: CALL
 *                             callee: NAME "f" (PL_LOADED)
 *                             argument: NAME "x" (PL_LOADED)
 *                             argument: KEYWORD "n"
 *                               value: NUMBER "1"
 *
 * Children are in source order, and lie within their parent's span. Whatever binds a variable, be
 * it a `def`, a parameter, an import or a pattern, does so through a NAME with PL_STORED.
 * Every query takes NULL for a node and then finds nothing, so that queries can be chained. */
#ifndef PL_SOURCE_TREE_H
#define PL_SOURCE_TREE_H

#include "base/arena.h"

// clang-format off
/* Each comment gives the node's text in quotes, then the roles of its children: `?` marks one that
 * may be absent, and `*` any number. */
#define PL_AST_KINDS(X)                                                                           \
    X(FILE)   /* item* */                                                                          \
    X(BLOCK)  /* item*. A Python suite, or C braces. A C body without braces is no block. */       \
    X(OPAQUE) /* item*. C that was not understood. Its names are its children. */                  \
    /* Expressions. */                                                                             \
    X(NAME)          /* "x", or in C++ "std::move" */                                              \
    X(NUMBER)        /* "0x10", as written */                                                      \
    X(CONSTANT)      /* "None", "True", "False", "...", "nullptr", "true", "false" */              \
    X(STRING)        /* "what is between the quotes", with escapes as written and adjacent         \
                        literals joined. item* are the FIELDs of f-strings and t-strings. */       \
    X(FIELD)         /* "!r:" for {x!r:>{n}}, "=" for {x=}, "" for {x}: value, item* (FIELDs) */   \
    X(MEMBER)        /* "b" for a.b and a->b: object */                                            \
    X(INDEX)         /* object, index */                                                           \
    X(SLICE)         /* left? right? step? */                                                      \
    X(CALL)          /* callee, launch* (between <<< and >>>), argument* */                        \
    X(KEYWORD)       /* "n" for f(n=1), and for C's designator {.n = 1}: value */                  \
    X(STARRED)       /* "*" or "**": value */                                                      \
    X(UNARY)         /* "-", "not", "!", "++", "sizeof", ...: value */                             \
    X(BINARY)        /* "+", "<", "not in", C's ",", ...: left, right */                           \
    X(LOGICAL)       /* "and", "or", "&&", "||": left, right (which may not run) */                \
    X(CONDITIONAL)   /* test, body, else. In Python the body comes first. */                       \
    X(ASSIGN)        /* "=", "+=", ":=", or ":" for `x: int`: target* type? value? */              \
    X(TUPLE)         /* item* */                                                                   \
    X(LIST)          /* item*. Also C's {1, 2}. */                                                 \
    X(SET)           /* item* */                                                                   \
    X(DICT)          /* item*, each a PAIR or a STARRED */                                         \
    X(PAIR)          /* left, right */                                                             \
    X(COMPREHENSION) /* "list", "set", "dict", "generator": value, clause* (GENERATORs) */         \
    X(GENERATOR)     /* target, value, test*. One `for target in value if test` of the above. */   \
    X(LAMBDA)        /* capture* parameter* body (in Python an expression) */                      \
    X(AWAIT)         /* value */                                                                   \
    X(YIELD)         /* "" or "from": value? */                                                    \
    X(CAST)          /* type, value */                                                             \
    X(ADDRESS)       /* value */                                                                   \
    X(DEREFERENCE)   /* value */                                                                   \
    X(NEW)           /* type, argument* */                                                         \
    X(TYPE)          /* "const float *": item*, the names and expressions in a C type */           \
    /* Statements. */                                                                              \
    X(EXPRESSION) /* value. Also holds an assignment that is a statement. */                       \
    X(PASS)       /* Also C's lone semicolon. */                                                   \
    X(DELETE)     /* target*. Python's `del`, and as an expression C++'s `delete`. */              \
    X(RETURN)     /* value? */                                                                     \
    X(RAISE)      /* value? cause?. Also `throw`. */                                               \
    X(ASSERT)     /* test, value? */                                                               \
    X(BREAK)                                                                                       \
    X(CONTINUE)                                                                                    \
    X(GOTO)      /* "label" */                                                                     \
    X(LABEL)     /* "label", "case" or "default": value?. A statement of its own. */               \
    X(IF)        /* "if" or "elif": init? test, body, else? (for `elif`, the next IF itself) */    \
    X(WHILE)     /* "while", "do" or C's "for": init? test? step? body, else? */                   \
    X(FOR)       /* target, value, body, else?. Python's, and C++'s over a range. */               \
    X(SWITCH)    /* value, then for "match" clause* (CASEs), and for "switch" body (has LABELs) */ \
    X(CASE)      /* target (a pattern), test? body */                                              \
    X(TRY)       /* body, clause* (HANDLERs), else? finally? */                                    \
    X(HANDLER)   /* "except", "except*" or "catch": type? target? body */                          \
    X(WITH)      /* item* (ALIASes), body */                                                       \
    X(ALIAS)     /* value, target? in a `with`, and in a pattern with `as`. In an import, target?  \
                    alone, and the text is what is imported: "a.b" or "*". */                      \
    X(IMPORT)    /* "" for `import a`, or "..a.b" for `from ..a.b import c`: item* (ALIASes) */    \
    X(GLOBAL)    /* "global" or "nonlocal": item* (NAMEs that are neither loaded nor stored) */    \
    X(FUNCTION)  /* "f": decorator* target (its NAME), generic* parameter* type? init* body? */    \
    X(PARAMETER) /* "x": target? (its NAME), type? value? (its default) */                         \
    X(CLASS)     /* "C": decorator* target? generic* argument* (its bases), body */                \
    X(TYPEDEF)   /* "T": target, generic* value. Python's `type T = ...`. */                       \
    X(DECLARATION) /* type, item* (DECLARATORs) */                                                 \
    X(DECLARATOR)  /* "p" for `*p[n] = v`: target? index* parameter* argument* value? */           \
    X(NAMESPACE)   /* "name": body. Also `extern "C" { }`. */                                      \
    X(MACRO)       /* "NAME": parameter* body?. A #define. */

/* In C, a macro that governs a statement, as `EACH(x, list) use(x);` does, is a WHILE "macro" with
 * the macro as its test. A constructor's `: size(n)` is an ASSIGN in the role init. A #define in the
 * midst of a statement has the role directive. A NAME within a TYPE is neither loaded nor stored. */

/* A pattern of `match` is made of the expressions that it looks like: `Point(x=0, y=[a, *b]) | _`
 * is a BINARY of a CALL and a NAME. Names that capture are PL_STORED, and `_` has no flag. */

#define PL_AST_ROLES(X)                                                                           \
    X(ITEM) X(TARGET) X(VALUE) X(TYPE) X(OBJECT) X(INDEX) X(CALLEE) X(ARGUMENT) X(LAUNCH) X(LEFT)  \
    X(RIGHT) X(INIT) X(TEST) X(STEP) X(BODY) X(ELSE) X(FINALLY) X(CLAUSE) X(CAUSE) X(PARAMETER)    \
    X(GENERIC) X(DECORATOR) X(CAPTURE) X(DIRECTIVE)
// clang-format on

typedef enum {
    PL_NO_NODE, /* The kind of NULL. */
#define X(name) PL_AST_##name,
    PL_AST_KINDS(X)
#undef X
} pl_ast_kind;

typedef enum {
    PL_NO_ROLE, /* The role of the root. */
#define X(name) PL_ITS_##name,
    PL_AST_ROLES(X)
#undef X
} pl_ast_role;

typedef enum {
    /* What happens to a NAME, a MEMBER or an INDEX, and to a TUPLE, LIST or STARRED of targets.
     * `x += 1` both loads and stores x. `a.b = 1` stores the MEMBER, and loads a. */
    PL_LOADED = 1 << 0,
    PL_STORED = 1 << 1,
    PL_DELETED = 1 << 2,
    PL_IS_STATEMENT = 1 << 3,     /* An item of a FILE or a BLOCK, or a C body without braces. */
    PL_PARENTHESIZED = 1 << 4,    /* The span leaves them out, unless a tuple's or a generator's. */
    PL_ASYNC = 1 << 5,            /* FUNCTION, FOR, WITH, GENERATOR */
    PL_LAZY = 1 << 6,             /* IMPORT */
    PL_CHAINED = 1 << 7,          /* The outer BINARY of `a < b < c`, whose left is `a < b`. */
    PL_BYTES = 1 << 8,            /* STRING */
    PL_FORMATTED = 1 << 9,        /* STRING: an f-string. */
    PL_TEMPLATE = 1 << 10,        /* STRING: a t-string, which keeps the values of its fields. */
    PL_POSITIONAL_ONLY = 1 << 11, /* PARAMETER, as are the next three. */
    PL_KEYWORD_ONLY = 1 << 12,
    PL_VARIADIC = 1 << 13,          /* `*args`, or C's `...`. */
    PL_VARIADIC_KEYWORDS = 1 << 14, /* `**options` */
    PL_ARROW = 1 << 15,             /* MEMBER: a->b */
    PL_POSTFIX = 1 << 16,           /* UNARY: i++ */
    PL_POINTER = 1 << 17,           /* DECLARATOR and PARAMETER: `*p` or `p[n]`. */
    PL_REFERENCE = 1 << 18,         /* The same: `&r`. Also any PARAMETER of a MACRO. */
    PL_PROTOTYPE = 1 << 19,         /* DECLARATOR: `f(int n)`, whose parameters get no nodes. */
    PL_STATIC = 1 << 20,            /* DECLARATION and FUNCTION, as is the next. */
    PL_EXTERN = 1 << 21,
    PL_MAYBE_COMPILED = 1 << 22,  /* A statement under an #if that starts within its function. */
    PL_MAY_LEAVE = 1 << 23,       /* OPAQUE: it has a `return`, a `break` or another jump. */
    PL_MAY_GO_ANYWHERE = 1 << 24, /* OPAQUE: it has a `goto`, or is branches of an #if that were
                                     set aside, so its function's structure is in doubt. */
} pl_ast_flag;

typedef struct pl_ast {
    pl_ast_kind kind;
    pl_ast_role role;         /* What it is to its parent. */
    unsigned flags;           /* pl_ast_flag */
    uint32_t index;           /* In tree->nodes, so an analysis can keep its facts in an array. */
    uint32_t start, end;      /* Bytes of the text. A definition starts at its first decorator. */
    uint32_t line, last_line; /* From 1. */
    const char *text;         /* Interned in the tree's arena, so == compares. Never NULL. */
    const struct pl_ast *parent, *first, *last, *previous, *next; /* Each may be NULL. */
    const struct pl_ast *limit; /* Its descendants are the nodes after it and before this one. */
    const struct pl_tree *tree;
} pl_ast;

enum {
    /* No tree is deeper, so an analysis may recurse. */
    PL_DEEPEST_TREE = 1000
};

/* All of it lies in the arena, and is freed with that. */
typedef struct pl_tree {
    pl_arena *arena;
    const char *path;
    const char *text; /* Terminated. Any encoding that extends ASCII will do. */
    uint32_t size;
    bool python;
    const pl_ast *nodes; /* Parents before children, in source order. The first is the FILE. */
    uint32_t node_count;
    const uint32_t *line_starts; /* Line n starts at [n - 1], and [line_count] is the size. */
    uint32_t line_count;         /* LF, CRLF and a lone CR each end a line. */
} pl_tree;

/* These return NULL if the text is not understood. `path` and `text` must outlive the tree. */
const pl_tree *pl_parse_python_tree(pl_arena *arena, const char *path, const char *text);
const pl_tree *pl_parse_c_tree(pl_arena *arena, const char *path, const char *text);

/* Traversal. The node must not be NULL, and may be evaluated more than once. */

#define PL_EACH_CHILD(child, node)                                                                 \
    for (const pl_ast *child = (node)->first; child; child = child->next)
#define PL_EACH_IN_ROLE(child, node, role)                                                         \
    for (const pl_ast *child = pl_ast_child(node, role); child; child = pl_ast_next(child))
/* The node and all below it. `inner = inner->limit - 1` skips what is below the current one. */
#define PL_EACH_NODE(inner, node) for (const pl_ast *inner = (node); inner < (node)->limit; inner++)
#define PL_EACH_OF_KIND(inner, node, wanted)                                                       \
    PL_EACH_NODE (inner, node)                                                                     \
        if (inner->kind == (wanted))
/* Its parent, and so on up to the FILE. */
#define PL_EACH_ANCESTOR(outer, node)                                                              \
    for (const pl_ast *outer = (node)->parent; outer; outer = outer->parent)

/* The first child in a role, the one at a position from 0, and a node's next sibling in its role.
 */
const pl_ast *pl_ast_child(const pl_ast *node, pl_ast_role role);
const pl_ast *pl_ast_nth(const pl_ast *node, pl_ast_role role, unsigned position);
const pl_ast *pl_ast_next(const pl_ast *node);
unsigned pl_ast_count(const pl_ast *node, pl_ast_role role);
/* Among its siblings of the same role, from 0. */
unsigned pl_ast_position(const pl_ast *node);

/* Whether `inner` is `outer` or lies below it. */
static inline bool pl_ast_within(const pl_ast *inner, const pl_ast *outer) {
    return inner && outer && inner->tree == outer->tree && outer <= inner && inner < outer->limit;
}

/* Matching. Kinds are given as any number of arguments, and words as "detach item tolist". */

#define PL_KINDS(...) ((const pl_ast_kind[]){__VA_ARGS__, PL_NO_NODE})
#define pl_ast_is(node, ...) pl_ast_is_among(node, PL_KINDS(__VA_ARGS__))
/* The nearest proper ancestor of one of the kinds. */
#define pl_ast_enclosing(node, ...) pl_ast_enclosing_among(node, PL_KINDS(__VA_ARGS__))
/* The first of one of the kinds, among the node and all below it. */
#define pl_ast_find(node, ...) pl_ast_find_among(node, PL_KINDS(__VA_ARGS__))
bool pl_ast_is_among(const pl_ast *node, const pl_ast_kind *kinds);
const pl_ast *pl_ast_enclosing_among(const pl_ast *node, const pl_ast_kind *kinds);
const pl_ast *pl_ast_find_among(const pl_ast *node, const pl_ast_kind *kinds);

/* False for a NULL word. */
bool pl_word_among(const char *word, const char *words);
/* Whether it is of the kind, and its text is one of the words. */
bool pl_ast_matches(const pl_ast *node, pl_ast_kind kind, const char *words);
/* The parent, if it is of the kind and the node has the role in it. So for the `x` of `x.shape`,
 * pl_ast_parent_if(x, PL_AST_MEMBER, PL_ITS_OBJECT) is the MEMBER. */
const pl_ast *pl_ast_parent_if(const pl_ast *node, pl_ast_kind kind, pl_ast_role role);
/* Whether two expressions are the same but for spaces, comments and parentheses. */
bool pl_same_syntax(const pl_ast *left, const pl_ast *right);

/* Places. */

/* The node itself if it is a statement, else the nearest around it. An `elif` is none. */
const pl_ast *pl_ast_statement(const pl_ast *node);
/* The innermost node that holds a byte. */
const pl_ast *pl_ast_at(const pl_tree *tree, uint32_t offset);
/* The innermost FUNCTION, LAMBDA, CLASS, MACRO or FILE in whose body a node lies. Decorators and
 * defaults belong to the scope outside. Comprehensions are not counted. */
const pl_ast *pl_ast_scope(const pl_ast *node);
/* Whether only blanks come before it on its line. */
bool pl_is_first_on_line(const pl_ast *node);
uint32_t pl_line_at(const pl_tree *tree, uint32_t offset);

/* Names and calls. Strings are interned. */

/* Its span of the text. */
const char *pl_ast_source(const pl_ast *node);
/* Whether it has no lower-case letter, as the names of constants and macros have none. */
static inline bool pl_is_upper_case_name(const char *name) {
    return *name && !strpbrk(name, "abcdefghijklmnopqrstuvwxyz");
}
/* "a.b.c" for a NAME with any MEMBERs after it, else NULL. */
const char *pl_dotted_name(const pl_ast *node);
/* The `a` of `a.b[i].c`, and in C of `&a->b` and `*(T *)a`. It is a NAME unless the path starts
 * with something else, as `f().b` starts with a CALL. */
const pl_ast *pl_path_root(const pl_ast *node);
/* A node's text, but "make" for C++'s `pool::make`. Names are matched without their namespace or
 * class, since `using` and the bodies of methods leave those out. */
const char *pl_unqualified(const pl_ast *node);
/* "f" for the calls `f()`, `a.b.f()` and `a::f()`. NULL for any other node. */
const char *pl_called_name(const pl_ast *call);
/* Whether it is a call, and that name is one of the words. */
bool pl_is_call_to(const pl_ast *node, const char *words);
/* The `a.b` of `a.b.f()`. */
const pl_ast *pl_receiver(const pl_ast *call);
/* The value passed under a keyword, else at a position from 0. Either may be left out, as NULL or
 * PL_NONE. A position at or after a `*arguments` is not known. */
const pl_ast *pl_call_argument(const pl_ast *call, unsigned position, const char *keyword);
/* The PARAMETER of a FUNCTION, LAMBDA or MACRO that receives a child of a call, which may be a
 * variadic one. `skipped` is 1 where `self` is passed unseen. NULL if there is no telling. */
const pl_ast *pl_parameter_taking(const pl_ast *function, const pl_ast *argument, unsigned skipped);

#endif
