/* Finds the secrets in a text, by what they are called and by their form, and masks them. It errs
 * towards masking: that costs a reader little, and a key that leaks costs much. */
#ifndef PL_SOURCE_PRIVACY_SECRETS_H
#define PL_SOURCE_PRIVACY_SECRETS_H

#include "base/arena.h"

typedef struct {
    const char *start, *end;
} pl_secret;

typedef PL_ARRAY(pl_secret) pl_secrets; /* They may overlap, and are in no order. */

/* The values in `KEY = "…"`, `"password": "…"`, `--token …` and the like. */
void pl_find_named_secrets(pl_secrets *found, const char *text);

/* Those that need no name: services' tokens, private keys, and passwords in URLs. */
void pl_find_secrets_by_form(pl_secrets *found, const char *text);

/* With `***` for each secret. */
const char *pl_masked_text(pl_arena *arena, const char *text);

/* The same for one word of a command, which may be the value of the word before it. */
const char *pl_masked_argument(pl_arena *arena, const char *const *command, size_t index);

/* Overwrites the secrets in strings and comments with `#`. Every token stays where it is, so the
 * analysis reads the same program. */
void pl_mask_source(char *text, bool is_python);

#endif
