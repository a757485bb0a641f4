/* Reads a command's options, one at a time. Nothing is reordered or abbreviated, because whatever
 * follows the profiled program's name belongs to that program. */
#ifndef PL_CLI_OPTIONS_H
#define PL_CLI_OPTIONS_H

#include "symbols/origin.h"

typedef struct {
    char **next; /* Ends with NULL, as main's arguments do. */
} pl_options_reader;

/* Each says whether the next argument is this option, and if so moves past it. Either name may be
 * NULL. */
bool pl_take_flag(pl_options_reader *reader, const char *short_name, const char *long_name);

/* Takes `-o VALUE`, `-oVALUE`, `--output VALUE` or `--output=VALUE`. A missing value is "". */
bool pl_take_value(pl_options_reader *reader, const char *short_name, const char *long_name,
                   const char **value);

/* Takes `--include PATTERN` or `--exclude PATTERN`, unless the pattern is missing. */
bool pl_take_user_code_filter(pl_options_reader *reader, pl_user_code_filter *user_code_filter);

#endif
