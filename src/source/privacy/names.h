/* Tells by a name whether what it names is a secret. Words are found in any style: `--api-key`,
 * `API_KEY` and `apiKey` are the same. */
#ifndef PL_SOURCE_PRIVACY_NAMES_H
#define PL_SOURCE_PRIVACY_NAMES_H

#include <stdbool.h>
#include <stddef.h>

typedef enum {
    PL_NOT_SECRET,      /* `max_tokens`, `pad_token`, `password_file` */
    PL_PROBABLY_SECRET, /* `token`, `WANDB_KEY`: the word has other uses too. */
    PL_SURELY_SECRET,   /* `PGPASSWORD`, `api_key_2` */
} pl_secrecy;

pl_secrecy pl_secrecy_of(const char *name, size_t size);

/* Such as `credentials.py`, `prod_keys.h` or `local_settings.py`. */
bool pl_is_secret_file(const char *path);

#endif
