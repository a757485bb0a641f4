/* Patches for donating arguments to a compiled function, in each form that compiles one:
 *
 *     step = jax.jit(update)                 step = jax.jit(update, donate_argnums=0)
 *     @partial(jax.jit, static_argnums=1)    @partial(jax.jit, static_argnums=1, donate_argnums=0)
 *     @jax.jit                               @partial(jax.jit, donate_argnums=0)
 *
 * The last is not `@jax.jit(donate_argnums=0)`, which older releases of JAX reject. */
#include "analysis/patches/patcher.h"

static bool add_to_call(const pl_patcher *patcher, const pl_ast *call) {
    const char *code = patcher->change->code;
    const pl_ast *old = NULL;
    PL_EACH_IN_ROLE (argument, call, PL_ITS_ARGUMENT) {
        if (pl_ast_matches(argument, PL_AST_STARRED, "**") ||
            pl_ast_matches(argument, PL_AST_KEYWORD, "donate_argnames"))
            return pl_fail(patcher->why, "`%s` may say what is donated too",
                           argument->kind == PL_AST_KEYWORD ? argument->text : "**");
        old = pl_ast_matches(argument, PL_AST_KEYWORD, "donate_argnums") ? argument : old;
    }
    if (old)
        pl_patch_replace(patcher->patch, old, code);
    else
        pl_patch_add_argument(patcher->patch, call, code);
    return true;
}

/* Imports functools beside the last import above a node. Returns NULL if that name is taken. */
static const char *import_partial(const pl_patcher *patcher, const pl_ast *node) {
    const pl_ast *last = NULL;
    for (const pl_ast *statement = node->tree->nodes->first; !pl_ast_within(node, statement);
         statement = statement->next)
        last = statement->kind == PL_AST_IMPORT ? statement : last;
    if (!last || pl_var_at(patcher->project, node, pl_intern(patcher->arena, "functools")))
        return NULL;
    pl_patch_insert(patcher->patch, PL_PUT_AFTER, last, "import functools");
    return "functools.partial";
}

bool pl_patch_donation(const pl_patcher *patcher) {
    const pl_ast *compiler = patcher->change->value;
    if (compiler->kind == PL_AST_CALL)
        return add_to_call(patcher, compiler);
    const char *partial = pl_spell_import(patcher->project, pl_ast_statement(compiler),
                                          pl_intern(patcher->arena, "functools"),
                                          pl_intern(patcher->arena, "partial"));
    partial = partial ? partial : import_partial(patcher, compiler);
    pl_patch_surround(
        patcher->patch, compiler,
        PL_CODE_FOR(patcher, "%s(", partial ? partial : "__import__('functools').partial"),
        PL_CODE_FOR(patcher, ", %s)", patcher->change->code));
    return true;
}
