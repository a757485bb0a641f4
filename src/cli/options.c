#include "cli/options.h"

#include "base/text.h"

bool pl_take_flag(pl_options_reader *reader, const char *short_name, const char *long_name) {
    const char *word = *reader->next;
    bool matches = word && ((short_name && strcmp(word, short_name) == 0) ||
                            (long_name && strcmp(word, long_name) == 0));
    reader->next += matches;
    return matches;
}

bool pl_take_value(pl_options_reader *reader, const char *short_name, const char *long_name,
                   const char **value) {
    const char *word = *reader->next;
    if (pl_take_flag(reader, short_name, long_name)) {
        *value = *reader->next ? *reader->next++ : "";
        return true;
    }
    if (word && short_name && pl_starts_with(word, short_name))
        *value = word + strlen(short_name);
    else if (word && long_name && pl_starts_with(word, long_name) && word[strlen(long_name)] == '=')
        *value = word + strlen(long_name) + 1;
    else
        return false;
    reader->next++;
    return true;
}

bool pl_take_user_code_filter(pl_options_reader *reader, pl_user_code_filter *user_code_filter) {
    pl_options_reader ahead = *reader;
    const char *pattern = "";
    if (pl_take_value(&ahead, NULL, "--include", &pattern) && *pattern)
        pl_push(&user_code_filter->includes, pattern);
    else if (pl_take_value(&ahead, NULL, "--exclude", &pattern) && *pattern)
        pl_push(&user_code_filter->excludes, pattern);
    else
        return false;
    *reader = ahead;
    return true;
}
