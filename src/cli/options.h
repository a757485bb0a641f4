/* Reads a command's arguments by a table of its options. Nothing is abbreviated. A value is given
 * as `-o VALUE`, `-oVALUE`, `--output VALUE` or `--output=VALUE`, and `--` ends the options. */
#ifndef PL_CLI_OPTIONS_H
#define PL_CLI_OPTIONS_H

#include "base/notes.h"

/* One of the pointers says where it goes. Only `values` keeps more than the last that was given. */
typedef struct {
    const char *name, *short_name;
    bool *flag;
    unsigned *bits, bit;
    const char **value;
    pl_notes *values;
} pl_option;

typedef struct {
    const char *command, *help;
    const pl_option *options;
    size_t option_count;
    /* Everything from its first name or `-m` on belongs to a program that it starts. */
    bool starts_program;
} pl_usage;

/* Adds whatever is no option to `names`. Returns -1 to go on, or else the exit status after it has
 * printed the help or a complaint. */
int pl_read_arguments(const pl_usage *usage, char **arguments, pl_notes *names);

#endif
