#include "cli/options.h"

#include "cli/commands.h"
#include "cli/terminal.h"

/* Returns what follows the option's name within the word, or NULL if the word is another option. */
static const char *after_name(const pl_option *option, const char *word) {
    bool has_value = option->value || option->values;
    size_t length = strlen(option->name);
    if (pl_starts_with(word, option->name) && (!word[length] || (has_value && word[length] == '=')))
        return word + length;
    if (option->short_name && pl_starts_with(word, option->short_name) && (has_value || !word[2]))
        return word + 2;
    return NULL;
}

/* Moves `*next` on to the last word that it has used. */
static int read_option(const pl_usage *usage, char ***next) {
    int failure = usage->starts_program ? PL_EXIT_LAUNCHER_FAILED : PL_EXIT_BAD_INPUT;
    const char *word = **next, *value = NULL;
    const pl_option *option = NULL;
    if (strcmp(word, "-h") == 0 || strcmp(word, "--help") == 0)
        return fputs(usage->help, stdout) < 0;
    for (size_t i = 0; !value && i < usage->option_count; i++)
        value = after_name(option = &usage->options[i], word);
    if (!value)
        return pl_complain(failure, "%s does not understand %s: see `peakline %s --help`",
                           usage->command, word, usage->command);
    if (option->flag)
        *option->flag = true;
    if (option->bits)
        *option->bits |= option->bit;
    if (!option->value && !option->values)
        return -1;
    value = !*value ? *++*next : value + (word[1] == '-');
    if (!value || !*value)
        return pl_complain(failure, "%s needs a value: see `peakline %s --help`", option->name,
                           usage->command);
    if (option->values)
        pl_push(option->values, value);
    else
        *option->value = value;
    return -1;
}

int pl_read_arguments(const pl_usage *usage, char **arguments, pl_notes *names) {
    bool only_names = false;
    for (char **next = arguments; *next; next++) {
        int status = -1;
        if (only_names || **next != '-' || (usage->starts_program && strcmp(*next, "-m") == 0)) {
            pl_push(names, *next);
            only_names |= usage->starts_program;
        } else if (strcmp(*next, "--") == 0) {
            only_names = true;
        } else if ((status = read_option(usage, &next)) >= 0) {
            return status;
        }
    }
    return -1;
}
