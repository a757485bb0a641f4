/* Secrets that lie deeper in the value of a name than values.c looks, which takes tokens to see:
 *
 *     token: Optional[str] = os.environ.get("T") or ("…" if is_test else decode("…"))
 *
 * Every string of the value is taken, except one that names something, as "T" does. */
#ifndef PL_SOURCE_PRIVACY_EXPRESSIONS_H
#define PL_SOURCE_PRIVACY_EXPRESSIONS_H

#include "source/lexer.h"
#include "source/privacy/secrets.h"

/* It works on tokens and not on the tree, because a file that does not parse has secrets too. */
void pl_find_secrets_in_expressions(pl_secrets *found, const pl_tokens *tokens, bool is_python);

#endif
