/* Secrets that are known by their form. */
#include "base/text.h"
#include "source/privacy/secrets.h"

#include <ctype.h>

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

enum {
    LEAST_TOKEN = 16,  /* Letters and digits in a row. */
    LEAST_RANDOM = 30, /* The same, without a prefix that tells. */
    MOST_SLASHES = 3,
};

#define LEAST_CHANGES 0.45

static size_t longest_word(const char *text, size_t size) {
    size_t longest = 0, length = 0;
    for (size_t i = 0; i < size; i++) {
        length = isalnum((unsigned char)text[i]) ? length + 1 : 0;
        longest = PL_MAX(longest, length);
    }
    return longest;
}

/* Returns its length, or 0. */
static size_t service_token_at(const char *text) {
    static const char *const prefixes[] = {
        "sk-",  "sk_live_", "sk_test_", "rk_live_",    "hf_",    "ghp_",     "gho_",
        "ghs_", "ghu_",     "ghr_",     "github_pat_", "glpat-", "xoxb-",    "xoxp-",
        "AKIA", "ASIA",     "AIza",     "ya29.",       "pypi-",  "npm_",     "nvapi-",
        "gsk_", "r8_",      "dapi",     "wandb_v1_",   "eyJ",    "dckr_pat_"};
    for (size_t i = 0; i < PL_COUNT(prefixes); i++) {
        if (*text != *prefixes[i] || !pl_starts_with(text, prefixes[i]))
            continue;
        size_t size = strspn(text, ALPHANUMERIC "_-.");
        return longest_word(text, size) >= LEAST_TOKEN ? size : 0;
    }
    return 0;
}

/* Random base64 changes between capitals, small letters and digits at six characters in ten. A name
 * such as `GPT2ForSequenceClassification` does so at three. A hexadecimal number is left alone,
 * since it is nearly always a commit or a checksum. */
static bool looks_random(const char *text, size_t size) {
    unsigned kinds = 0, previous = 0;
    size_t changes = 0, slashes = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned char letter = (unsigned char)text[i];
        unsigned kind = isupper(letter) ? 1 : islower(letter) ? 2 : isdigit(letter) ? 4 : 0;
        changes += kind && previous && kind != previous;
        slashes += letter == '/';
        kinds |= previous = kind;
    }
    return size >= LEAST_RANDOM && kinds == 7 && slashes <= MOST_SLASHES &&
           (double)changes >= LEAST_CHANGES * (double)size;
}

/* In `https://user:password@host`, or `https://token@host`. A password may have an `@` itself, or
 * a slash, which after digits alone is rather the end of a port. */
static void find_in_url(pl_secrets *found, const char *user) {
    const char *colon = user + strcspn(user, ":/ \t\r\n\"'");
    const char *start = *colon == ':' ? colon + 1 : user;
    size_t size = strcspn(start, "/ \t\r\n\"'");
    if (start != user && !memchr(start, '@', size) && strspn(start, "0123456789") < size)
        size = strcspn(start, " \t\r\n\"'");
    const char *end = memrchr(start, '@', size);
    if (end && (start != user || end - start >= LEAST_TOKEN))
        pl_push(found, (pl_secret){start, end});
}

/* Each line is a secret of its own, because each may be a string of its own. */
static void find_in_private_key(pl_secrets *found, const char *header) {
    const char *title =
        memmem(header, pl_line_length(header), "PRIVATE KEY", strlen("PRIVATE KEY"));
    const char *end = title ? strstr(title, "-----END") : NULL;
    for (const char *at = title; end && at < end; at++) {
        size_t size = strspn(at, ALPHANUMERIC "+/=");
        if (size > strlen("PRIVATE"))
            pl_push(found, (pl_secret){at, at + size});
        at += size;
    }
}

void pl_find_secrets_by_form(pl_secrets *found, const char *text) {
    const char *judged = text; /* The end of the latest stretch of base64. */
    for (const char *at = text; *at; at++) {
        if (*at == ':' && pl_starts_with(at, "://"))
            find_in_url(found, at + strlen("://"));
        if (*at == '-' && pl_starts_with(at, "-----BEGIN"))
            find_in_private_key(found, at);
        if (!isalnum((unsigned char)*at) || (at > text && isalnum((unsigned char)at[-1])))
            continue;
        size_t size = service_token_at(at);
        if (!size && at >= judged) {
            judged = at + strspn(at, ALPHANUMERIC "+/");
            size = looks_random(at, (size_t)(judged - at)) ? strspn(at, ALPHANUMERIC "+/_-") : 0;
        }
        if (size)
            pl_push(found, (pl_secret){at, at + size});
    }
}
