#include "source/privacy/names.h"

#include "base/text.h"
#include "source/lexer.h"

#include <ctype.h>

enum {
    LONGEST_NAME = 128
};

/* A name's words, in lower case. Digits and signs only divide them. */
typedef struct {
    char letters[LONGEST_NAME];
    pl_token items[LONGEST_NAME];
    size_t count;
} words;

static void split(words *into, const char *name, size_t size) {
    const unsigned char *at = (const unsigned char *)name + size - PL_MIN(size, LONGEST_NAME);
    into->count = 0;
    for (size_t i = 0; i < PL_MIN(size, LONGEST_NAME); i++) {
        into->letters[i] = (char)tolower(at[i]);
        if (!isalpha(at[i]))
            continue;
        if (!into->count || !isalpha(at[i - 1]) || (isupper(at[i]) && islower(at[i - 1])))
            into->items[into->count++] = (pl_token){.text = into->letters + i};
        into->items[into->count - 1].size++;
    }
    while (into->count > 1 && pl_token_among(&into->items[into->count - 1],
                                             "prod production dev test staging value str string"))
        into->count--;
}

/* Words are often run together, as in `PGPASSWORD`. */
static bool ends_in(const pl_token *word, const char *choices) {
    for (uint32_t skipped = 0; skipped < word->size; skipped++)
        if (pl_token_among(&(pl_token){word->text + skipped, .size = word->size - skipped},
                           choices))
            return true;
    return false;
}

static bool is_surely_secret(const words *name, size_t at) {
    const pl_token *word = &name->items[at];
    return ends_in(word, "password passwords passwd passphrase secret secrets credential "
                         "credentials apikey accesskey secretkey privatekey authorization") ||
           (at && pl_token_among(word, "key keys token tokens") &&
            pl_token_among(word - 1, "api access private auth"));
}

/* Whether the word before the last shows that `token` or `key` is no secret: `pad_token`,
 * `sort_key`. */
static bool has_harmless_qualifier(const words *name) {
    return name->count > 1 &&
           pl_token_among(
               &name->items[name->count - 2],
               "pad eos bos unk sep cls mask start end stop special image next last first "
               "max min num per sort primary foreign cache metric input output label text "
               "data index group join public forward backward single two no use");
}

pl_secrecy pl_secrecy_of(const char *name, size_t size) {
    words all;
    split(&all, name, size);
    if (!all.count)
        return PL_NOT_SECRET;
    const pl_token *last = &all.items[all.count - 1];
    if (pl_token_among(last, "file path dir folder name env var length len size count type stdin"))
        return PL_NOT_SECRET;
    for (size_t at = 0; at < all.count; at++)
        if (is_surely_secret(&all, at))
            return PL_SURELY_SECRET;
    bool may_be =
        ends_in(last, "token") ||
        pl_token_among(last, "key pass pwd pw auth creds bearer cookie login signature sig "
                             "webhook");
    return may_be && !has_harmless_qualifier(&all) ? PL_PROBABLY_SECRET : PL_NOT_SECRET;
}

/* Only the last word counts, so that `password_strength.py` is a program like any other. */
bool pl_is_secret_file(const char *path) {
    const char *name = pl_base_name(path), *dot = strrchr(name, '.');
    words all;
    split(&all, name, dot && dot > name ? (size_t)(dot - name) : strlen(name));
    if (pl_starts_with(name, ".env") || pl_starts_with(name, "local_settings."))
        return true;
    return all.count && (is_surely_secret(&all, all.count - 1) ||
                         (pl_token_among(&all.items[all.count - 1], "key keys token creds") &&
                          !has_harmless_qualifier(&all)));
}
